"""Turn a script's calls into the beginnings and ends of purposes.

Many operators and methods fire no handler, and no handler can refuse anything. So this wraps the
private functions through which `bpy` calls them. It does nothing unless the open file has proxies.
"""

import functools
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack
from typing import TypeVar

import bpy

from ...common.errors import UserError
from .purposes import operators, refusals

T = TypeVar("T")

_HAS_ONE_CALL = "_op_call" in vars(bpy.ops)  # through which every operator runs
_IMAGE_METHODS = ("save", "save_render", "unpack")

_wrappers: list[ExitStack] = []  # one while they are installed


def register(undo: ExitStack) -> None:
    """Wrap the lookup of operators, where a script can keep what it finds until it has proxies."""
    if not _HAS_ONE_CALL:
        _wrap(undo, bpy.ops, "_bpy_ops_submodule__getattr__", _guarded_lookup)
    undo.callback(intercept, False)


def is_intercepting() -> bool:
    return bool(_wrappers)


def intercept(is_needed: bool) -> None:
    if is_needed and not _wrappers:
        _wrappers.append(undo := ExitStack())
        if _HAS_ONE_CALL:
            _wrap(undo, bpy.ops, "_op_call", _guarded_call)
        bpy.types.Image.__getattribute__ = _image_attribute  # type: ignore[method-assign, assignment]
        undo.callback(delattr, bpy.types.Image, "__getattribute__")
        if fbx := getattr(bpy.types, "EXPORT_SCENE_OT_fbx", None):  # a collection's button runs it
            _wrap(undo, fbx, "execute", _guarded_execute)
    elif _wrappers and not is_needed:
        _wrappers.pop().close()


def _wrap(undo: ExitStack, owner: object, name: str, wrap: Callable[[T], object]) -> None:
    """Replace a function, until `undo` closes. A later wrapper of somebody else's then stays."""
    original = getattr(owner, name)
    setattr(owner, name, wrapper := wrap(original))

    @undo.callback
    def unwrap() -> None:
        if getattr(owner, name) is wrapper:
            setattr(owner, name, original)


def _run(guard: Callable[[], AbstractContextManager[None]], function: Callable[[], T]) -> T:
    try:
        with guard():
            return function()
    except UserError as error:
        raise refusals.to_script(error) from None
    except MemoryError:
        raise refusals.to_script(UserError("There is not enough memory for the detail.")) from None


def _run_operator(
    name: str, options: Mapping[str, object], modes: tuple[object, ...], function: Callable[[], T]
) -> T:
    if not (_wrappers and (guard := operators.guard_for(name))):
        return function()
    is_invoked = any(str(mode).startswith("INVOKE") for mode in modes)
    may_outlast = not bpy.app.background and bool(is_invoked or options.get("as_background_job"))
    return _run(functools.partial(guard, operators.Call(name, options, may_outlast)), function)


def _guarded_call(call: Callable[..., object]) -> Callable[..., object]:
    """Wrap the function that runs every operator, up to Blender 4.5."""

    def guarded(name: str, options: Mapping[str, object], *modes: object) -> object:
        return _run_operator(name, options, modes, lambda: call(name, options, *modes))

    return guarded


def _guarded_lookup(look_up: Callable[[str, str], Callable[..., object]]) -> object:
    """Wrap the function that finds every operator, in Blender 5."""

    def guarded(group: str, name: str) -> object:
        found, full_name = look_up(group, name), f"{group}.{name}"
        return _Operator(full_name, found) if operators.guard_for(full_name) else found

    return guarded


class _Operator:
    """Stands for an operator of `bpy.ops`, with its `poll` and its other methods."""

    def __init__(self, name: str, operator: Callable[..., object]) -> None:
        self._name, self._operator = name, operator

    def __call__(self, *modes: object, **options: object) -> object:
        run = functools.partial(self._operator, *modes, **options)
        return _run_operator(self._name, options, modes, run)

    def __getattr__(self, name: str) -> object:
        return getattr(self._operator, name)


def _guarded_execute(execute: Callable[[bpy.types.Operator, bpy.types.Context], object]) -> object:
    def guarded(operator: bpy.types.Operator, context: bpy.types.Context) -> object:
        run = functools.partial(execute, operator, context)
        try:
            return _run_operator(operator.__class__.bl_idname, operator.as_keywords(), (), run)
        except refusals.Refusal as error:
            operator.report({"ERROR"}, str(error).removeprefix("Error: "))
            return {"CANCELLED"}

    return guarded


def _image_attribute(image: bpy.types.Image, name: str) -> object:
    found = bpy.types.bpy_struct.__getattribute__(image, name)
    if name not in _IMAGE_METHODS:
        return found
    return lambda *arguments, **options: _run(
        functools.partial(operators.writing_images, [image]),
        functools.partial(found, *arguments, **options),
    )
