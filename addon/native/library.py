"""Find and load the shared library."""

import ctypes
import functools
import os
import sys
from pathlib import Path

from ..common.errors import UserError
from .binding import Library

_SUFFIX = {"win32": ".dll", "darwin": ".dylib"}.get(sys.platform, ".so")
# The manifest's. It is in the name because an upgrade cannot overwrite a DLL that is loaded.
VERSION = "2.0.0"
PATH = Path(__file__).with_name("lib") / f"meshopt_gltf-{VERSION}{_SUFFIX}"


@functools.cache
def _load() -> Library | str:
    """The library, or the reason that there is none."""
    if not PATH.exists():
        return "the native library is not part of this installation"
    try:
        return Library(ctypes.CDLL(str(PATH)))
    except (OSError, AttributeError) as error:
        return f"the native library did not load ({error})"


def _switched_off() -> bool:
    return os.environ.get("MESHOPT_GLTF_PORTABLE") == "1"


def available() -> Library | None:
    """The library, unless it is missing or switched off. Work that has a numpy twin asks this."""
    library = None if _switched_off() else _load()
    return None if isinstance(library, str) else library


def require(otherwise: str = "a cache cannot be built") -> Library:
    """Return the library, for work that has no numpy twin, or say what fails without it."""
    library = _load()
    if isinstance(library, str):
        raise UserError(f"{otherwise}, because {library}. Install the release for your platform.")
    return library


def failure() -> str | None:
    """Why the numpy decoder is in use although nobody asked for it."""
    library = None if _switched_off() else _load()
    return library if isinstance(library, str) else None


def describe() -> str:
    """The decoder in use."""
    if available():
        return "native (meshoptimizer, SIMD)"
    return f"numpy, because {failure() or 'MESHOPT_GLTF_PORTABLE is set'}"
