"""Gaussian splats from SPZ and SOG files. formats/ply/splats.py builds on `capture` too."""

from .reader import describe, read

__all__ = ["describe", "read"]
