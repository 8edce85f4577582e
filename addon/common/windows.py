"""Reach what Windows offers and Python lacks. On other systems nothing here has any effect."""

import ctypes
import errno
import functools
import os
import sys
from pathlib import Path

_MAX_PATH = 260  # UTF-16 units, with the zero that ends a path
_UNLIMITED = "\\\\?\\"


def check_path_length(path: Path) -> None:
    """Refuse a path that is too long for Windows, which would only say that it is not found."""
    if sys.platform != "win32" or str(path).startswith(_UNLIMITED):
        return
    length = len(os.path.abspath(path).encode("utf-16-le", "surrogatepass")) // 2  # noqa: PTH100
    if length >= _MAX_PATH and not _allows_long_paths():
        raise OSError(
            errno.ENAMETOOLONG,
            f"it needs a path of {length} characters, and Windows allows {_MAX_PATH - 1}. "
            "Use a folder with a shorter path, or turn on Enable Long Paths in Windows' settings",
            str(path),
        )


@functools.cache
def _allows_long_paths() -> bool:
    """Try one, since that depends on both the registry and the program's manifest."""
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        try:
            Path(folder, "x" * 255).touch()
        except OSError:
            return False
    return True


def extended_length(path: str) -> str:
    """Return a normalized absolute Windows path in the form that MAX_PATH does not limit.

    Windows does not tidy such a path, so the separator that ends a drive's root is removed.
    """
    path = path.rstrip("\\")
    if path.startswith((_UNLIMITED, "\\\\.\\")):
        return _UNLIMITED + path[4:]
    return f"{_UNLIMITED}UNC{path[1:]}" if path.startswith("\\\\") else _UNLIMITED + path


if sys.platform == "win32":
    import msvcrt
    from ctypes import wintypes

    GENERIC_READ, FILE_READ_ATTRIBUTES = 0x8000_0000, 0x80
    _SHARE_READ_WRITE_DELETE, _OPEN_EXISTING = 7, 3
    _FILE_BASIC_INFO, _TICKS_BEFORE_1970 = 0, 116_444_736_000_000_000

    # Not `ctypes.windll`, whose functions every add-on shares and may have given other types.
    _kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
    _kernel32.CreateFileW.restype = ctypes.c_ssize_t

    class _MemoryStatus(ctypes.Structure):
        """MEMORYSTATUSEX."""

        _fields_ = (
            ("length", ctypes.c_uint32),
            ("load", ctypes.c_uint32),
            ("total_physical", ctypes.c_uint64),
            ("others", ctypes.c_uint64 * 6),
        )

    def physical_memory() -> int:
        """Return the machine's memory in bytes."""
        status = _MemoryStatus(ctypes.sizeof(_MemoryStatus))
        if not _kernel32.GlobalMemoryStatusEx(ctypes.byref(status)):
            raise _last_error()
        return int(status.total_physical)

    def open_shared(path: Path, access: int) -> int:
        """Return a descriptor of a file that other programs may go on writing, moving or deleting.

        Python's `open` stops the last two, and calls a file that is in use "Permission denied".
        """
        if "\0" in (name := str(path)):
            raise ValueError("embedded null character")
        handle = _kernel32.CreateFileW(
            name, wintypes.DWORD(access), _SHARE_READ_WRITE_DELETE, None, _OPEN_EXISTING, 0, None
        )
        if handle == -1:
            raise _last_error(name)
        return msvcrt.open_osfhandle(handle, os.O_RDONLY | os.O_NOINHERIT)

    def change_time(descriptor: int) -> int | None:
        """Return when a file last changed, in nanoseconds, if its file system records that."""
        fields = (ctypes.c_int64 * 5)()  # created, accessed, written, changed, attributes
        handle = wintypes.HANDLE(msvcrt.get_osfhandle(descriptor))
        is_known = _kernel32.GetFileInformationByHandleEx(
            handle, _FILE_BASIC_INFO, fields, ctypes.sizeof(fields)
        )
        return int(fields[3] - _TICKS_BEFORE_1970) * 100 if is_known and fields[3] else None

    def _last_error(filename: str | None = None) -> OSError:
        code = ctypes.get_last_error()
        return OSError(None, ctypes.FormatError(code).rstrip("."), filename, code)
