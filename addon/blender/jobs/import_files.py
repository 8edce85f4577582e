"""Import the files that the user chose together, which share their budgets."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import bpy

from ...common.errors import Report, UserError, system_errors_as_messages
from ...common.jobs import Job, Progress, as_stage
from ...common.options import COARSEST
from ...common.requests import ImportRequest
from ..data.cached_meshes import any_cached, any_reduced_images, triangle_count
from ..data.saved_properties import keep_budgets, settings_of
from ..importer.full_import import select_only
from ..proxy import provenance
from .import_model import import_model


@dataclass
class Outcome:
    """What came in of the files that were imported together, and what did not."""

    objects: list[bpy.types.Object] = field(default_factory=list)
    triangles: int = 0
    reports: dict[Path, Report] = field(default_factory=dict)  # of each file that came in
    shared_report: Report = field(default_factory=Report)  # about spending the budgets
    failures: list[str] = field(default_factory=list)


def import_files(
    context: bpy.types.Context,
    requests: Sequence[ImportRequest],
    progress: Progress,
    keep_texture_budget: bool,
) -> Job[Outcome]:
    """Import each file by itself, so that a bad one stops no other, and select what came in.

    The requests have the same budgets, which are for all of the files together. The scene keeps
    those for geometry, and the one for textures if `keep_texture_budget`.
    """
    outcome, budgets, count = Outcome(), requests[0], len(requests)
    is_shared = budgets.has_budget and count > 1  # and so spent once all files are in
    had_small_images, session_uids = any_reduced_images(), []
    for index, request in enumerate(map(_coarsest, requests) if is_shared else requests):
        request, report = replace(request, texture_budget=budgets.texture_budget / count), Report()
        try:
            with system_errors_as_messages():
                job = import_model(context, request, report, progress)
                imported = yield from as_stage(job, index / count, (index + 1) / count)
        except UserError as error:
            is_too_large = isinstance(error.__cause__, MemoryError) and not request.has_budget
            outcome.failures.append(f"{error} Open it as a proxy." if is_too_large else str(error))
            continue
        session_uids += [obj.session_uid for obj in imported.objects]
        outcome.triangles += imported.triangles
        outcome.reports[request.path] = report
    if not outcome.reports:
        return outcome

    outcome.objects = _surviving(session_uids)
    select_only(context, outcome.objects)
    if is_shared:
        _share_budget(budgets, outcome)
    if budgets.has_budget:
        provenance.remember()
        keep_budgets(context.scene, budgets)
    if keep_texture_budget:
        settings_of(context.scene).texture_budget = int(budgets.texture_budget)
    if had_small_images or count > 1:
        _spend_texture_budget(budgets, outcome)
    if any_cached():
        from ..proxy import external_files

        external_files.update()
    return outcome


def _coarsest(request: ImportRequest) -> ImportRequest:
    return replace(
        request,
        triangle_budget=request.triangle_budget and COARSEST,
        point_budget=request.point_budget and COARSEST,
    )


def _surviving(session_uids: list[int]) -> list[bpy.types.Object]:
    """Find the objects again, since a script may have deleted some during a later build."""
    objects = {obj.session_uid: obj for obj in bpy.data.objects}
    return [objects[uid] for uid in session_uids if uid in objects]


def _share_budget(budgets: ImportRequest, outcome: Outcome) -> None:
    from ..detail.purposes.actions import Action

    action = Action(outcome.objects, outcome.shared_report)
    try:
        meshes = action.meshes()
        before = sum(triangle_count(mesh.data) for mesh in meshes)
        action.set_budgets(budgets.triangle_budget, budgets.point_budget, None)
        outcome.triangles += sum(triangle_count(mesh.data) for mesh in meshes) - before
    except UserError as error:
        outcome.failures.append(str(error))


def _spend_texture_budget(budgets: ImportRequest, outcome: Outcome) -> None:
    """Spend what one file has left of its share, also on materials that were open already."""
    from ..detail.purposes.actions import Action

    action = Action(outcome.objects, outcome.shared_report)
    action.set_texture_budget(int(budgets.texture_budget), shrink=False)
