"""Read the scans of an E57 file into the model."""

from .reader import describe, read

__all__ = ["describe", "read"]
