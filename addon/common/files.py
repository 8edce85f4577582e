"""Check, compare and replace files, which something untrusted may have named."""

import os
import stat
import sys
import time
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath
from typing import BinaryIO

from . import drafts
from .errors import UserError
from .windows import check_path_length

_MODELS = {".glb", ".gltf", ".bin", ".blend", ".pgeo"}
_REPLACE_PAUSES = (0.01, 0.03, 0.1, 0.3, 0.6, 1, 1, 2)  # seconds


def regular_file_size(path: Path) -> int:
    """The size of an ordinary file. A device, a pipe or a folder is refused unopened."""
    check_path_length(path)
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise UserError("this is not an ordinary file.")
    return status.st_size


def link_target(path: Path) -> Path:
    """Where writing to `path` ends up. Unlike `Path.resolve`, a loop of links is no exception."""
    return Path(os.path.realpath(path))


def same_file(one: Path, other: Path) -> bool:
    """Whether both exist and are one, whatever the links or the case in their names."""
    try:
        return identity(one) == identity(other)
    except OSError:
        return False


def identity(path: Path) -> tuple[int, int] | Path:
    """Return what all the names of a file have in common, and no other file has.

    On Windows, WebDAV and some cloud drives give every file the number 0.
    """
    status = path.stat()
    return (status.st_dev, status.st_ino) if status.st_ino else link_target(path)


def folded_name(path: PurePath) -> str:
    """The same for names that Windows or macOS takes for one file."""
    return unicodedata.normalize("NFD", path.name).casefold()


def ignores_case(folder: Path) -> bool:
    """Only trying tells: it is a property of the volume, or even of the folder."""
    with drafts.draft_in(folder) as probe:
        probe.touch()
        return probe.with_suffix(probe.suffix.upper()).exists()


def check_writable(folder: Path) -> None:
    """Only trying tells: `os.access` knows nothing of Windows' access lists."""
    drafts.nameless_file(folder).close()


def check_output(path: Path, suffix: str, inputs: Iterable[Path]) -> None:
    """Before the work, refuse an unwritable folder, an input, and another kind of model's name."""
    check_path_length(target := link_target(path))
    check_writable(target.parent)
    if any(same_file(target, source) for source in inputs):
        raise UserError("the output would overwrite the input.")
    if target.exists() and {path.suffix.lower(), target.suffix.lower()} & (_MODELS - {suffix}):
        raise UserError(f"this file would be overwritten. Choose a name that ends in {suffix}.")


@contextmanager
def replacing(path: Path) -> Iterator[tuple[Path, BinaryIO]]:
    """A new file, which takes the place of `path` if all goes well and vanishes if not.

    A symbolic link stays, and the file that it leads to is replaced.
    """
    target = link_target(path)
    with drafts.draft_in(target.parent) as draft:
        with draft.open("xb") as file:
            yield draft, file
        _replace_patiently(draft, target)


def _replace_patiently(draft: Path, target: Path) -> None:
    """Windows refuses while either file is open, as a new one briefly is in a virus scanner."""
    for pause in _REPLACE_PAUSES:
        try:
            draft.replace(target)
            return
        except PermissionError:
            time.sleep(pause)
    try:
        draft.replace(target)
    except PermissionError as error:
        error.strerror = "it is open in another program, or you may not change it"
        raise


def flush_to_disk(descriptor: int) -> None:
    """Wait until a file would survive a power cut, before it replaces what may be an only copy."""
    if sys.platform == "darwin":  # where `fsync` leaves the data in the drive's own cache
        import fcntl

        with suppress(OSError):  # not every file system can
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def identify_wrong_download(start: bytes) -> str | None:
    """What a file is, if it begins like one of the things that get downloaded by mistake."""
    start = start.removeprefix(b"\xef\xbb\xbf").lstrip().lower()
    if not start:
        return "the file is empty."
    if start.startswith(b"version https://git-lfs"):
        return "this is a Git LFS pointer, not the model. Fetch it with `git lfs pull`."
    if start.startswith((b"<!doctype", b"<html", b"<?xml")):
        return "this is a web page, not the model. The download may have failed."
    if start.startswith((b"pk\x03\x04", b"\x1f\x8b")):
        return "this is a compressed archive. Unpack it first."
    return None


def leads_to_another_share(name: str, *opened: PurePath) -> bool:
    """Whether Windows would take the name for a device, or a share that none of `opened` is on.

    Merely looking at a share sends its server the user's credentials.
    """
    share = _share(name)
    return share is not None and all(share != _share(str(path)) for path in opened)


def _share(name: str) -> list[str] | None:
    """The server and the share, or a device's two parts. None for any other path."""
    name = name.replace("\\", "/").lower().replace("//?/unc/", "//", 1)
    return name.split("/")[:4] if name.startswith(("//", "/??/")) else None
