"""Count an E57 file's points from its list of scans. That includes the invalid ones."""

from pathlib import Path

from ...common.sources import SourceFile
from ...common.totals import Totals
from .document import opened, read_scans


def count(path: Path) -> Totals:
    with opened(file := SourceFile(path)) as image:
        return Totals.of_mesh(0, sum(scan.records for scan in read_scans(file, image)))
