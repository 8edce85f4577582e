"""Decode one stream, natively where the library is available and in numpy where it is not."""

import mmap
from collections.abc import Callable

import numpy as np

from .. import native
from ..common.arrays import Array
from ..native.binding import Library
from . import filters, rules
from .rules import DecodeError, Layout

_NATIVE_MODES = {
    "ATTRIBUTES": "meshopt_decodeVertexBuffer",
    "TRIANGLES": "meshopt_decodeIndexBuffer",
    "INDICES": "meshopt_decodeIndexSequence",
}
_NATIVE_FILTERS = {
    "OCTAHEDRAL": "meshopt_decodeFilterOct",
    "QUATERNION": "meshopt_decodeFilterQuat",
    "EXPONENTIAL": "meshopt_decodeFilterExp",
}
_BYTES_LEFT_OVER = -3


def decode(
    data: bytes | bytearray | memoryview | mmap.mmap | Array,
    count: int,
    stride: int,
    mode: str,
    filter: str = "NONE",
    *,
    allocate: Callable[[int], Array] = lambda size: np.empty(size, np.uint8),
) -> Array:
    """Decode a meshopt stream into a flat uint8 array of `count * stride` bytes.

    `mode` and `filter` are the specification's strings. `allocate` provides the result's memory,
    once the stream is known to be long enough to fill it. Raises `DecodeError` for a bad stream.
    """
    stream = np.frombuffer(data, np.uint8)
    layout = Layout(int(count), int(stride), mode, filter)
    version = rules.check(stream, layout)
    out = allocate(layout.count * layout.stride)
    library = native.available()
    if library:
        _decode_natively(library, out, stream, layout, version)
    else:
        _decode_in_numpy(out, stream, layout, version)

    if library and filter in _NATIVE_FILTERS:
        library.call(_NATIVE_FILTERS[filter], out, layout.count, layout.stride)
    elif filter != "NONE":
        filters.apply(filter, out, stride)
    return out


def _decode_natively(
    library: Library, out: Array, stream: Array, layout: Layout, version: int
) -> None:
    count, stride, mode, _ = layout
    if status := library.call(_NATIVE_MODES[mode], out, count, stride, stream, len(stream)):
        raise DecodeError(rules.ENDS_LATE if status == _BYTES_LEFT_OVER else rules.ENDS_EARLY)
    if mode == "TRIANGLES" and count and out.view(f"u{stride}").max() == 256**stride - 1:
        # The library reads an unwritten FIFO entry as all ones. Ours tells that from an index.
        _decode_in_numpy(out, stream, layout, version)


def _decode_in_numpy(out: Array, stream: Array, layout: Layout, version: int) -> None:
    from . import attributes, indices, triangles  # which an import with the library seldom needs

    count, stride, mode, _ = layout
    if mode == "ATTRIBUTES":
        attributes.decode(out.reshape(count, stride), stream, version)
    elif mode == "TRIANGLES":
        out.view(f"u{stride}")[:] = triangles.decode(stream, count // 3, version)
    else:
        out.view(f"u{stride}")[:] = indices.decode(stream, count)
