"""Room on disk for arrays that are too large for memory."""

import mmap
import threading
import traceback
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedRandom
from pathlib import Path
from typing import Self

import numpy as np

from .arrays import Array
from .drafts import nameless_file

_BLOCK = 1 << 20


class ScratchFile:
    """Nobody else can reach it, so it is safe to map."""

    def __init__(self, file: BufferedRandom) -> None:
        self._file, self._lock = file, threading.Lock()

    def allocate(self, size: int) -> Array:
        """The file as a uint8 array, mapped for as long as that lives."""
        # Writing the zeros makes a full disk an error here, and not a crash in the array's user.
        for _ in range(0, size, _BLOCK):
            self._file.write(bytes(_BLOCK))
        self._file.flush()
        return np.frombuffer(mmap.mmap(self._file.fileno(), size), np.uint8)

    def read(self, start: int, end: int) -> Array:
        data = np.empty(end - start, np.uint8)
        with self._lock:
            self._file.seek(start)
            self._file.readinto(data.data)
        return data

    def close(self) -> None:
        self._file.close()


class Scratch:
    """Owns a job's scratch files, which are gone at the end of its `with` block."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._files = folder, ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._files.close()

    def new_file(self) -> ScratchFile:
        return ScratchFile(self._files.enter_context(nameless_file(self._folder)))


@contextmanager
def errors_drop_arrays() -> Iterator[None]:
    """An error's frames would keep their arrays mapped for as long as anyone keeps the error."""
    try:
        yield
    except BaseException as error:
        link: BaseException | None = error
        while link:
            traceback.clear_frames(link.__traceback__)
            link = link.__context__
        raise
