"""Temporary files in the user's folders, and clearing away those of a process that was killed.

A draft is in use while its lock file is held, and the system lets go of that however its owner
ends. The lock is not on the draft itself, because on an SMB share it would keep readers out.

`tempfile` is of no use here: on Windows it takes a folder's refusal for a name that is taken, and
tries two billion more.
"""

import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedRandom
from pathlib import Path
from typing import BinaryIO

from .windows import check_path_length

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

_NAME = re.compile(r"\.[0-9a-f]{16}\.pgeo\.(tmp|lock)")
_BUFFER = 1 << 16
_IDLE_SECONDS = 3600  # release 1.0 took no lock, so only their age tells that its drafts are dead


def nameless_file(folder: Path) -> BufferedRandom:
    """An empty file to write and read, which is gone once it is closed."""
    path = _new_lock_path(folder)  # a name that is cleared away, should it ever be left
    if sys.platform == "win32":
        return open(path, "x+b", opener=lambda name, flags: os.open(name, flags | os.O_TEMPORARY))
    file = path.open("x+b")
    path.unlink(missing_ok=True)
    return file


def open_exclusively(path: Path) -> BinaryIO:
    """An ordinary file to read and write, made if need be. Raises OSError if another has it so."""
    if path.is_symlink() or (path.exists() and not path.is_file()):
        raise FileExistsError(path)
    if not path.exists():
        path.touch()
    file = path.open("r+b", _BUFFER)
    try:
        if sys.platform == "win32":
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        _take(file)
    except OSError:
        file.close()
        raise
    return file


@contextmanager
def draft_in(folder: Path) -> Iterator[Path]:
    """A path to write to, which `clear_abandoned` spares. What is there at the end is removed."""
    lock = _new_lock_path(folder)
    draft = lock.with_suffix(".tmp")
    try:
        with lock.open("xb") as file:
            with suppress(OSError):  # where there are no locks, nobody else can take it either
                _take(file)
            yield draft
    finally:
        with suppress(OSError):  # left for the next build, if a scanner is holding it
            draft.unlink(missing_ok=True)
            lock.unlink()


def clear_abandoned(folder: Path) -> None:
    """Remove the drafts that nobody is writing, as far as the system allows."""
    for path in folder.glob(".*.pgeo.*"):
        if _NAME.fullmatch(path.name) and path.is_file():
            with suppress(OSError):
                _clear(path.with_suffix(".tmp"), path.with_suffix(".lock"))


def _clear(draft: Path, lock: Path) -> None:
    if lock.exists():
        begun = draft.exists()  # if not, its owner may be just about to take the lock
        with lock.open("r+b") as file:
            _take(file)
        lock.unlink()
        if begun:
            draft.unlink()
    elif time.time() - draft.stat().st_mtime > _IDLE_SECONDS:
        draft.unlink()


def _take(lock: BinaryIO) -> None:
    """Raises OSError if it is held. Windows needs no lock: it refuses to remove an open file."""
    if sys.platform != "win32":
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _new_lock_path(folder: Path) -> Path:
    check_path_length(path := folder / f".{os.urandom(8).hex()}.pgeo.lock")
    return path
