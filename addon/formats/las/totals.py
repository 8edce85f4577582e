"""Count a LAS file's points from its header."""

from pathlib import Path

from ...common.sources import SourceFile
from ...common.totals import Totals
from .header import read_header


def count(path: Path) -> Totals:
    return Totals.of_mesh(0, read_header(SourceFile(path)).fields.point_count)
