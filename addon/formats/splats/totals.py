"""What an SPZ or a SOG file holds, from its header."""

from pathlib import Path

from ...common.options import ReadOptions
from ...common.totals import Totals
from .reader import open_capture


def count(path: Path) -> Totals:
    return open_capture(path, ReadOptions()).totals()
