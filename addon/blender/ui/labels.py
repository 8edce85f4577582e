"""Text that one label cannot hold, and sections that fold away."""

import textwrap
from collections.abc import Iterable
from typing import Literal

import bpy

Icon = Literal["NONE", "CHECKMARK", "ERROR", "QUESTION", "INFO", "CANCEL"]
_DIALOG_WIDTH = 340  # pixels, before the interface's scale
_MARGINS, _LETTER = 70, 6


def draw_wrapped(layout: bpy.types.UILayout, text: str, icon: Icon = "NONE") -> None:
    """A label does not wrap, so the text is cut into lines that fit the region."""
    column = layout.column(align=True)
    column.scale_y = 0.85
    for number, line in enumerate(textwrap.wrap(text, max(16, (_width() - _MARGINS) // _LETTER))):
        column.label(
            text=line, icon="BLANK1" if number and icon != "NONE" else icon, translate=False
        )


def _width() -> int:
    region = bpy.context.region
    if region and region.type in ("UI", "TOOL_PROPS"):  # any other is what lies behind a dialog
        return int(region.width / (bpy.context.preferences.system.ui_scale or 1))
    return _DIALOG_WIDTH


def draw_rows(layout: bpy.types.UILayout, rows: Iterable[tuple[str, str]]) -> None:
    column = layout.column(align=True)
    for label, value in rows:
        row = column.split(factor=0.37)
        row.label(text=label)
        row.label(text=value, translate=False)


def folded(layout: bpy.types.UILayout, title: str) -> bpy.types.UILayout | None:
    """A section that starts closed. None while it is."""
    header, body = layout.panel(f"meshopt_gltf_{title.lower()}", default_closed=True)
    header.label(text=title)
    return body
