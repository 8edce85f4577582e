"""Have the detail ready while a file browser is open, since its operator will give no notice."""

from dataclasses import dataclass

import bpy

from ....common.errors import UserError
from .. import notices, overrides
from ..overrides import Purpose
from . import exports, image_files, operators, refusals

_GRACE = 3  # looks. An operator runs only after its dialog has closed.


@dataclass
class _Dialog:
    prepared_for: object = None  # its operator and the options that decide what is written
    grace: int = 0


_dialog = _Dialog()


def attend(manager: bpy.types.WindowManager) -> bool:
    """Prepare for an open dialog, or clean up after one. Tell whether one is still at work."""
    for window in manager.windows:
        for area in window.screen.areas:
            if operator := getattr(area.spaces.active, "active_operator", None):
                name = operators.name_of(operator)
                if operators.EXPORTERS.fullmatch(name) or operators.IMAGE_WRITERS.fullmatch(name):
                    _prepare(operator, window, area)
                    return True
    if _dialog.grace:
        _dialog.grace -= 1
        return True
    _dialog.prepared_for = None
    overrides.pop(Purpose.ORIGINAL_IMAGES)
    exports.end()
    return False


def _prepare(operator: bpy.types.Operator, window: bpy.types.Window, area: bpy.types.Area) -> None:
    """Load what the dialog may write. If that is refused, limit it to the selection or close it."""
    properties, name = operator.properties, operators.name_of(operator)
    limits = [each for each in exports.SELECTION_OPTIONS if hasattr(properties, each)]
    scope = (each for each in (*limits, *exports.SCOPE_OPTIONS) if hasattr(properties, each))
    options = {each: getattr(properties, each) for each in scope}
    is_first_look, _dialog.grace = _dialog.prepared_for is None, _GRACE
    if _dialog.prepared_for == (name, options):
        return
    _dialog.prepared_for = name, options
    try:
        if operators.EXPORTERS.fullmatch(name):
            exports.begin(exports.objects_for(name, options))
        else:
            image_files.load_originals(_images_on_screen(), Purpose.ORIGINAL_IMAGES)
    except (UserError, MemoryError) as error:
        can_be_limited = (
            limits and bpy.context.selected_objects and not any(map(options.get, limits))
        )
        if is_first_look and can_be_limited:
            setattr(properties, limits[0], True)
            area.tag_redraw()
            return
        notices.warn(str(refusals.explained("Nothing was written.", error)))
        with bpy.context.temp_override(window=window, area=area):
            bpy.ops.file.cancel()


def _images_on_screen() -> list[bpy.types.Image]:
    areas = (area for window in bpy.context.window_manager.windows for area in window.screen.areas)
    return [image for area in areas if (image := getattr(area.spaces.active, "image", None))]
