"""Turn a LAS, LAZ or COPC file into a scene of one point cloud, with Z up as in the file."""

import functools
from pathlib import Path

import numpy as np

from ...common.arrays import Array
from ...common.errors import Report
from ...common.options import ReadOptions, thread_count
from ...common.records import Json, clean_text
from ...common.scratch import Scratch
from ...common.sources import SourceFile
from ...model.scene import Mesh, Node, Scene
from ...model.transform import Transform
from ..scans.attributes import vertex_color_slot
from .header import Header, read_header
from .points import AXES, CHANNELS, read_chunks, read_geometry
from .projection import coordinate_system

_SAMPLE = 1024  # points that tell where the file lies
_EXACT_STEPS = 2**21  # of the file's grid from the origin, up to which a float resolves it well


def read(
    path: Path,
    options: ReadOptions = ReadOptions(),  # noqa: B008 - frozen
    report: Report | None = None,
    scratch: Scratch | None = None,
) -> Scene:
    """Read and check the header and the first points. The rest is read when the mesh is loaded."""
    report = Report() if report is None else report
    file, name = SourceFile(path), clean_text(path.stem).removesuffix(".copc")
    shift = _shift(file, header := read_header(file))
    in_parallel = thread_count(options.threads) > 1
    load = functools.partial(read_geometry, file, header, shift, in_parallel, report)
    has_colors = set(CHANNELS) <= set(header.fields.point_format.dimension_names)
    mesh = Mesh(name, load, 0, (vertex_color_slot(),) if has_colors else (), point_slot=0)
    node = Node(name, transform=Transform.of(shift), mesh=mesh)
    return Scene([node], files=[path], sources={path: file})


def _shift(file: SourceFile, header: Header) -> Array:
    """Return the place in the cloud that becomes its object's origin, or zero if that is near.

    The bounds in the header would not do, since one stray point stretches them.
    """
    fields = header.fields
    chunks = read_chunks(file, header, min(_SAMPLE, fields.point_count), in_parallel=False)
    stored = np.vstack([np.column_stack([chunk[axis] for axis in AXES]) for chunk in chunks])
    places = stored * fields.scales + fields.offsets
    returns = places[(np.abs(places) > np.abs(fields.scales)).any(axis=1)]  # zero is "no return"
    middle = np.median(returns if len(returns) else places, axis=0)
    is_far = np.abs(middle / fields.scales).max() > _EXACT_STEPS
    return np.rint(middle) if is_far else np.zeros(3)


def describe(path: Path, options: ReadOptions) -> Json:
    fields, projection, _ = read_header(SourceFile(path))
    is_copc = any(record.user_id == "copc" for record in fields.vlrs)
    return {
        "encoding": "COPC" if is_copc else "LAZ" if fields.are_points_compressed else "LAS",
        "version": str(fields.version),
        "point_format": fields.point_format.id,
        "coordinate_system": coordinate_system(projection).get("coordinate_system", ""),
        "dimensions": list(map(clean_text, fields.point_format.dimension_names)),
    }
