"""Model formats: `registry.py` lists those that are read, and this those that are written."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, cast

from ..common.errors import Report, UserError
from ..common.jobs import Job
from ..common.options import PackOptions

if TYPE_CHECKING:
    from ..model.scene import Scene

WRITERS = {".glb": "gltf.writer", ".gltf": "gltf.writer"}


class Written(NamedTuple):
    triangles: int  # of each mesh once
    size: int  # of all its files


class Writer(Protocol):
    def write(
        self, scene: "Scene", path: Path, options: PackOptions, report: Report
    ) -> Job[Written]:
        """Replace the file whole or not at all. The scene is of no more use afterwards."""


def writer_for(path: Path) -> Writer:
    if not (name := WRITERS.get(path.suffix.lower())):
        raise UserError(f"choose a name that ends in {' or '.join(WRITERS)}.")
    return cast(Writer, importlib.import_module(f".{name}", __name__))


def omit(feature: str, report: Report) -> None:
    """All that a written file lacks goes into one warning."""
    report.note("Not exported", feature)
