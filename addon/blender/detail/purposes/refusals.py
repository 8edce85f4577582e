"""Refuse an output that cannot have its detail, from wherever that is found."""

import atexit
import os
import sys

import bpy

from ....common.errors import UserError
from .. import notices


class Refusal(RuntimeError):
    """What a script gets from an operator that was refused, as from any that reports an error."""


def explained(outcome: str, cause: UserError | MemoryError) -> UserError:
    return UserError(f"{outcome} {str(cause) or 'There is not enough memory.'}")


def to_script(error: UserError) -> Refusal:
    """Return the exception to raise. If nobody catches it, the process ends with status 1."""
    if bpy.app.background:
        atexit.unregister(_fail_if_uncaught)
        atexit.register(_fail_if_uncaught)
    return Refusal(f"Error: {error}")


def in_handler(error: UserError) -> None:
    """Report an error where none can be raised. In the background, exit with status 1."""
    notices.warn(str(error))
    if bpy.app.background:
        _fail()


def _fail_if_uncaught() -> None:
    """Blender would exit with 0 after a script's error, unless it was told otherwise."""
    if isinstance(getattr(sys, "last_value", None), Refusal):
        _fail()


def _fail() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(1)
