"""Turn an E57 file into a scene with a point cloud for each scan, placed by its pose."""

import functools
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...common.arrays import Array
from ...common.errors import Report, UserError
from ...common.options import ReadOptions
from ...common.records import Json, clean_text
from ...common.scratch import Scratch
from ...common.sources import SourceFile
from ...model.passes.recentre import far_offset
from ...model.scene import Mesh, Node, Scene
from ..scans.attributes import vertex_color_slot
from .document import CHANNELS, Scan, opened, read_scans, text_of
from .points import read_chunks, read_geometry

if TYPE_CHECKING:
    from pye57.libe57 import ImageFile

_SAMPLE = 4096  # records that tell where a scan lies


def read(
    path: Path,
    options: ReadOptions = ReadOptions(),  # noqa: B008 - frozen
    report: Report | None = None,
    scratch: Scratch | None = None,
) -> Scene:
    """Read the list of scans and their first points. The rest is read when a mesh is loaded."""
    report = Report() if report is None else report
    file, colored, nodes = SourceFile(path), vertex_color_slot(), []
    with opened(file) as image:
        scans, root = read_scans(file, image), image.root()
        shifts = [_shift(image, scan) for scan in scans]
        system = text_of(root, "coordinateMetadata")
        if root.isDefined("images2D") and len(root["images2D"]):
            report.skip("its photographs")
    metadata = {"coordinate_system": system} if system else {}
    for scan, shift in zip(scans, shifts, strict=True):
        name = scan.name or clean_text(path.stem) + f" {scan.number + 1}" * (len(scans) > 1)
        if shift is None:
            report.note("Scans without a valid point", name)
            continue
        load = functools.partial(read_geometry, file, scan, shift, metadata, report)
        slots = (colored,) if scan.fields.keys() >= set(CHANNELS) else ()
        place = scan.pose.matrix()[:3] @ (*shift, 1)
        transform = scan.pose._replace(translation=tuple(place.tolist()))
        nodes.append(Node(name, transform=transform, mesh=Mesh(name, load, 0, slots, point_slot=0)))
    if not nodes:
        raise UserError("it has no valid points.")
    return Scene(nodes, files=[path], sources={path: file})


def _shift(image: "ImageFile", scan: Scan) -> Array | None:
    """Return what to move from a scan's positions into its object. None if it has no points."""
    shift = None
    with closing(read_chunks(image, scan, _SAMPLE)) as chunks:
        for places, _ in chunks:
            if len(returns := places[places.any(axis=1)]):  # zero is "no return"
                return far_offset(returns)
            shift = np.zeros(3) if len(places) else shift
    return shift


def describe(path: Path, options: ReadOptions) -> Json:
    with opened(file := SourceFile(path)) as image:
        scans = read_scans(file, image)
        return {
            "scans": len(scans),
            "coordinate_system": text_of(image.root(), "coordinateMetadata"),
            "fields": list(dict.fromkeys(name for scan in scans for name in scan.fields)),
        }
