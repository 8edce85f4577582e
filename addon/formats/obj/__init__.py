"""Read a Wavefront OBJ file and its material libraries into the model."""

from .reader import describe, read

__all__ = ["describe", "read"]
