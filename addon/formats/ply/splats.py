"""Splats in PLY: the plain layout that training writes, and PlayCanvas's compressed one."""

import functools
from collections.abc import Iterator, Sequence

import numpy as np

from ...common.arrays import Array
from ...common.errors import UserError
from ...common.sources import SourceFile
from ...model import harmonics
from ...model.passes.recentre import far_offset
from ..splats.capture import Block, Capture, from_smallest_three, is_reserved, sigmoid, stretches
from .body import Body, open_body
from .header import Element, Header
from .records import read_chunks

_POSITION, _NORMAL = ("x", "y", "z"), ("nx", "ny", "nz")
_CONSTANT = ("f_dc_0", "f_dc_1", "f_dc_2")
_SCALE = ("scale_0", "scale_1", "scale_2")
_ROTATION = ("rot_0", "rot_1", "rot_2", "rot_3")
_REQUIRED = (*_POSITION, *_CONSTANT, "opacity", *_SCALE[:2], *_ROTATION)  # at least
_PACKED = ("packed_position", "packed_scale", "packed_rotation", "packed_color")
_RANGES = (_POSITION, ("scale_x", "scale_y", "scale_z"), ("r", "g", "b"))  # that a chunk has
_CHUNK_SPLATS = 256
_FLATNESS = np.float32(np.log(1e-3))  # of a 2D Gaussian, beside its smaller axis
_SAMPLE = 1024  # splats that tell where the file lies


def holds_splats(header: Header) -> bool:
    names = _scalars(header.element("vertex"))
    is_cloud = not header.element("face").length
    return is_cloud and (set(_REQUIRED) <= set(names) or _PACKED[0] in names)


def open_splats(file: SourceFile, header: Header) -> Capture:
    """Check the header of a file that `holds_splats`."""
    vertices = header.element("vertex")
    if _PACKED[0] in vertices.names:
        return _open_compressed(file, header)
    degree = _degree(vertices)
    known = {*_REQUIRED, *_SCALE, *_NORMAL, *_rest(degree)}
    others = tuple(name for name in _scalars(vertices) if not (name in known or is_reserved(name)))
    blocks = functools.partial(_plain_blocks, file, header, degree, others)
    capture = Capture(header.encoding, vertices.length, degree, blocks, [file], others=others)
    first = next(blocks()).positions[:_SAMPLE].astype(float)
    if len(first := first[(np.abs(first) < 3e38).all(axis=1)]):
        capture.origin = far_offset(first)
    return capture


def _scalars(element: Element) -> list[str]:
    return [*dict.fromkeys(prop.name for prop in element.properties if not prop.size_type)]


def _rest(degree: int) -> list[str]:
    return [f"f_rest_{number}" for number in range(3 * harmonics.count_up_to(degree))]


def _degree(element: Element) -> int:
    found = {name for name in _scalars(element) if name.startswith("f_rest_")}
    for degree in range(harmonics.HIGHEST_DEGREE + 1):
        if found == set(_rest(degree)):
            return degree
    raise UserError(
        f"its {len(found)} f_rest properties are not whole bands of harmonics, "
        "which take 9, 24, 45 or 72, numbered from 0."
    )


def _columns(values: dict[str, Array], names: Sequence[str]) -> Array:
    return np.array([values[name] for name in names]).T


