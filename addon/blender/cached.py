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
        if obj.type == "MESH" and is_cached(obj.data) and not obj.data.library:
            found.setdefault(obj.data, obj)
        instanced = set(obj.instance_collection.all_objects) if obj.instance_collection else set()
        for modifier in obj.modifiers:
            if modifier.type == "NODES" and modifier.node_group:
                instanced.update(compat.modifier_objects(modifier))
        pending += sorted(instanced - seen, key=lambda other: other.name)
        seen |= instanced
    return list(found.values())


def any_cached() -> bool:
    meshes: Any = bpy.data.meshes
    return any(map(is_cached, meshes))


def is_cached(mesh: Any) -> bool:
    """Reading the link of a mesh that has none would create it, so ask first."""
    return bool(mesh.is_property_set("paged_geometry") and mesh.paged_geometry.path)


def triangle_count(mesh: Any) -> int:
    return len(mesh.loops) - 2 * len(mesh.polygons)
