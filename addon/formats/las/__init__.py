"""Read a LAS, LAZ or COPC point cloud into the model."""

from .reader import describe, read

__all__ = ["describe", "read"]
