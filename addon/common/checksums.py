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
    """Return the file's CRC-32, reading it only if this version has not been read before."""
    if (checksum := known_checksum(file)) is None:
        checksum = _known[_key(file)] = file.checksum()
        if len(file) >= _WORTH_SAVING:
            with suppress(OSError):
                _folder().mkdir(parents=True, exist_ok=True)
                (_folder() / _key(file)).write_text(f"{checksum:08x}")
    return checksum


def known_checksum(file: SourceFile) -> int | None:
    """Return the file's CRC-32 if that needs no reading."""
    if (key := _key(file)) not in _known and len(file) >= _WORTH_SAVING:
        with suppress(OSError, ValueError):
            _known[key] = int((_folder() / key).read_text(), 16)
    return _known.get(key)


def _key(file: SourceFile) -> str:
    return hashlib.sha256(repr((str(file.path.absolute()), *file.stamp)).encode()).hexdigest()[:32]


def _folder() -> Path:
    usual = "~/Library/Caches" if sys.platform == "darwin" else "~/.cache"
    chosen = os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME")
    return Path(chosen or os.path.expanduser(usual), "meshopt-gltf", "checksums")
