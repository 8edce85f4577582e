"""Load the shared library and declare its calls."""

import ctypes
import functools
import os
import sys
from pathlib import Path

from ..errors import UserError

_SUFFIX = {"win32": ".dll", "darwin": ".dylib"}.get(sys.platform, ".so")
PATH = Path(__file__).with_name("lib") / f"meshopt_gltf{_SUFFIX}"

_TYPES = {
    "p": ctypes.c_void_p,
    "n": ctypes.c_size_t,
    "i": ctypes.c_int,
    "f": ctypes.c_float,
    "-": None,
}
# The result's type, then the arguments'. meshoptimizer 1.x has all of its calls unchanged.
_SIGNATURES = {
    "meshopt_decodeVertexBuffer": "i pnnpn",
    "meshopt_decodeIndexBuffer": "i pnnpn",
    "meshopt_decodeIndexSequence": "i pnnpn",
    "meshopt_decodeFilterOct": "- pnn",
    "meshopt_decodeFilterQuat": "- pnn",
    "meshopt_decodeFilterExp": "- pnn",
    "meshopt_encodeVertexVersion": "- i",
    "meshopt_encodeVertexBufferBound": "n nn",
    "meshopt_encodeVertexBuffer": "n pnpnn",
    "meshopt_encodeIndexBufferBound": "n nn",
    "meshopt_encodeIndexBuffer": "n pnpn",
    "meshopt_generateVertexRemap": "n ppnpnn",
    "meshopt_optimizeVertexCacheFifo": "- ppnni",
    "meshopt_simplifyWithAttributes": "n ppnpnnpnpnpnfip",
    "kernel_dequantize": "- ppnnipn",
    "kernel_normalize": "- pn",
    "kernel_reach": "f ppn",
    "kernel_enclose": "f ppn",
    "kernel_gather": "- ppnnpn",
    "kernel_edges": "n pppnnpp",
    "kernel_is_tidy": "i pnnp",
    "kernel_compact": "n pppnpi",
    "kernel_split": "n pppnpnpp",
    "kernel_deviation": "f pnpnfpp",
}


@functools.cache
def _load() -> ctypes.CDLL | str:
    """The library, or the reason that there is none."""
    if not PATH.exists():
        return "the native library is not part of this installation"
    try:
        library = ctypes.CDLL(str(PATH))
        for name, signature in _SIGNATURES.items():
            result, arguments = signature.split()
            call = getattr(library, name)
            call.restype, call.argtypes = _TYPES[result], [_TYPES[code] for code in arguments]
    except (OSError, AttributeError) as error:
        return f"the native library did not load ({error})"
    library.meshopt_encodeVertexVersion(1)
    return library


def _switched_off() -> bool:
    return os.environ.get("MESHOPT_GLTF_PORTABLE") == "1"


def available() -> ctypes.CDLL | None:
    """The library, unless it is missing or switched off. Work that has a numpy twin asks this."""
    library = None if _switched_off() else _load()
    return None if isinstance(library, str) else library


def require() -> ctypes.CDLL:
    """The library, for work that has no numpy twin: building a cache."""
    library = _load()
    if isinstance(library, str):
        raise UserError(
            f"a cache cannot be built, because {library}. Install the release for your platform."
        )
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
