"""Read a file that another program may rewrite at any moment.

It is never mapped, since touching a mapping of a file that has shrunk kills the process. Nor is it
kept open, which on Windows would stop that program from saving.
"""

import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import FileIO
from pathlib import Path

import numpy as np

from . import windows
from .arrays import Array
from .errors import UserError
from .files import regular_file_size
from .stamps import Stamp

_CHECKSUM_BLOCK = 1 << 22


class SourceChanged(UserError):
    """What was read so far no longer belongs with the rest of the file."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path.name}: the file changed while it was being read. Try again once it is saved."
        )


class SourceFile:
    """The bytes that a file has now, by slice. Once it changes, any read raises `SourceChanged`."""

    def __init__(self, path: Path) -> None:
        with _open(path) as file:
            self.stamp = Stamp.of(file)
        self.path = path
        self.stamp.wait_for_next_tick()

    def __len__(self) -> int:
        return self.stamp.size

    @property
    def on_disk(self) -> "SourceFile":
        """The file that holds these bytes, which for a part of one is another."""
        return self

    def __getitem__(self, part: slice) -> bytes:
        start, end, _ = part.indices(len(self))
        return self.read_into(np.empty(max(0, end - start), np.uint8), start).tobytes()

    def read_into(self, out: Array, start: int) -> Array:
        """Fill a uint8 array."""
        with self.opened() as file:
            file.seek(start)
            rest = out
            while len(rest):  # the system may give less than was asked for
                if not (count := file.readinto(rest.data)):
                    raise SourceChanged(self.path)
                rest = rest[count:]
        return out

    def checksum(self) -> int:
        checksum = 0
        with self.opened() as file:
            while block := file.read(_CHECKSUM_BLOCK):
                checksum = zlib.crc32(block, checksum)
        return checksum

    def check_unchanged(self) -> None:
        with self.opened():
            pass

    @contextmanager
    def opened(self) -> Iterator[FileIO]:
        """Open the file for a while. Its stamp is compared last, to vouch for all that was read."""
        try:
            with _open(self.path) as file:
                yield file
                if Stamp.of(file) != self.stamp:
                    raise SourceChanged(self.path)
        except FileNotFoundError:
            raise SourceChanged(self.path) from None
        except OSError as error:
            raise UserError(f"{self.path.name}: {error.strerror}.") from error


def _open(path: Path) -> FileIO:
    regular_file_size(path)
    if sys.platform == "win32":
        return FileIO(windows.open_shared(path, windows.GENERIC_READ))
    return FileIO(path)
