"""Keep the arrays of a job within a memory limit, by mapping the excess from scratch files.

numpy lets a context choose its allocator (NEP 49), so this holds for any code that the job calls.
src/allocator.cpp has the allocator.
"""

import contextvars
import ctypes
import functools
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np

from ..common.jobs import Job
from ..common.windows import extended_length
from .library import require

T = TypeVar("T")

_SET_HANDLER = 304  # in numpy's table of C functions, the same in every release since 1.22

_limits = [(0, b"")]  # none, and then those of the jobs under way. The process has only one.


def within_limit(job: Job[T], limit: int, folder: Path) -> Job[T]:
    """The job, with at most `limit` bytes of arrays in memory, and the others in `folder`.

    A thread that it starts must call `use_allocator`, or run in a copy of its context.
    """
    context, setting = contextvars.copy_context(), (limit, _encoded(folder))
    context.run(use_allocator)
    _limits.append(setting)
    try:
        _apply_latest()
        while True:
            yield context.run(next, job)
    except StopIteration as stop:
        result: T = stop.value
        return result
    finally:
        context.run(job.close)
        _limits.remove(setting)
        _apply_latest()


def _encoded(folder: Path) -> bytes:
    """Return the folder's path as src/scratch_file.h takes it."""
    path = str(folder.resolve())
    if sys.platform != "win32":
        return os.fsencode(path)
    return extended_length(path).encode("utf-16-le", "surrogatepass")


def _apply_latest() -> None:
    limit, folder = _limits[-1]
    require().call("kernel_limit_memory", limit, np.frombuffer(folder, np.uint8), len(folder))


def use_allocator() -> None:
    """For the arrays that are made in this context from now on."""
    _installer()()


@functools.cache
def _installer() -> Callable[[], object]:
    pointer, text, value = ctypes.c_void_p, ctypes.c_char_p, ctypes.py_object
    wrap = ctypes.PYFUNCTYPE(value, pointer, pointer, pointer)(("PyCapsule_New", ctypes.pythonapi))
    unwrap = ctypes.PYFUNCTYPE(pointer, value, text)(("PyCapsule_GetPointer", ctypes.pythonapi))
    functions = unwrap(np.empty.__self__._ARRAY_API, None)  # type: ignore[attr-defined]
    address = ctypes.cast(functions, ctypes.POINTER(pointer))[_SET_HANDLER]
    handler = wrap(*map(require().call, ("kernel_numpy_handler", "kernel_capsule_name")), None)
    return functools.partial(ctypes.PYFUNCTYPE(value, value)(address), handler)
