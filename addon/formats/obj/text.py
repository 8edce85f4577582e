"""Stream an OBJ file through the kernels: once to outline it, and once for its numbers."""

import itertools
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, NoReturn

import numpy as np

from ...common import files, limits
from ...common.arrays import Array
from ...common.errors import UserError
from ...common.sources import SourceFile
from ...model.passes.recentre import far_offset
from ...native import obj_kernels
from ...native.obj_kernels import PADDING, Counts, Fault, Tables

BLOCK = 1 << 20  # bytes
BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_UNWRITTEN = bytes(64)  # a downloader may reserve a file's whole length first
_MOST_THREADS = 8
_LONGEST_NAME = 4096  # bytes of a statement that names something
_TAIL = 4096  # bytes at the end of a block, in which a statement usually ends
# The last line break that no backslash continues.
_LAST_BREAK = re.compile(rb".*[^\\\0- ][\0-\t\x0b- ]*\n", re.DOTALL)
_PROBLEMS = {
    Fault.NOT_A_NUMBER: "has a word that is not a number",
    Fault.TOO_FEW_NUMBERS: "has too few numbers",
    Fault.NOT_AN_INDEX: "has a word that is not an index",
    Fault.OUT_OF_RANGE: "refers to a vertex, UV or normal that the file does not have",
    Fault.MISCOUNTED: "cannot be read",
}


class Block(NamedTuple):
    start: int
    end: int
    before: Counts
    after: Counts


class Statement(NamedTuple):
    """An `o`, `usemtl`, `mtllib` or `cstype`."""

    keyword: str
    argument: str  # with any bytes that are not UTF-8 escaped, as in a path
    before: Counts


class Outline(NamedTuple):
    blocks: list[Block]
    statements: list[Statement]
    totals: Counts
    origin: Array  # is taken from the positions before they become float32


def read_outline(file: SourceFile) -> Outline:
    """Count all that a file holds, and refuse one that is empty, too large or cut short."""
    if file[:2] in (b"\xff\xfe", b"\xfe\xff"):
        raise UserError("it is UTF-16 text. Save it as UTF-8.")
    if file[-len(_UNWRITTEN) :] == _UNWRITTEN:
        raise UserError("it ends in zeros, where text should be. The download may be incomplete.")
    blocks, statements, samples, counts = [], [], [np.empty((0, 3))], Counts()
    for start, end, text in texts(file):
        after, named, sample = obj_kernels.count(text, counts)
        blocks.append(Block(start, end, counts, after))
        statements += [statement_at(text, before) for before in named]
        samples.append(sample)
        counts = after
    _check(file, counts)
    places = np.vstack(samples)
    places = places[(np.abs(places) < 3e38).all(axis=1) & places.any(axis=1)]
    return Outline(blocks, statements, counts, far_offset(places) if len(places) else np.zeros(3))


def texts(file: SourceFile, start: int = 0) -> Iterator[tuple[int, int, Array]]:
    """Yield blocks of whole statements: where each starts and ends, and its text for a kernel."""
    if not start and file[:3] == BYTE_ORDER_MARK:
        start = len(BYTE_ORDER_MARK)
    size = BLOCK
    while start < len(file):
        text = _text(file, start, end := min(start + size, len(file)))
        if end < len(file):
            tail = max(0, end - start - (_TAIL if size == BLOCK else size))
            if not (last := _LAST_BREAK.match(text[tail : end - start].tobytes())):
                size *= 2
                continue
            end = start + tail + last.end()
            text = text[: end - start + 1 + PADDING]
            text[end - start] = ord("\n")
        yield start, end, text
        start, size = end, BLOCK


def _text(file: SourceFile, start: int, end: int) -> Array:
    text = np.empty(end - start + 1 + PADDING, np.uint8)
    data = file.read_into(text[: end - start], start)
    text[end - start :] = ord("\n")
    if re.match(rb"[^\n]*?\r[^\r\n]", data[:_TAIL].tobytes()):  # as classic Mac OS ends lines
        data[(data == ord("\r")) & (text[1 : len(data) + 1] != ord("\n"))] = ord("\n")
    return text


def statement_at(text: Array, before: Counts) -> Statement:
    line = text[before.byte : before.byte + _LONGEST_NAME].tobytes().partition(b"\n")[0]
    keyword, *argument = re.sub(rb"[\0-\x1f]", b" ", line).split(None, 1) or [b""]
    return Statement(keyword.decode(), as_text(b"".join(argument).strip()), before)


def as_text(data: bytes) -> str:
    """Decode text that may name files, which need not be UTF-8."""
    return data.decode(errors="surrogateescape")


def _check(file: SourceFile, totals: Counts) -> None:
    if not totals.positions:
        raise UserError(
            files.identify_wrong_download(file[:256])
            or "it has no vertices, or is not a Wavefront OBJ file."
        )
    triangles = totals.corners - 2 * totals.faces
    rows = max(totals.positions, totals.uvs, totals.normals)
    if rows > limits.MESH_VERTICES or max(triangles, totals.faces) > limits.MESH_TRIANGLES:
        raise UserError(
            f"it has {triangles:,} triangles and {rows:,} vertices; the limits are "
            f"{limits.MESH_TRIANGLES:,} and {limits.MESH_VERTICES:,}."
        )
    if totals.uvs and not (totals.faces or totals.edges):
        raise UserError("it has UVs, and ends before any face. The download may be incomplete.")
    last = re.split(rb"[\r\n]", file[-_TAIL:])[-1].partition(b"#")[0].split()
    if last[:1] == [b"f"] and (len(last) < 4 or last[-1].count(b"/") < last[1].count(b"/")):
        raise UserError("it ends in the middle of a face. The download may be incomplete.")


def read_tables(file: SourceFile, outline: Outline, threads: int) -> Tables:
    """Parse all the numbers of a file, or name the first line that is at fault."""
    tables = Tables.empty(outline.totals)

    def parse(block: Block) -> None:
        text = _text(file, block.start, block.end)
        counts = block.before, block.after, outline.totals
        fault, at = obj_kernels.parse(text, *counts, outline.origin, tables)
        if fault:
            _fail(file, outline, block, at, fault)

    with ThreadPoolExecutor(min(threads, _MOST_THREADS)) as pool:
        list(pool.map(parse, outline.blocks))
    return tables


def _fail(file: SourceFile, outline: Outline, block: Block, at: int, fault: Fault) -> NoReturn:
    text = _text(file, block.start, block.end)
    earlier = (each for each in outline.blocks if each.start < block.start)
    above = (_text(file, each.start, each.end)[: -1 - PADDING] for each in earlier)
    number = 1 + sum(
        int(np.count_nonzero(part == ord("\n"))) for part in itertools.chain(above, [text[:at]])
    )
    line = text[at : at + 80].tobytes().partition(b"\n")[0].decode(errors="replace").strip()
    is_last = ord("\n") not in text[at : -1 - PADDING] and block.end == len(file)
    advice = " The download may be incomplete." if is_last else ""
    raise UserError(f"line {number:,} {_PROBLEMS[fault]}: {line!r}.{advice}")
