"""Give meshes other cuts for a while, and then go back."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import bpy

from ....common.errors import Report, UserError
from ...data import attributes, snapshots
from ...data.cached_meshes import cached_objects, is_from_library, mesh_of
from ...data.saved_properties import link_of
from ...proxy import links, routine
from ...proxy.session import Shown, ShownCuts, session
from .. import plans, stand_ins


@contextmanager
def warnings_shown() -> Iterator[Report]:
    """A handler has no operator to report through, so the interface finds them in the session."""
    report = Report()
    try:
        yield report
    except UserError as error:
        report.warn(str(error))
    for line in report.lines():
        print(f"Meshopt glTF: {line}", file=sys.stderr)
        session.warnings.setdefault(line, False)


def apply(plan: plans.Plan, shown: ShownCuts, report: Report) -> None:
    """Apply the plan, and note in `shown` what to go back to."""
    for mesh, cut in plan.items():
        if (key := stand_ins.identity(mesh.data)) not in shown and (
            links.pack_cut(cut) != mesh.link.shown
        ):
            shown[key] = Shown(mesh.link.shown, snapshots.layers(mesh.data, attributes.SELECTION))
    plans.apply(plan, report)


def restore(shown: ShownCuts) -> None:
    """Go back to the cuts and selections in `shown`, and empty it."""
    saved = dict(shown)
    shown.clear()
    objects = cached_objects(bpy.data.objects)
    objects = [obj for obj in objects if stand_ins.identity(mesh_of(obj)) in saved]
    with warnings_shown() as report:
        before = {
            mesh: then
            for mesh in plans.cached_meshes(objects, report)
            if (then := saved.get(stand_ins.identity(mesh.data))) and then.cut != mesh.link.shown
        }
        plan = {m: links.unpack_cut(before[m].cut, m.cache, m.link.number) for m in before}
        for mesh in plans.apply(plan, report):
            if not is_from_library(mesh.data):
                snapshots.select(mesh.data, before[mesh].selection)


def prepare_to_save(blend: Path) -> None:
    session.set_aside = stand_ins.set_aside(list(bpy.data.objects))
    objects = [obj for obj in cached_objects(bpy.data.objects) if not is_from_library(obj.data)]
    with warnings_shown() as report:
        refined = [o for o in objects if link_of(mesh_of(o)).shown != link_of(mesh_of(o)).proxy]
        proxies = {mesh: mesh.proxy() for mesh in plans.cached_meshes(refined, report)}
        apply(proxies, session.before_save, report)
    for obj in objects:
        routine.absorb(mesh_of(obj))  # while the cache has the levels to tell it by
        links.prepare_to_save(mesh_of(obj), blend)


def finish_saving() -> None:
    restore(session.before_save)
    stand_ins.bring_back(session.set_aside)
    session.set_aside = {}
