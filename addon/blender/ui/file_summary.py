"""What an import dialog says of the chosen files, and the budgets that it suggests for them."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import bpy

from ...common import memory
from ...common.errors import counted
from ...common.records import clean_text
from ...common.totals import Totals, fits_in_memory, size_in_words
from .labels import draw_rows, draw_wrapped

TRIANGLE_BUDGET, POINT_BUDGET = 1_000_000, 2_000_000  # that are suggested
# From here a viewport is slow on an ordinary machine.
_HEAVY_TRIANGLES, _HEAVY_POINTS, _HEAVY_TEXTURE_BYTES = 5_000_000, 10_000_000, 4 << 30
_PROBLEMS_SHOWN = 3


class Budgets(NamedTuple):
    """0 is no limit."""

    triangles: int
    points: int
    texture_mb: int


def totals_of(paths: Iterable[Path]) -> Totals:
    from ...pipeline.file_totals import count_files

    found = count_files(paths)
    return found.totals if found else Totals()


def suggested(totals: Totals) -> tuple[int, int]:
    """A triangle budget and a point budget. There is always one, since it turns the cache on."""
    points = POINT_BUDGET if totals.points else 0
    return TRIANGLE_BUDGET if totals.triangles or not points else 0, points


def exhausts_memory(totals: Totals, budgets: Budgets) -> bool:
    return not fits_in_memory(totals.memory(*budgets))


def is_heavy(totals: Totals, budgets: Budgets) -> bool:
    """In something that has no budget."""
    return (
        (not budgets.triangles and totals.drawn_triangles >= _HEAVY_TRIANGLES)
        or (not budgets.points and totals.drawn_points >= _HEAVY_POINTS)
        or (not budgets.texture_mb and totals.texture_bytes >= _HEAVY_TEXTURE_BYTES)
    )


def draw_summary(layout: bpy.types.UILayout, paths: list[Path], budgets: Budgets) -> None:
    from ...pipeline.file_totals import count_files

    box = layout.box()
    if not (found := count_files(paths)):
        box.label(text="Choose a file to see its size", icon="INFO")
        return
    if len(found.problems) < len(paths):
        draw_rows(box, _rows(found.totals))
        _draw_advice(box, found.totals, budgets)
    for problem in found.problems[:_PROBLEMS_SHOWN]:
        draw_wrapped(box, clean_text(problem), "ERROR")


def _rows(totals: Totals) -> list[tuple[str, str]]:
    about, rows = "about " if totals.uncounted else "", []
    for label, own, drawn in (
        ("Triangles", totals.triangles, totals.drawn_triangles),
        ("Points", totals.points, totals.drawn_points),
    ):
        rows.append((label, f"{about}{own:,}" if own else "None"))
        if drawn > own:
            rows.append(("With Copies", f"{about}{drawn:,}"))
    textures = f"{about}{size_in_words(totals.texture_bytes)}, {counted(totals.images, 'image')}"
    return [*rows, ("Textures", textures if totals.images else "None")]


def _draw_advice(layout: bpy.types.UILayout, totals: Totals, budgets: Budgets) -> None:
    limits = zip(suggested(totals), ("triangle", "point"), strict=True)
    budget = " and ".join(counted(count, noun) for count, noun in limits if count)
    needed = f"about {size_in_words(totals.memory(*budgets))} of memory"
    if exhausts_memory(totals, budgets):
        column = layout.column()
        column.alert = True
        installed = size_in_words(memory.installed_bytes())
        problem = f"It needs {needed}, and this computer has only {installed}."
        draw_wrapped(column, f"{problem} Open it as a proxy of {budget}.", "ERROR")
    elif is_heavy(totals, budgets):
        draw_wrapped(layout, f"This is heavy. Try a proxy of {budget}.", "INFO")
    elif exhausts_memory(totals, Budgets(0, 0, 0)):
        whole = f"Opened whole, it would need about {size_in_words(totals.memory())} of memory."
        draw_wrapped(layout, f"{whole} As a proxy it fits.", "INFO")
