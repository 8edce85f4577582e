"""Keep the interface's Python still while a render's thread changes datablocks.

While any panel or header is being drawn, Blender refuses writes to datablocks from every thread.
A locked interface still draws those, so the main thread is made to wait inside a timer instead.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import bpy

_PATIENCE = 10  # seconds, in case the main thread is itself waiting for the render


@contextmanager
def paused() -> Iterator[None]:
    """Have the main thread wait for the length of a block, unless it is the one that runs it."""
    if bpy.app.background or threading.current_thread() is threading.main_thread():
        yield
        return
    has_paused, may_resume = threading.Event(), threading.Event()

    def pause() -> None:
        has_paused.set()
        may_resume.wait()

    try:
        bpy.app.timers.register(pause)
        has_paused.wait(_PATIENCE)
        yield
    finally:
        may_resume.set()
