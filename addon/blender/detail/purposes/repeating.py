"""Repeat on the full detail an edit that a menu or a key has just made to a proxy.

Nothing announces such an operator. It shows afterwards in the window manager's history, and is then
undone and run again as a script would run it. If that is refused, the undo stands.
"""

from dataclasses import dataclass
from operator import attrgetter

import bpy

from ....common.errors import UserError
from .. import notices
from ..uses.references import Use, known_references
from . import editing, image_files, operators, upkeep


@dataclass
class _LastLook:
    operator: int = 0  # the address of the latest in the history
    active_used_proxy: bool = False  # it was one, or had a modifier that reads one
    proxy_was_selected: bool = False


_last = _LastLook()


def catch_up(context: bpy.types.Context) -> None:
    history = context.window_manager.operators
    if len(history) and history[-1].as_pointer() != _last.operator:
        name = operators.name_of(history[-1])
        if "unpack" in name:
            image_files.mend_unpacked()
        elif operators.SHADING.fullmatch(name):
            upkeep.note_shading(name, _options_of(history[-1].properties))
        elif operators.EDITS.fullmatch(name):
            call = operators.Call(name, _options_of(history[-1].properties), may_outlast=False)
            reach = operators.reach_of(call)
            if (reach and _last.active_used_proxy) or (reach == "ALL" and _last.proxy_was_selected):
                _repeat(call)
    is_idle = context.mode == "OBJECT"
    _last.operator = history[-1].as_pointer() if len(history) else 0
    _last.active_used_proxy = is_idle and _uses_proxy(context.view_layer.objects.active)
    _last.proxy_was_selected = is_idle and any(map(editing.is_coarse, context.selected_objects))


def _uses_proxy(obj: bpy.types.Object | None) -> bool:
    known = known_references(obj) if obj else ()
    read = [block for block, use in known if use is not Use.PLACED]
    return any(
        isinstance(each, bpy.types.Object) and editing.is_coarse(each) for each in [obj, *read]
    )


def _options_of(properties: bpy.types.OperatorProperties) -> dict[str, object]:
    names = (each.identifier for each in properties.bl_rna.properties[1:])
    return {name: getattr(properties, name) for name in names if properties.is_property_set(name)}


def _repeat(call: operators.Call) -> None:
    """Loading is an undo step of its own, so that Adjust Last Operation starts from the detail."""
    bpy.ops.ed.undo()
    try:
        with operators.edit_guard(call):
            editing.push_undo("Load Full Detail")
            attrgetter(call.name)(bpy.ops)("EXEC_DEFAULT", True, **call.options)
    except (UserError, RuntimeError, MemoryError) as error:
        notices.warn(f"That was undone. {str(error).removeprefix('Error: ')}")
