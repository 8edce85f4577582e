"""Bytes in, arrays out: the bitstreams of KHR_meshopt_compression, and LZ4 blocks."""

from .decoder import decode
from .rules import DecodeError

__all__ = ["DecodeError", "decode"]
