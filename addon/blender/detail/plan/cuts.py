"""Choose the meshes' cuts: for a budget, for a view, or for full detail."""

from collections import defaultdict

import bpy
import numpy as np

from ....common.errors import Report
from ....lod import select
from ....lod.graph import UNTIED
from ...data.cached_meshes import triangle_count
from ...proxy import cached, edits, links
from ...proxy.cached import CachedMesh
from ..uses.copies import DrawnCopies
from . import Cuts


def everything(meshes: list[CachedMesh]) -> Cuts:
    return {mesh: mesh.graph.everything() for mesh in meshes}


def for_full_detail(meshes: list[CachedMesh]) -> Cuts:
    """Open these meshes fully, and as much of their neighbours as keeps the borders closed."""
    full = everything(meshes)
    if not any(mesh.graph.groups["tie"].any() for mesh in meshes):
        return full
    chosen = {mesh.data for mesh in meshes}
    others = [mesh for mesh in cached.look_up(bpy.data.objects)[0] if mesh.data not in chosen]
    before = {mesh: mesh.shown() for mesh in unedited(others) if not mesh.link.fixed}
    after = closed_against(before, full)
    return full | {mesh: cut for mesh, cut in after.items() if (cut != before[mesh]).any()}


def closed_against(cuts: Cuts, settled: Cuts) -> Cuts:
    """Open as much more of `cuts` as closes their borders with the meshes that are `settled`."""
    if not any(mesh.graph.groups["tie"].any() for mesh in settled):
        return cuts
    both = cuts | settled
    closed = select.without_cracks([mesh.graph for mesh in both], list(both.values()))
    return dict(zip(cuts, closed, strict=False))


def for_budget(
    meshes: list[CachedMesh],
    depsgraph: bpy.types.Depsgraph,
    triangles: int,
    points: int,
    report: Report,
    discard_edits: bool = False,
) -> Cuts:
    """Spend the budgets, of which 0 is no limit. Edited and fixed meshes keep their share."""
    if not (triangles or points):
        return everything(meshes)
    copies = DrawnCopies(depsgraph)
    places = {mesh: copies.placed(mesh) for mesh in meshes}
    edited = set() if discard_edits else edits.edited(mesh.data for mesh in meshes)
    spent = copies.whole_triangles
    for mesh in (mesh for mesh in meshes if mesh.data in edited or mesh.link.fixed):
        spent += round(triangle_count(mesh.data) * places.pop(mesh).weight)
        if mesh.data in edited:
            edits.note_kept(mesh.data, report)
    forest = select.Forest(list(places.values()))
    cuts = forest.for_budget((triangles or np.inf) - spent, points or np.inf)
    if 0 < triangles < (drawn := spent + forest.drawn_triangles(cuts)):
        report.warn(links.over_budget(drawn, triangles))
    return dict(zip(places, cuts, strict=True))


def for_fixing(meshes: list[CachedMesh], count: int) -> Cuts:
    """Give each mesh at most this many triangles and as many points, and keep the borders closed.

    A mesh that is not fixed may refine at any time, so its border with a fixed one is opened for
    good, even beyond the count. With 0 the meshes are released, and only their borders change.
    """
    alone = {mesh: select.Placed(mesh.graph, np.eye(4)[None]) for mesh in meshes if count}
    sized = {mesh: select.for_budget([placed], count, count)[0] for mesh, placed in alone.items()}
    chosen, resized = {mesh.data for mesh in meshes}, {mesh.data for mesh in sized}
    others = [m for m in cached.look_up(bpy.data.objects)[0] if m.data not in resized]
    before = {m: m.shown() for m in unedited([m for m in others if m.graph.groups["tie"].any()])}

    def is_fixed(mesh: CachedMesh) -> bool:
        return bool(count if mesh.data in chosen else mesh.link.fixed)

    both, free_ties = sized | before, defaultdict(set)
    for mesh in (mesh for mesh in before if not is_fixed(mesh)):
        free_ties[mesh.graph.family].update(mesh.graph.groups["tie"].tolist())
    for mesh in filter(is_fixed, both):
        ties = list(free_ties[mesh.graph.family] - {UNTIED})
        both[mesh] = both[mesh] | np.isin(mesh.graph.groups["tie"], ties)
    closed = select.without_cracks([mesh.graph for mesh in both], list(both.values()))
    pairs = zip(both, closed, strict=True)
    return {mesh: cut for mesh, cut in pairs if mesh in sized or (cut != before[mesh]).any()}


def for_refinement(
    meshes: list[CachedMesh],
    depsgraph: bpy.types.Depsgraph,
    urgency: select.Urgency,
    threshold: float,
    limit: int,
    report: Report,
) -> Cuts:
    """Add detail to the proxies where it is urgent, up to `limit` triangles unless that is 0."""
    copies, floor = DrawnCopies(depsgraph), [mesh.proxy() for mesh in meshes]
    forest = select.Forest([copies.placed(mesh) for mesh in meshes])
    cuts = forest.choose(urgency, threshold, floor=floor)
    points = forest.drawn_points(cuts) - forest.drawn_points(floor)
    if 0 < limit < (needed := forest.drawn_triangles(cuts) + points):
        what = "triangles and points" if points else "triangles"
        report.warn(f"That takes {needed:,} {what}, so it stopped at the limit of {limit:,}.")
        cuts = forest.choose(urgency, threshold, limit, floor)
    return dict(zip(meshes, cuts, strict=True))


def unedited(meshes: list[CachedMesh]) -> list[CachedMesh]:
    edited = edits.edited(mesh.data for mesh in meshes) if meshes else set()
    return [mesh for mesh in meshes if mesh.data not in edited]
