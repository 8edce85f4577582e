"""Copy the full detail inside a box out of a cache, reading only the groups that reach into it."""

import bpy

from ...common.arrays import Array
from ...common.errors import Report
from ..data import geometry_nodes
from ..data.transaction import undone_on_failure
from ..proxy import edits
from .boxes import Boxed, copy_inside, place_box, reaching_inside, require_room


def crop_objects(
    objects: list[bpy.types.Object], box: Array, report: Report
) -> list[bpy.types.Object]:
    """Make a new object for each that reaches into the box. None is in a collection yet."""
    require_room(reached := reaching_inside(place_box(objects, box, report)))
    for data in edits.edited(each.mesh.data for each in reached):
        report.note("Cropped from the cache, without their edits", data.name)
    with undone_on_failure():
        return [_copy(each) for each in reached]


def _copy(boxed: Boxed) -> bpy.types.Object:
    """Make an object in the same place, with the same materials and no modifier but a cloud's."""
    source, data = boxed.obj, copy_inside(boxed, name := f"{boxed.obj.name} Crop")
    for index, slot in enumerate(source.material_slots):
        data.materials[index] = slot.material
    obj = bpy.data.objects.new(name, data)
    obj.matrix_world = source.matrix_world
    geometry_nodes.copy_points(source, obj)
    return obj
