"""Find the meshes that have a cache. The panel draws from this, so it imports nothing heavy."""

from collections.abc import Iterable
from typing import cast

import bpy

from .. import compat
from .gltf.origins import origin_of
from .saved_properties import link_of
from .stand_ins import source_of

LEVEL_COLORS = "Cache Level"


def mesh_of(obj: bpy.types.Object) -> bpy.types.Mesh:
    """The data of an object that is known to be a mesh."""
    return cast("bpy.types.Mesh", obj.data)  # looking the type up would take longer than all else


def own_mesh(obj: bpy.types.Object) -> bpy.types.Mesh:
    """Return a mesh object's data, looking through a substitute that an output has given it."""
    return beneath(mesh_of(obj))


def beneath(mesh: bpy.types.Mesh) -> bpy.types.Mesh:
    """Return the mesh that a temporary substitute or a stand-in replaces, or else this one."""
    original = original_of(mesh := source_of(mesh))
    return original if original and link_of(mesh).temporary else mesh


def instances_children(obj: bpy.types.Object | None) -> bool:
    """Tell whether an object draws its children on each of its vertices or faces."""
    return obj is not None and obj.instance_type in ("VERTS", "FACES")


def with_instanced(objects: Iterable[bpy.types.Object]) -> list[bpy.types.Object]:
    """Return the objects, and those that they instance or give to a node modifier."""
    found = list(objects)
    seen, collections = set(found), set()
    for obj in found:  # the list grows as it is walked
        instanced = set(compat.modifier_objects(obj))
        if obj.instance_collection and obj.instance_collection not in collections:
            collections.add(obj.instance_collection)
            instanced.update(obj.instance_collection.all_objects)
        found += sorted(instanced - seen, key=lambda other: other.name)
        seen |= instanced
    return found


def mesh_objects(objects: Iterable[bpy.types.Object]) -> list[bpy.types.Object]:
    """Return one object for each mesh that these objects show, themselves or as instances."""
    found: dict[bpy.types.ID, bpy.types.Object] = {}
    for obj in with_instanced(objects):
        if obj.type == "MESH":
            found.setdefault(obj.data, obj)
    return list(found.values())


def cached_objects(objects: Iterable[bpy.types.Object]) -> list[bpy.types.Object]:
    """Those of `mesh_objects` whose mesh has a cache."""
    return [obj for obj in mesh_objects(objects) if is_cached(mesh_of(obj))]


def evaluated_objects(depsgraph: bpy.types.Depsgraph) -> list[bpy.types.Object]:
    """Those that are drawn, and those that they draw on: through nodes, or as a background."""
    objects = (block.original for block in depsgraph.ids if isinstance(block, bpy.types.Object))
    return list(dict.fromkeys(map(source_of, objects)))


def scene_objects(depsgraph: bpy.types.Depsgraph) -> list[bpy.types.Object]:
    """The hidden ones too."""
    return list(dict.fromkeys([*depsgraph.scene.original.objects, *evaluated_objects(depsgraph)]))


def any_cached() -> bool:
    return any(map(is_cached, bpy.data.meshes))


def any_reduced_images() -> bool:
    return any(origin_of(image).get("proxy") for image in bpy.data.images)


def any_detail() -> bool:
    """Tell whether a cache has more of any mesh or image than the open file has."""
    return any_cached() or any_reduced_images()


def is_cached(mesh: bpy.types.Mesh) -> bool:
    """Reading the link of a mesh that has none would create it, so ask first."""
    return bool(mesh.is_property_set("paged_geometry") and link_of(mesh).path)


def is_whole(mesh: bpy.types.Mesh) -> bool:
    """Whether it was opened at a budget, and is not simplified because it deforms."""
    return bool(mesh.is_property_set("paged_geometry") and link_of(mesh).whole)


def is_from_library(block: bpy.types.ID) -> bool:
    """Blender ignores some writes to a library's data, and crashes on a half-made mesh."""
    return bool(block.library or block.override_library)


def original_of(mesh: bpy.types.Mesh) -> bpy.types.Mesh | None:
    """Return the mesh that this one is a substitute for, if it is one."""
    is_linked = mesh.is_property_set("paged_geometry")
    return cast(bpy.types.Mesh | None, link_of(mesh).original if is_linked else None)


def triangle_count(mesh: bpy.types.Mesh) -> int:
    return len(mesh.loops) - 2 * len(mesh.polygons)


def point_count(mesh: bpy.types.Mesh) -> int:
    """Of a mesh that is only points."""
    return 0 if len(mesh.edges) else len(mesh.vertices)
