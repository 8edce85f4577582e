"""Tell one version of a file from another without reading it."""

import os
import sys
import time
from io import FileIO
from pathlib import Path
from typing import NamedTuple, Self

from . import windows

_SECOND = 10**9
_CLOCK_TICK = 16_000_000  # nanoseconds: the coarsest clock that a system stamps files with
_EXFAT_TICK, _FAT_TICK = 10_000_000, 2 * _SECOND


class Stamp(NamedTuple):
    """Any write changes a reliable stamp. So does a copy, a new link or a change of permissions."""

    size: int
    modified: int  # nanoseconds, as is the next
    touched: int  # set by the system alone, so it gives away a write that restores `modified`
    inode: int

    @classmethod
    def of(cls, file: FileIO) -> Self:
        status = os.fstat(file.fileno())
        if sys.platform == "win32":  # where `st_ctime` is the time of creation
            unreliable = status.st_ctime_ns // _SECOND * _SECOND
            return cls._from(status, windows.change_time(file.fileno()) or unreliable)
        return cls._from(status, status.st_ctime_ns)

    @classmethod
    def at(cls, path: Path) -> Self:
        """Stamp a file by its path, even while another program keeps it from being read."""
        if sys.platform == "win32" and path.is_file():
            with FileIO(windows.open_shared(path, windows.FILE_READ_ATTRIBUTES)) as file:
                return cls.of(file)
        status = path.stat()
        return cls._from(status, status.st_ctime_ns)

    @classmethod
    def _from(cls, status: os.stat_result, touched: int) -> Self:
        return cls(status.st_size, status.st_mtime_ns, touched, status.st_ino % 2**63)

    @property
    def is_reliable(self) -> bool:
        """Say whether the file cannot be written without changing this stamp.

        FAT, exFAT and SFTP keep no change time, and systems report another date in its place. Those
        dates are multiples of 10 ms, which gives them away on any system and through any share.
        """
        return self.touched % _EXFAT_TICK != 0

    def wait_for_next_tick(self) -> None:
        """Wait until a write would get another date than the last one did."""
        written = self.touched if self.is_reliable else self.modified
        tick = _CLOCK_TICK if written % _SECOND else _FAT_TICK
        if -tick < (age := time.time_ns() - written) < tick:  # Windows rounds FAT's dates up
            time.sleep((tick - age) / _SECOND)
