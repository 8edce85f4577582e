"""The bytes of buffer views, plain or produced by an extension. No codec is named here."""

from collections.abc import Callable, Iterable, Sequence
from contextvars import copy_context
from typing import NamedTuple, Protocol

from ....common.arrays import Array
from ....common.options import thread_count
from ....common.records import Record
from ....common.scratch import Scratch, ScratchFile, errors_drop_arrays
from .buffers import Allocator, Buffers, Span, in_memory

_WORTH_A_THREAD = 1 << 20
_MAX_HELD = 128 << 20
_WORTH_SPILLING = 64 << 20


class Encoded(NamedTuple):
    size: int  # of the result
    decode: Callable[[Allocator, Allocator], Array]  # given memory for its input and its result


class ViewExtension(Protocol):
    @property
    def name(self) -> str: ...

    def claim(self, extension: Record, buffers: Buffers) -> Encoded:
        """Validate the extension's object on a view, without decoding anything."""


class Views:
    """Views are validated at once, and decoded on demand.

    Packers put all meshes in the same few views. Of a plain one only the part that is asked for is
    read, and with `scratch` the large encoded ones decode into files, so that memory follows the
    mesh being read and not the file.
    """

    def __init__(
        self,
        root: Record,
        buffers: Buffers,
        extensions: Sequence[ViewExtension],
        scratch: Scratch | None = None,
        threads: int = 0,
    ) -> None:
        self.records = root.children("bufferViews", "bufferView")
        self.strides = [record.integer("byteStride", 0) for record in self.records]
        self._buffers, self._scratch, self._threads = buffers, scratch, thread_count(threads)
        self._plain: dict[int, Span] = {}
        self._encoded: dict[int, Encoded] = {}
        self._spilled: dict[int, ScratchFile] = {}
        self._held: dict[int, Array] = {}  # whole views, decoded
        self._parts: dict[tuple[int, int, int], Array] = {}  # of plain and spilled views
        self._held_bytes = 0
        self.sizes = [self._validate(index, extensions) for index in range(len(self.records))]

    def _validate(self, index: int, extensions: Sequence[ViewExtension]) -> int:
        view = self.records[index]
        claims = [(e, record) for e in extensions if (record := view.extension(e.name))]
        if not claims:
            span = self._plain[index] = self._buffers.span(view)
            return span.size
        if len(claims) > 1:
            view.fail(f"it has both {' and '.join(e.name for e, _ in claims)}, and may have one.")
        extension, record = claims[0]
        encoded = self._encoded[index] = extension.claim(record, self._buffers)
        # A longer view is against the rules too, but Blender's own exporter writes them.
        if (length := view.integer("byteLength")) < encoded.size:
            record.fail(f"it decodes to {encoded.size:,} bytes, and byteLength is {length:,}.")
        return encoded.size

    def is_encoded(self, index: int) -> bool:
        return index in self._encoded

    def __getitem__(self, index: int) -> Array:
        return self.read(index, 0, self.sizes[index])

    def read(self, index: int, start: int, end: int) -> Array:
        """Part of a view. What has to come from a file is not kept."""
        if index in self._plain:
            return self._buffers.read(self._plain[index].part(start, end))
        if not self._is_decoded(index):
            self._hold(index, self._decode(index))
        if index in self._spilled:
            return self._spilled[index].read(start, end)
        return self._held[index][start:end]

    def shared(self, index: int, start: int, end: int) -> Array:
        """The same, kept for other users: those of one accessor, or of interleaved ones."""
        if index in self._held:
            return self._held[index][start:end]
        stride = self.strides[index] or 1
        first, last = start - start % stride, min(end + -end % stride, self.sizes[index])
        if (part := self._parts.get((index, first, last))) is None:
            part = self.read(index, first, last)
            if index not in self._held:
                self._parts[index, first, last] = part
                self._held_bytes += len(part)
        return part[start - first : end - first]

    def prepare(self, indices: Iterable[int]) -> None:
        """Get ready to read these views: drop others if much is held, and decode in parallel."""
        wanted = set(indices)
        if self._held_bytes - sum(self.sizes[i] for i in wanted & self._held.keys()) > _MAX_HELD:
            self._held = {i: self._held[i] for i in wanted if i in self._held}
            self._held_bytes = sum(map(len, self._held.values()))
            self._parts.clear()
        large = [
            index
            for index in sorted(wanted, key=self.sizes.__getitem__, reverse=True)
            if self.sizes[index] >= _WORTH_A_THREAD and index in self._encoded
            if not self._is_decoded(index)
        ]
        if len(large) > 1 and self._threads > 1:
            from concurrent.futures import ThreadPoolExecutor  # a tenth of a small import's time

            with ThreadPoolExecutor(self._threads) as pool:
                # The context has a build's memory limit.
                futures = [pool.submit(copy_context().run, self._decode, n) for n in large]
                for index, future in zip(large, futures, strict=True):
                    self._hold(index, future.result())

    def _is_decoded(self, index: int) -> bool:
        return index in self._held or index in self._spilled

    def _decode(self, index: int) -> Array | ScratchFile:
        if not self._scratch or self.sizes[index] < _WORTH_SPILLING:
            return self._encoded[index].decode(in_memory, in_memory)
        stream, result = self._scratch.new_file(), self._scratch.new_file()
        with errors_drop_arrays():
            self._encoded[index].decode(stream.allocate, result.allocate)
        stream.close()
        return result

    def _hold(self, index: int, data: Array | ScratchFile) -> None:
        if isinstance(data, ScratchFile):
            self._spilled[index] = data
        else:
            self._held[index] = data
            self._held_bytes += len(data)
