"""Find the meshes that have a cache. The panel draws from this, so it imports nothing heavy."""

from collections.abc import Iterable
from typing import Any

import bpy

from . import compat


def cached_objects(objects: Iterable[Any]) -> list[Any]:
    """One object for each cached mesh that these objects show, themselves or as instances."""
    pending = list(objects)
    found: dict[Any, Any] = {}
    seen = set(pending)
    for obj in pending:  # the list grows as it is walked
        if obj.type == "MESH" and is_cached(obj.data):
            found.setdefault(obj.data, obj)
        instanced = set(obj.instance_collection.all_objects) if obj.instance_collection else set()
        instanced.update(compat.modifier_objects(obj))
        pending += sorted(instanced - seen, key=lambda other: other.name)
        seen |= instanced
    return list(found.values())


def evaluated_objects(depsgraph: Any) -> list[Any]:
    """Those that are drawn, and those that they draw on: through nodes, or as a background."""
    return [block.original for block in depsgraph.ids if isinstance(block, bpy.types.Object)]


def scene_objects(depsgraph: Any) -> list[Any]:
    """The hidden ones too."""
    return list(dict.fromkeys([*depsgraph.scene.original.objects, *evaluated_objects(depsgraph)]))


def any_cached() -> bool:
    meshes: Any = bpy.data.meshes
    return any(map(is_cached, meshes))


def is_cached(mesh: Any) -> bool:
    """Reading the link of a mesh that has none would create it, so ask first."""
    return bool(mesh.is_property_set("paged_geometry") and mesh.paged_geometry.path)


def is_whole(mesh: Any) -> bool:
    """Whether it was opened at a budget, and is not simplified because it deforms."""
    return bool(mesh.is_property_set("paged_geometry") and mesh.paged_geometry.whole)


def is_linked(block: Any) -> bool:
    """Blender ignores some writes to a library's data, and crashes on a half-made mesh."""
    return bool(block.library or block.override_library)


def triangle_count(mesh: Any) -> int:
    return len(mesh.loops) - 2 * len(mesh.polygons)
