"""Remember files' checksums by their stamps, so that a copied project is read whole only once."""

import hashlib
import os
import sys
from contextlib import suppress
from pathlib import Path

from .sources import SourceFile

_WORTH_SAVING = 16 << 20  # bytes; a smaller file is remembered only until the process ends
_known: dict[str, int] = {}


def checksum_of(file: SourceFile) -> int:
    """Return the file's CRC-32, reading it unless a reliable stamp shows that it has been read."""
    if not file.stamp.is_reliable or (checksum := known_checksum(file)) is None:
        checksum = _known[_key(file)] = file.checksum()
        if _is_saved(file):
            with suppress(OSError):
                _folder().mkdir(parents=True, exist_ok=True)
                (_folder() / _key(file)).write_text(f"{checksum:08x}")
    return checksum


def known_checksum(file: SourceFile) -> int | None:
    """Return the file's CRC-32 as of when it was last read with this stamp, if it has been."""
    if (key := _key(file)) not in _known and _is_saved(file):
        with suppress(OSError, ValueError):
            _known[key] = int((_folder() / key).read_text(), 16)
    return _known.get(key)


def _is_saved(file: SourceFile) -> bool:
    return file.stamp.is_reliable and len(file) >= _WORTH_SAVING


def _key(file: SourceFile) -> str:
    return hashlib.sha256(repr((str(file.path.absolute()), *file.stamp)).encode()).hexdigest()[:32]


def _folder() -> Path:
    usual = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    chosen = os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME")
    return Path(chosen or os.path.expanduser(usual), "meshopt-gltf", "checksums")
