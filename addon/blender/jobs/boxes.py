"""What Crop, Erase and Separate share: finding what a box in the world holds of some proxies."""

from typing import NamedTuple

import bpy
import numpy as np

from ...common.arrays import Array
from ...common.errors import Report, UserError
from ...common.totals import Totals, fits_in_memory, geometry_in_words
from ...lod.erasures import Erasure
from ...pgeo.paged_mesh import PagedMesh
from ..data import mesh_writer
from ..data.cached_meshes import cached_objects, is_cached, mesh_of
from ..data.custom_properties import set_extras
from ..data.gltf.origins import origin_of, set_origin
from ..data.saved_properties import link_of
from ..detail.purposes.actions import Action
from ..proxy import routine, slots
from ..proxy.cached import CachedMesh


class Boxed(NamedTuple):
    """An object with a proxy, and a box in its cache's coordinates."""

    obj: bpy.types.Object
    mesh: CachedMesh
    box: Erasure

    def inside(self) -> PagedMesh:
        return self.mesh.paged.erasing(self.box.opposite())

    def outside(self) -> PagedMesh:
        return self.mesh.paged.erasing(self.box)


def place_box(objects: list[bpy.types.Object], box: Array, report: Report) -> list[Boxed]:
    """Relate the proxies among the objects to a box: the cube from -1 to 1, under that matrix."""
    if not (np.isfinite(box).all() and np.linalg.det(box)):
        raise UserError("The box has no volume.")
    proxies = [obj for obj in objects if obj.type == "MESH" and is_cached(mesh_of(obj))]
    for obj in sorted(set(objects).difference(proxies), key=lambda obj: obj.name):
        if cached_objects([obj]):
            report.note(
                "Make their instances real first, since these only instance proxies", obj.name
            )
        elif obj.type == "MESH":
            report.note("Left as they are, because they are not proxies", obj.name)
    if not proxies:
        raise UserError(
            " ".join(["No object with a paged-geometry cache is selected.", *report.lines()])
        )
    chosen, from_world = set(proxies), np.linalg.inv(box)
    return [
        Boxed(
            obj,
            mesh,
            Erasure.of(from_world @ np.array(obj.matrix_world) @ routine.cache_to_mesh(mesh.data)),
        )
        for mesh in Action(proxies, report).meshes()
        for obj in mesh.objects
        if obj in chosen
    ]


def reaching_inside(proxies: list[Boxed]) -> list[Boxed]:
    """Return those that have anything in the box. It is an error if none has."""
    if not (found := [each for each in proxies if not each.inside().is_empty()]):
        raise UserError("No part of the selected objects is inside the box.")
    return found


def require_room(proxies: list[Boxed]) -> None:
    """Refuse a box whose full detail would not fit in memory."""
    size = sum((Totals(*each.inside().full_size()) for each in proxies), Totals())
    if not fits_in_memory(size.memory()):
        held = geometry_in_words(size.triangles, size.points)
        raise UserError(f"The box holds up to {held}, which do not fit in memory. Make it smaller.")


def copy_inside(boxed: Boxed, name: str) -> bpy.types.Mesh:
    """Make an ordinary mesh of the full detail in the box, with the proxy's material slots."""
    proxy, inside = boxed.mesh.data, boxed.inside()
    geometry, places = inside.extract().geometry, slots.current(proxy)
    data = bpy.data.meshes.new(name)
    for material in proxy.materials:
        data.materials.append(material)
    for index in slots.missing(places, geometry):
        places[index] = slots.Place(len(data.materials), places[index].material)
        data.materials.append(bpy.data.materials.get(places[index].material))
    slots.renumber(geometry, places)
    geometry.active = geometry.active | mesh_writer.active_attributes(proxy)
    routine.fill(data, geometry, proxy, "EDITABLE")
    set_extras(data, geometry.metadata or None)
    if inside.cache.meshes[inside.number].point_slot is not None:
        set_origin(data, origin_of(proxy))  # by which an export knows its points, and its splats
    link_of(data).digest, link_of(data).reduced = link_of(proxy).digest, True  # it is not the whole
    return data