def _bands(rest: Array) -> Array:
    """Regroup rows that have all of red's coefficients, then green's, and then blue's."""
    return rest.reshape(len(rest), 3, rest.shape[1] // 3).swapaxes(1, 2)


def _plain_blocks(
    file: SourceFile, header: Header, degree: int, others: tuple[str, ...]
) -> Iterator[Block]:
    body, vertices = open_body(file, header), header.element("vertex")
    for element in header.elements[: header.elements.index(vertices)]:
        all(read_chunks(body, element))
    has_depth = _SCALE[2] in _scalars(vertices)
    for values, _ in read_chunks(body, vertices):
        opacities = sigmoid(values["opacity"].astype(np.float32))
        if not has_depth:
            values[_SCALE[2]] = _columns(values, _SCALE[:2]).min(axis=1) + _FLATNESS
        rest = _columns(values, _rest(degree)) if degree else np.empty((len(opacities), 0))
        yield Block(
            _columns(values, _POSITION),
            _columns(values, _SCALE).astype(np.float32),
            _columns(values, _ROTATION).astype(np.float32),
            _columns(values, _CONSTANT),
            opacities,
            _bands(rest),
            tuple(values[name] for name in others),
        )


def _open_compressed(file: SourceFile, header: Header) -> Capture:
    chunks, vertices, bands = map(header.element, ("chunk", "vertex", "sh"))
    degree, count = _degree(bands), vertices.length
    _require(vertices, _PACKED, "uint32")
    _require(bands, _rest(degree), "uint8")
    for axes in _RANGES if "min_r" in chunks.names else _RANGES[:2]:
        _require(chunks, [f"{end}_{axis}" for end in ("min", "max") for axis in axes], "float32")
    if chunks.length != -(-count // _CHUNK_SPLATS) or (degree and bands.length != count):
        raise UserError(
            f"its {count:,} compressed splats do not go with {chunks.length:,} chunks "
            f"and {bands.length:,} rows of harmonics."
        )
    blocks = functools.partial(_compressed_blocks, file, header, degree)
    return Capture("compressed PLY", count, degree, blocks, [file])


def _require(element: Element, names: Sequence[str], kind: str) -> None:
    types = {prop.name: None if prop.size_type else prop.type.name for prop in element.properties}
    for name in names:
        if types.get(name) != kind:
            raise UserError(f"its compressed splats need {name} in each {element.name}, as {kind}.")


def _whole(body: Body, element: Element) -> dict[str, Array]:
    """Read an element's scalar properties, each into one array."""
    scalars = (prop for prop in element.properties if not prop.size_type)
    columns, done = {prop.name: np.empty(element.length, prop.type) for prop in scalars}, 0
    for values, _ in read_chunks(body, element):
        for name, column in columns.items():
            column[done : done + len(values[name])] = values[name]
        done += len(next(iter(values.values())))
    return columns


def _compressed_blocks(file: SourceFile, header: Header, degree: int) -> Iterator[Block]:
    body, tables = open_body(file, header), dict[str, dict[str, Array]]()
    for element in header.elements:
        tables.setdefault(element.name, _whole(body, element))
    chunks = tables["chunk"]

    def within_ranges(shares: Array, axes: Sequence[str], stretch: slice) -> Array:
        if f"min_{axes[0]}" not in chunks:  # the first files had no ranges of colours
            return shares
        owners = np.arange(stretch.start, stretch.stop) // _CHUNK_SPLATS
        low, high = (
            np.column_stack([chunks[f"{end}_{axis}"][owners] for axis in axes])
            for end in ("min", "max")
        )
        with np.errstate(over="ignore", invalid="ignore"):
            values: Array = low * (1 - shares) + high * shares
        return values

    for stretch in stretches(header.element("vertex").length):
        position, scale, rotation, color = (tables["vertex"][name][stretch] for name in _PACKED)
        colors = _fields(color, (8, 8, 8, 8))
        codes = np.array([tables["sh"][name][stretch] for name in _rest(degree)], np.uint8)
        yield Block(
            within_ranges(_fields(position, (11, 10, 11)), _RANGES[0], stretch),
            within_ranges(_fields(scale, (11, 10, 11)), _RANGES[1], stretch),
            from_smallest_three(2 * _fields(rotation, (10, 10, 10)) - 1, rotation >> 30),
            (within_ranges(colors[:, :3], _RANGES[2], stretch) - 0.5) / harmonics.CONSTANT,
            colors[:, 3],
            _bands(_harmonic_values()[codes.reshape(-1, len(position)).T]),
        )


def _fields(words: Array, widths: tuple[int, ...]) -> Array:
    """Split the low bits of words into fields, the highest first, each as a share from 0 to 1."""
    shifts, masks = sum(widths) - np.cumsum(widths), (1 << np.array(widths)) - 1
    shares: Array = (words[:, None] >> shifts & masks) / masks
    return shares


def _harmonic_values() -> Array:
    """Return what each byte stands for: the middle of its step, or else an end of the range."""
    shares = np.concatenate([[0], (np.arange(1, 255) + 0.5) / 256, [1]])
    return np.array(8 * shares - 4, np.float32)
