"""Repeat on the full detail an edit that a menu or a key has just made to a proxy.

Nothing announces such an operator. It shows afterwards in the window manager's history, and is then
undone and run again as a script would run it. If that is refused, the undo stands.
"""

from dataclasses import dataclass
from operator import attrgetter

import bpy

from .. import notices
from . import editing, image_files, operators, refusals


@dataclass
class _LastLook:
    operator: int = 0  # the address of the latest in the history
    could_edit_proxy: bool = False


_last = _LastLook()


def catch_up(context: bpy.types.Context) -> None:
    history = context.window_manager.operators
    latest = history[-1] if len(history) else None
    is_new = bool(latest and latest.as_pointer() != _last.operator)
    if latest and is_new:
        name = operators.name_of(latest)
        if "unpack" in name:
            image_files.mend_unpacked()
        elif _last.could_edit_proxy and operators.EDITS.fullmatch(name):
            _repeat(name, latest.properties)
    _last.operator = history[-1].as_pointer() if len(history) else 0
    _last.could_edit_proxy = context.mode == "OBJECT" and _is_proxy_at_hand(context)


def _is_proxy_at_hand(context: bpy.types.Context) -> bool:
    """Tell whether the selection has a proxy, or the active object a modifier that reads one."""
    active = context.view_layer.objects.active
    targets = (
        getattr(modifier, name, None)
        for modifier in (active.modifiers if active else ())
        for name in ("object", "target")
    )
    return any(map(editing.is_coarse, filter(None, [active, *context.selected_objects, *targets])))


def _repeat(name: str, properties: bpy.types.OperatorProperties) -> None:
    names = [each for each in properties.bl_rna.properties.keys() if each != "rna_type"]  # noqa: SIM118
    options = {
        each: getattr(properties, each) for each in names if properties.is_property_set(each)
    }
    if name == "object.parent_set" and not operators.edited_objects(name, options):
        return
    bpy.ops.ed.undo()
    try:
        attrgetter(name)(bpy.ops)("EXEC_DEFAULT", True, **options)
    except refusals.Refusal as error:
        notices.warn(f"That was undone. {str(error).removeprefix('Error: ')}")
