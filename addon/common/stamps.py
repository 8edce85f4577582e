"""Tell one version of a file from another without reading it."""

import os
import sys
from io import FileIO
from pathlib import Path
from typing import NamedTuple, Self


class Stamp(NamedTuple):
    """Any write changes a file's stamp. So does a copy, a new link or a change of permissions."""

    size: int
    modified: int  # nanoseconds, as is the next
    touched: int  # set by the system alone, so it gives away a write that restores `modified`
    inode: int

    @classmethod
    def of(cls, file: FileIO) -> Self:
        return cls._from(os.fstat(file.fileno()), _change_time(file))

    @classmethod
    def at(cls, path: Path) -> Self:
        """Stamp a file by its path. Only Windows has to open it for that."""
        if sys.platform == "win32" and path.is_file():
            with FileIO(path) as file:
                return cls.of(file)
        return cls._from(path.stat(), None)

    @classmethod
    def _from(cls, status: os.stat_result, change_time: int | None) -> Self:
        touched = change_time or status.st_ctime_ns
        return cls(status.st_size, status.st_mtime_ns, touched, status.st_ino % 2**63)


def _change_time(file: FileIO) -> int | None:
    """Ask Windows for a file's change time, since its `st_ctime` is the time of creation."""
    if sys.platform == "win32":
        import ctypes
        import msvcrt

        file_basic_info, ticks_before_1970 = 0, 116_444_736_000_000_000
        fields = (ctypes.c_int64 * 5)()  # created, accessed, written, changed, attributes
        handle = ctypes.c_void_p(msvcrt.get_osfhandle(file.fileno()))
        ask = ctypes.windll.kernel32.GetFileInformationByHandleEx
        if ask(handle, file_basic_info, fields, ctypes.sizeof(fields)) and fields[3]:
            return int(fields[3] - ticks_before_1970) * 100
    return None
