"""Copy the full detail inside a box out of a cache, reading only the groups that reach into it."""

import bpy
import numpy as np

from ...common.arrays import Array
from ...common.errors import Report, UserError
from ...lod.graph import SOURCE
from ...model.geometry import POSITION, Geometry
from ..data import geometry_nodes, mesh_writer
from ..data.cached_meshes import mesh_of
from ..data.saved_properties import link_of
from ..data.transaction import undone_on_failure
from ..detail.plans import CachedMesh, cached_meshes
from ..proxy import edits, routine, slots


def crop_objects(
    objects: list[bpy.types.Object], box: Array, report: Report
) -> list[bpy.types.Object]:
    """A new object for each that reaches into the box: the cube from -1 to 1, under that matrix."""
    if not np.linalg.det(box):
        raise UserError("The box has no volume.")
    by_data = {mesh.data: mesh for mesh in cached_meshes(objects, report)}
    meshes = [CachedMesh(o, by_data[mesh_of(o)].cache) for o in objects if o.data in by_data]
    if not meshes:
        raise UserError("No object with a paged-geometry cache is selected.")
    for data in edits.edited(by_data):
        report.note("Cropped from the cache, without their edits", data.name)
    with undone_on_failure():
        found = {mesh: _inside(mesh, np.linalg.inv(box)) for mesh in meshes}
        made = [_copy(mesh, geometry) for mesh, geometry in found.items() if geometry.vertex_count]
    if not made:
        raise UserError("No part of the selected objects is inside the box.")
    return made


def _inside(mesh: CachedMesh, world_to_box: Array) -> Geometry:
    """The source's points that are, and its triangles whose centres are."""
    matrix = world_to_box @ np.array(mesh.obj.matrix_world) @ routine.cache_to_mesh(mesh.data)
    linear, shift, (groups, runs, _) = matrix[:3, :3], matrix[:3, 3], mesh.graph
    reach = 1 + groups["radius"][:, None] * np.linalg.norm(linear, axis=1)
    near = (np.abs(groups["centre"] @ linear.T + shift) <= reach).all(axis=1)
    wanted = near[runs["group"]] & (runs["source"] == SOURCE)
    geometry = mesh.cache.load_runs(mesh.link.number, wanted)
    places = geometry.attributes[POSITION].values() @ linear.T + shift
    centres = places[geometry.corners.reshape(-1, 3)].mean(axis=1)
    points = (np.abs(places) <= 1).all(axis=1)
    points[geometry.corners] = False
    return _part(geometry, np.flatnonzero((np.abs(centres) <= 1).all(axis=1)), points)


def _part(geometry: Geometry, faces: Array, points: Array) -> Geometry:
    """These faces, and the loose vertices in this mask."""
    corners = (3 * faces[:, None] + np.arange(3)).ravel()
    vertices, renumbered = np.unique(geometry.corners[corners], return_inverse=True)
    vertices = np.concatenate([vertices, np.flatnonzero(points)])
    picks = {"POINT": vertices, "FACE": faces, "CORNER": corners}
    kept = {n: a.take(picks[a.domain].astype(np.int32)) for n, a in geometry.attributes.items()}
    return Geometry(kept, renumbered.astype(np.int32), active=geometry.active)


def _copy(mesh: CachedMesh, geometry: Geometry) -> bpy.types.Object:
    """It stands where the object does, with its materials and no modifier but a cloud's own."""
    source, name = mesh.obj, f"{mesh.obj.name} Crop"
    data = bpy.data.meshes.new(name)
    for slot in source.material_slots:
        data.materials.append(slot.material)
    slots.renumber(geometry, slots.current(mesh.data))
    geometry.active = geometry.active | mesh_writer.active_attributes(mesh.data)
    routine.fill(data, geometry, mesh.data, "EDITABLE")
    link_of(data).digest, link_of(data).reduced = mesh.link.digest, True  # it is not the whole
    obj = bpy.data.objects.new(name, data)
    obj.matrix_world = source.matrix_world
    geometry_nodes.copy_points(source, obj)
    return obj
