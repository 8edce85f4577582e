"""Count what an OBJ holds. It has no header, so a large one is estimated from parts of it."""

from contextlib import suppress
from pathlib import Path

from ...common.errors import Report, UserError
from ...common.named_files import NamedFiles
from ...common.sources import SourceFile
from ...common.totals import Totals
from ...native import obj_kernels
from ..scans.images import count_texture, texture_file
from . import text
from .libraries import read_libraries
from .materials import MAPS

COUNTED_BLOCKS = 64


def count(path: Path) -> Totals:
    file = SourceFile(path)
    if len(file) <= COUNTED_BLOCKS * text.BLOCK:
        _, statements, counts, _ = text.read_outline(file)
        share = 1.0
    else:
        statements, counts, share = _sample(file)
    triangles = round(max(0, counts.corners - 2 * counts.faces) / share)
    points = 0 if counts.faces or counts.edges else round(counts.positions / share)
    total = Totals.of_mesh(triangles, points) + Totals(uncounted=int(share < 1))
    named, report = NamedFiles([path]), Report()
    with suppress(UserError):  # the import reports it
        libraries = [argument for keyword, argument, _ in statements if keyword == "mtllib"]
        entries = read_libraries(path, libraries, named, report)[0].values()
        maps = ((entry.folder, entry.map(keyword)) for entry in entries for keyword in MAPS)
        files = {texture_file(m.name, folder, named, report) for folder, m in maps if m}
        total = sum((count_texture(each, named) for each in files), total)
    return total


def _sample(file: SourceFile) -> tuple[list[text.Statement], obj_kernels.Counts, float]:
    """Count evenly spaced blocks. Return their statements, their sums and their share of all."""
    statements, counts, size = [], obj_kernels.Counts(), 0
    for number in range(COUNTED_BLOCKS):
        start, end, block = next(text.texts(file, number * len(file) // COUNTED_BLOCKS))
        counts, named, _ = obj_kernels.count(block, counts)
        statements += [text.statement_at(block, before) for before in named]
        size += end - start
    return statements, counts, size / len(file)
