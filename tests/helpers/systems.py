"""What tests must do differently on Windows and macOS."""

import ctypes
import errno
import os
import sys
from contextlib import nullcontext, suppress

import pytest

WINDOWS = sys.platform == "win32"


def symlink(link, target):
    with suppress(OSError) if WINDOWS else nullcontext():
        link.symlink_to(target)
    if not link.is_symlink():
        pytest.skip("Windows makes symbolic links only in Developer Mode")


def second_name(path, name):
    """The same file under a name that differs in case, which on some systems it already has."""
    if not (other := path.with_name(name)).exists():
        other.hardlink_to(path)
    return other


def not_found():
    """The system's words for a file that is not there."""
    return ctypes.FormatError(errno.ENOENT).rstrip(".") if WINDOWS else os.strerror(errno.ENOENT)
