"""The native library: meshoptimizer and our own kernels, built by tools/native_library.py.

Every call releases the GIL. The library trusts its arguments, so callers check theirs first.
"""

from .library import available, describe, failure, require

__all__ = ["available", "describe", "failure", "require"]
