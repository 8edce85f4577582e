"""Recognize the caches that an earlier release made of a model otherwise than this one would."""

from pathlib import Path

from ..common.options import ReadOptions
from ..formats.registry import format_of
from ..lod.graph import SOURCE
from ..model.passes.recentre import FAR
from ..model.passes.unpack import FAR_VERTEX
from ..pgeo import Cache

# What a splat PLY's properties were called, when they were read as any others.
_SPLAT_PROPERTIES = {"opacity", "scale_0", "scale_1", "rot_0", "rot_1", "rot_2", "rot_3"} | {
    f"f_dc_{channel}" for channel in range(3)
}


def was_misread(cache: Cache, reading: ReadOptions) -> bool:
    """Say whether it must be built again, although its model has not changed."""
    return (
        (cache.version == 1 and reading.unpack and _has_far_vertices(cache))
        or _took_splats_for_points(cache)
        or (was_read_by_blender(cache) and _reaches_far(cache))
    )


def _took_splats_for_points(cache: Cache) -> bool:
    """Say whether an earlier release made it of splats, which it sampled instead of merging."""
    for number, info in enumerate(cache.meshes):
        if info.triangles:
            continue
        if info.has_splats:
            groups, runs, _ = cache.graphs[number]
            if 1 < len(groups) == (runs["source"] == SOURCE).sum():
                return True
        elif _SPLAT_PROPERTIES.issubset(column.name for column in info.columns):
            return True
    return False


def was_read_by_blender(cache: Cache) -> bool:
    """Say whether an earlier release made it, with Blender's importer, of a format that is ours."""
    companion = cache.companion
    is_earlier = companion.predates_up_axis and companion.fingerprints
    return bool(is_earlier and format_of(Path(companion.fingerprints[0].path)).opens_from_cache)


def _reaches_far(cache: Cache) -> bool:
    """Say whether it has vertices so far out that Blender's importer rounded them visibly."""
    centres = (graph.groups["centre"] for graph in cache.graphs)
    return any(abs(each).max(initial=0) > FAR for each in centres)


def _has_far_vertices(cache: Cache) -> bool:
    """Release 1.0 moved a far translation into the vertices, where now it stays in the object."""
    columns = (info.columns[0] for info in cache.meshes)
    return any(
        max(map(abs, column.mapping.offset)) > FAR_VERTEX * max(map(abs, column.mapping.scale))
        for column in columns
        if column.mapping and column.type != "f4"
    )
