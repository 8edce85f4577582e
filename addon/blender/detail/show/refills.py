"""Change the cuts that the meshes themselves hold.

That is how the sidebar's buttons load detail, since the user may go on to edit it, and how a save
takes it out again for a moment.
"""

from collections import deque
from collections.abc import Iterator

import bpy

from ....common.errors import Report
from ....model.geometry import Geometry
from ...data.cached_meshes import is_from_library, original_of
from ...proxy import edits, links, swaps
from ...proxy.cached import CachedMesh
from ..plan import Cuts, Plan
from ..steps import Steps
from . import substitutes


class Refills:
    """Refills that are taken back from copies of the arrays.

    They are shown only while one operator of Blender's runs, so what is hidden has had its use.
    """

    def __init__(self) -> None:
        self._swaps: list[swaps.Swaps] = []
        self._set_aside: dict[int, int] = {}
        self._made: list[int] = []  # the `session_uid`s of substitutes for libraries' meshes

    def show(self, plan: Plan, report: Report) -> Steps[None]:
        cuts = {mesh: cut for mesh, cut in plan.cuts.items() if not mesh.holds(cut)}
        if plan.without_substitutes:
            self._set_aside |= substitutes.set_aside()
            cuts = {mesh: cut for mesh, cut in cuts.items() if mesh.data.users}
        linked = [mesh for mesh in cuts if is_from_library(mesh.data)]
        self._swaps.append(_refill(cuts, {m: m.link.show_levels for m in cuts}, set(), report))
        self._made += [mesh.data.session_uid for mesh in linked]
        yield False

    def hide(self) -> None:
        while self._swaps:
            self._swaps.pop().take_back()
        substitutes.dismiss([mesh for mesh in bpy.data.meshes if mesh.session_uid in self._made])
        substitutes.bring_back(self._set_aside)
        self._set_aside.clear()

    def reveal(self) -> None:
        pass

    def close(self) -> None:
        pass


def keep(
    cuts: Cuts, report: Report, discard_edits: bool, level_colors: bool | None
) -> list[CachedMesh]:
    """Give each mesh its cut, and return those that now have it. If any fails, none changes.

    `level_colors` turns Level Colors on or off as well.
    """
    changing = {m for m, cut in cuts.items() if level_colors is not None or not m.holds(cut)}
    at_stake = [mesh for mesh in cuts if discard_edits or mesh in changing]
    edited = edits.edited(mesh.data for mesh in at_stake) if at_stake else set()
    spared = set() if discard_edits else {mesh for mesh in changing if mesh.data in edited}

    colored, needless = {}, []
    for mesh in at_stake:
        has_colors = mesh.link.show_levels if level_colors is None else level_colors
        if mesh in spared:
            edits.note_kept(mesh.data, report)
        elif mesh.data in edited or (mesh in changing and has_colors):
            colored[mesh] = has_colors
        elif substitutes.is_needless(mesh.data, links.pack_cut(cuts[mesh])):
            needless.append(mesh)
        elif mesh in changing:
            colored[mesh] = False
    _refill({mesh: cuts[mesh] for mesh in colored}, colored, edited, report)

    dismissed = [mesh.data for mesh in needless]
    for mesh in needless:
        mesh.data = original_of(mesh.data)
    substitutes.dismiss(dismissed)
    return [mesh for mesh in cuts if mesh not in spared]


def _refill(
    cuts: Cuts, level_colors: dict[CachedMesh, bool], edited: set[bpy.types.Mesh], report: Report
) -> swaps.Swaps:
    colored = {m: links.load(m.data, m.cache, cuts[m], True) for m in cuts if level_colors[m]}
    orders = [swaps.Order(m.paged, cuts[m]) for m in cuts if m not in colored]
    with swaps.loading(orders) as plain:
        # A damaged page must not find these half changed: they are the hardest to take back.
        is_delicate = any(mesh.data in edited or is_from_library(mesh.data) for mesh in cuts)
        geometries = _read_first(plain) if is_delicate else plain
        copies = substitutes.replace_linked(mesh.data for mesh in cuts)
        with swaps.all_or_none(edited) as changes:
            for mesh, cut in cuts.items():
                mesh.data = copies.get(mesh.data, mesh.data)
                geometry = colored.pop(mesh) if level_colors[mesh] else next(geometries)
                changes.protect(mesh.objects[0])
                if not links.matches(mesh.data, mesh.cache):
                    links.switch_to_rebuilt(mesh.data, mesh.cache, cut)
                swaps.replace(mesh.data, mesh.cache, geometry, cut, report)
                mesh.link.show_levels = level_colors[mesh]
    return changes


def _read_first(geometries: Iterator[Geometry]) -> Iterator[Geometry]:
    """Decode them all now, and let each go once it has been taken."""
    waiting = deque(geometries)
    return (waiting.popleft() for _ in range(len(waiting)))
