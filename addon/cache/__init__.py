"""The paged-geometry cache: a scene's geometry at every level of detail. See docs/format.md."""

from .audit import audit
from .convert import convert
from .reader import Cache
from .writer import write

__all__ = ["Cache", "audit", "convert", "write"]
