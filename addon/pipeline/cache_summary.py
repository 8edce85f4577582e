"""A cache in numbers."""

import numpy as np

from ..common.records import Json
from ..common.totals import Totals
from ..lod.graph import levels_of
from ..pgeo import Cache


def summarize(cache: Cache) -> Json:
    """Triangles count each mesh once."""
    levels = [{"level": n, **own._asdict()} for n, own in enumerate(levels_of(cache.graphs))]
    companion = cache.companion
    return {
        "format_version": cache.version,
        "lz4_level": cache.lz4_level,
        "quantize_bits": cache.quantize_bits,
        "companion": companion.fingerprints[0].path if companion.fingerprints else None,
        "freshness": companion.freshness(),
        "objects": len(cache.objects),
        "instances": len(cache.instances),
        "meshes": len(cache.meshes),
        "skipped_meshes": cache.skipped_meshes,
        "triangles": sum(info.triangles for info in cache.meshes),
        "pages": len(cache.tables.pages),
        "file_bytes": cache.size,
        "stored_bytes": sum(cache.tables.pages["stored"].tolist()),
        "decoded_bytes": sum(cache.tables.pages["size"].tolist()),
        "levels": levels,
    }


def totals_of(cache: Cache) -> Totals:
    placed = cache.objects[cache.objects["mesh"] >= 0]
    copies = np.bincount(placed["mesh"], placed["instances"].clip(1), len(cache.meshes))
    originals = [image.sizes[0] for image in cache.images if image.sizes]
    total = Totals(images=len(originals), pixels=sum(s.width * s.height for s in originals))
    for number, info in enumerate(cache.meshes):
        points = points_in(cache, number)
        total += Totals.of_mesh(info.triangles, points, int(copies[number]))
        total += Totals(splat_bytes=info.splat_bytes(points))
    return total


def points_in(cache: Cache, number: int) -> int:
    """Of one mesh. A cloud in a version 1 cache has no groups."""
    info = cache.meshes[number]
    if info.point_slot is None:
        return 0
    graph = cache.graphs[number]
    return graph.point_count(graph.everything()) or (0 if info.triangles else info.vertices)
