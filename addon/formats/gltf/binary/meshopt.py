"""The two meshopt extensions. They differ only in what they allow."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from .... import codec
from ....codec import rules
from ....common.arrays import Array
from ....common.errors import Report
from ....common.records import REQUIRED, Record
from .buffers import Allocator, Buffers, Span
from .views import Encoded

KHR = "KHR_meshopt_compression"
EXT = "EXT_meshopt_compression"
_LONGEST_TAIL = 64  # that the rules look at: a channel mode for every 4 of 256 bytes


class Meshopt(NamedTuple):
    """One of the two extensions, with what its specification allows."""

    name: str
    newest_attribute_version: int
    lacks_filters: tuple[str, ...]
    lenient: bool
    report: Report

    def claim(self, extension: Record, buffers: Buffers) -> Encoded:
        layout = rules.Layout(
            extension.integer("count"),
            extension.integer("byteStride"),
            extension.text("mode", REQUIRED),
            extension.text("filter", "NONE"),
        )
        stream = buffers.span(extension)
        with _errors_name_view(extension):
            version = rules.check(_both_ends(stream, buffers), layout)
        if layout.mode == "ATTRIBUTES" and version > self.newest_attribute_version:
            self._refuse_unless_lenient(extension, f"a version {version} attribute stream")
        if layout.filter in self.lacks_filters:
            self._refuse_unless_lenient(extension, f"the {layout.filter} filter")

        def decode(for_stream: Allocator, for_result: Allocator) -> Array:
            with _errors_name_view(extension):
                return codec.decode(buffers.read(stream, for_stream), *layout, allocate=for_result)

        return Encoded(layout.count * layout.stride, decode)

    def _refuse_unless_lenient(self, extension: Record, feature: str) -> None:
        rule = f"{feature} is allowed only under {KHR}"
        if not self.lenient:
            extension.fail(f"{rule}. Turn on Lenient (--lenient) to read it anyway.")
        self.report.warn(f"Read leniently: the file uses {self.name}, but {rule}.")


def extensions(lenient: bool, report: Report) -> list[Meshopt]:
    return [Meshopt(KHR, 1, (), lenient, report), Meshopt(EXT, 0, ("COLOR",), lenient, report)]


def _both_ends(stream: Span, buffers: Buffers) -> Array:
    """The stream's header and tail, which are all that is checked. The rest is never touched."""
    data, tail = np.empty(stream.size, np.uint8), max(0, stream.size - _LONGEST_TAIL)
    data[:1] = buffers.read_end(stream, 0, min(1, stream.size))
    data[tail:] = buffers.read_end(stream, tail, stream.size)
    return data


@contextmanager
def _errors_name_view(extension: Record) -> Iterator[None]:
    try:
        yield
    except codec.DecodeError as error:
        raise codec.DecodeError(f"{extension.where}: {error}") from None
