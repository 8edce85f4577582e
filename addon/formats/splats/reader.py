"""From an SPZ or a SOG file to a scene of one object."""

from pathlib import Path

from ...common import files
from ...common.errors import Report, UserError
from ...common.named_files import NamedFiles
from ...common.options import ReadOptions
from ...common.records import Json
from ...common.scratch import Scratch
from ...common.sources import SourceFile
from ...model.scene import Scene
from . import sog, spz
from .capture import Capture


def read(
    path: Path,
    options: ReadOptions = ReadOptions(),  # noqa: B008 - frozen
    report: Report | None = None,
    scratch: Scratch | None = None,
) -> Scene:
    """Read the header. The splats are decoded when the mesh is loaded."""
    name = path.absolute().parent.name if path.name.lower() == sog.META else path.stem
    return open_capture(path, options).scene(name, Report() if report is None else report)


def describe(path: Path, options: ReadOptions) -> Json:
    return open_capture(path, options).description()


def open_capture(path: Path, options: ReadOptions) -> Capture:
    """Tell the two formats apart by their first bytes: an archive and JSON are SOG."""
    file = SourceFile(path)
    if file[:256].lstrip(b"\xef\xbb\xbf \t\r\n").startswith((sog.ZIP_MAGIC, b"{")):
        return sog.open_sog(file, NamedFiles([path], options.allowed_folders))
    if file[:4].startswith((spz.MAGIC, spz.GZIP_MAGIC)):
        return spz.open_spz(file)
    raise UserError(files.identify_wrong_download(file[:256]) or "this is neither SPZ nor SOG.")
