"""Read a glTF file into the model."""

from .reader import NeedsDraco, read

__all__ = ["NeedsDraco", "read"]
