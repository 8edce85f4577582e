"""Copy the full detail inside a box out of a cache, reading only the groups that reach into it."""

import bpy
import numpy as np

from ...common.arrays import Array
from ...common.errors import Report, UserError
from ...lod.graph import SOURCE
from ...model.geometry import POSITION, Geometry
from ..data import geometry_nodes, mesh_writer
from ..data.saved_properties import link_of
from ..data.transaction import undone_on_failure
from ..detail.purposes.actions import Action
from ..proxy import edits, routine, slots
from ..proxy.cached import CachedMesh


def crop_objects(
    objects: list[bpy.types.Object], box: Array, report: Report
) -> list[bpy.types.Object]:
    """A new object for each that reaches into the box: the cube from -1 to 1, under that matrix."""
    if not np.linalg.det(box):
        raise UserError("The box has no volume.")
    found = Action(objects, report).meshes()
    meshes = [CachedMesh(m.data, m.cache, [o]) for m in found for o in m.objects if o in objects]
    if not meshes:
        raise UserError("No object with a paged-geometry cache is selected.")
    for data in edits.edited(mesh.data for mesh in found):
        report.note("Cropped from the cache, without their edits", data.name)
    with undone_on_failure():
        parts = {mesh: _inside(mesh, np.linalg.inv(box)) for mesh in meshes}
        made = [_copy(mesh, geometry) for mesh, geometry in parts.items() if geometry.vertex_count]
    if not made:
        raise UserError("No part of the selected objects is inside the box.")
    return made


def _inside(mesh: CachedMesh, world_to_box: Array) -> Geometry:
    """The source's points that are, and its triangles whose centres are."""
    matrix = (
        world_to_box @ np.array(mesh.objects[0].matrix_world) @ routine.cache_to_mesh(mesh.data)
    )
    linear, shift, (groups, runs, _) = matrix[:3, :3], matrix[:3, 3], mesh.graph
    reach = 1 + groups["radius"][:, None] * np.linalg.norm(linear, axis=1)
    near = (np.abs(groups["centre"] @ linear.T + shift) <= reach).all(axis=1)
    wanted = near[runs["group"]] & (runs["source"] == SOURCE)
    geometry = mesh.paged.load_runs(wanted)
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
    source, name = mesh.objects[0], f"{mesh.objects[0].name} Crop"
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
