"""Find an element's records in the body, and turn them into columns."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...common.arrays import Array, start_offsets
from ...common.errors import UserError
from .body import Body
from .header import Element, Property


class Chunk(NamedTuple):
    """Some records, by property."""

    values: dict[str, Array]  # a list's items lie end to end
    sizes: dict[str, Array]  # of the lists


def read_chunks(body: Body, element: Element) -> Iterator[Chunk]:
    done = 0
    while done < element.length and element.properties:
        left = element.length - done
        if found := _alike(body, element, left) or _mixed(body, element, left):
            chunk, count, end = found
            body.drop(end)
            done += count
            yield chunk
        elif not body.extend():
            raise UserError(
                f"the file ends at {element.name} {done:,} of {element.length:,}. "
                "The download may be incomplete."
            )


def _alike(body: Body, element: Element, most: int) -> tuple[Chunk, int, int] | None:
    """The records at hand, their number and their end, if all are laid out like the first."""
    fields, stride = _fields(body, element, np.zeros(1, np.int64))
    step = int(body.with_surplus(stride)[0])
    if not (count := min(most, len(body) // step)):
        return None
    starts, sizes = np.arange(0, count * step, step), {}
    if (body.with_surplus(starts + stride) != starts + step).any():
        return None
    for prop, at, size in fields:
        if prop.size_type:
            sizes[prop.name] = body.values(prop.size_type)[at[0] - body.width(prop.size_type) :]
            sizes[prop.name] = sizes[prop.name][::step][:count]
            if (sizes[prop.name] != size[0]).any():
                return None
    body.check_records(starts, starts + stride, element.name)
    chunk = Chunk({}, {})
    for prop, at, size in fields:
        values, width = body.values(prop.type)[at[0] :], body.width(prop.type)
        if prop.size_type:
            span = max(0, (int(size[0]) - 1) * width + 1)
            values = sliding_window_view(values, span)[:, ::width]
        chunk.values[prop.name] = body.typed(values[::step][:count], prop.type, prop.name).ravel()
        if prop.size_type:
            chunk.sizes[prop.name] = body.typed(sizes[prop.name], prop.size_type, "a list's length")
    return chunk, count, count * step


def _mixed(body: Body, element: Element, most: int) -> tuple[Chunk, int, int] | None:
    """The same for records of any sizes, where each one's place depends on all before it.

    The end of a record is computed for every cell as though one began there. Pointer doubling then
    follows the chain from the first, in a number of steps that grows with its logarithm.
    """
    beyond = len(body) + 1
    if _fields(body, element, np.zeros(1, np.int64))[1][0] >= beyond:
        return None
    jump = body.with_surplus(_fields(body, element, np.arange(beyond + 1))[1]).clip(max=beyond)
    chain = np.zeros(1, np.int64)
    while chain[-1] < beyond and len(chain) <= most:
        chain, jump = np.concatenate([chain, jump.take(chain)]), jump.take(jump)
    chain = chain[chain < beyond][: most + 1]
    starts, end = chain[:-1], int(chain[-1])
    fields, ends = _fields(body, element, starts)
    body.check_records(starts, ends, element.name)
    chunk = Chunk({}, {})
    for prop, at, size in fields:
        if prop.size_type:
            given = body.values(prop.size_type)[at - body.width(prop.size_type)]
            if (given != size).any():
                raise UserError(f"a list of {prop.name} has the length {given[given != size][0]}.")
            chunk.sizes[prop.name] = body.typed(given, prop.size_type, "a list's length")
            width = body.width(prop.type)
            at = np.repeat(at - width * start_offsets(size), size) + width * np.arange(size.sum())
        chunk.values[prop.name] = body.typed(body.values(prop.type)[at], prop.type, prop.name)
    return chunk, len(starts), end


def _fields(
    body: Body, element: Element, starts: Array
) -> tuple[list[tuple[Property, Array, Array]], Array]:
    """For records that begin at `starts`: each property's first cell and length, and their ends."""
    fields, at, one = [], starts, np.ones(1, np.int64)
    for prop in element.properties:
        size = one
        if prop.size_type:
            size = _lengths(body.values(prop.size_type), at)
            at = at + body.width(prop.size_type)
        fields.append((prop, at, size))
        at = at + size * body.width(prop.type)
    return fields, at


def _lengths(values: Array, cells: Array) -> Array:
    """A guess may be anything, so these are made harmless: whole, and from 0 to 2^40."""
    if not len(values):
        return np.zeros_like(cells)
    given = np.nan_to_num(values[cells.clip(max=len(values) - 1)].astype(float), copy=False)
    lengths: Array = given.clip(0, 2**40).astype(np.int64)
    return lengths
