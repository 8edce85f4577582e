"""Open an E57 file with pye57's binding of libE57Format, and list its scans."""

import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...common import files, limits
from ...common.arrays import Array
from ...common.errors import UserError
from ...common.records import clean_text
from ...common.sources import SourceFile
from ...model.transform import Transform
from ..scans.libraries import require

if TYPE_CHECKING:
    from pye57.libe57 import ImageFile, Node, StructureNode

CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
CHANNELS = ("colorRed", "colorGreen", "colorBlue")

_HEADER = struct.Struct("<8s8x3Q8x")
_PAGE, _PAGE_DATA = 1024, 1020  # each page ends in a checksum
# Only these may come before the root. A DOCTYPE could have the XML parser read other files.
_PROLOGUE = re.compile(rb"(\xef\xbb\xbf)?(\s|<\?xml\s[^<>]*\?>|<!--([^-]|-[^-])*-->)*+<e57Root")
_UNBOUNDED = 1e18  # a field without stated limits has those of its type


class Scan(NamedTuple):
    number: int
    name: str
    records: int  # invalid points among them
    pose: Transform
    fields: dict[str, bool]  # those that are numbers, and whether each is an integer
    limits: dict[str, tuple[float, float]]  # of colours and intensity, where they are known

    @property
    def axes(self) -> tuple[str, ...]:
        return CARTESIAN if self.fields.keys() >= set(CARTESIAN) else SPHERICAL


def library() -> ModuleType:
    return require(
        "pye57.libe57", "E57", "Convert it to LAS or PLY, with CloudCompare for example."
    )


@contextmanager
def opened(file: SourceFile) -> Iterator["ImageFile"]:
    """Open a file for a while, in which the library's errors become messages."""
    _check_start(file)
    libe57, image = library(), None
    with file.opened():  # to notice a change
        try:
            yield (image := libe57.ImageFile(str(file.path.absolute()), "r"))
        except UserError:
            raise
        # The last three come from a node of another kind than the standard has in its place.
        except (libe57.E57Exception, ValueError, TypeError, AttributeError) as error:
            file.check_unchanged()
            raise UserError(f"it is damaged: {str(error).partition(chr(10))[0][:120]}.") from None
        finally:
            if image is not None:
                image.close()


def _check_start(file: SourceFile) -> None:
    if not (start := file[:256]).startswith(b"ASTM-E57") or len(start) < _HEADER.size:
        raise UserError(
            files.identify_wrong_download(start)
            or "this is not an E57 point cloud: it does not start with that header."
        )
    _, length, xml, _ = _HEADER.unpack_from(start)
    if length != len(file):
        raise UserError(
            f"its header promises {length:,} bytes, and the file has {len(file):,}. "
            "The download may be incomplete."
        )
    first = min(xml - xml % _PAGE, length)
    pages = (file[at : at + _PAGE_DATA] for at in range(first, first + 8 * _PAGE, _PAGE))
    if not _PROLOGUE.match(b"".join(pages)[xml % _PAGE :]):
        raise UserError("its XML section does not begin with e57Root where its header says.")


def read_scans(file: SourceFile, image: "ImageFile") -> list[Scan]:
    """List the scans that have any records."""
    listed = image.root()["data3D"] if image.root().isDefined("data3D") else ()
    scans = [_scan(number, listed[number]) for number in range(len(listed))]
    if not (scans := [scan for scan in scans if scan.records]):
        raise UserError("it has no points.")
    limits.Allowance(len(file)).check(sum(scan.records for scan in scans), "its list of scans")
    for scan in scans:
        if not scan.fields.keys() >= set(scan.axes):
            raise UserError(f"scan {scan.number} has neither Cartesian nor spherical coordinates.")
        if not 0 < scan.records <= limits.MESH_VERTICES:
            raise UserError(
                f"scan {scan.number} counts {scan.records:,} points; "
                f"the limit is {limits.MESH_VERTICES:,}."
            )
    return scans


def _scan(number: int, node: "StructureNode") -> Scan:
    libe57 = library()
    prototype = libe57.StructureNode(node["points"].prototype())
    kinds = (libe57.IntegerNode, libe57.ScaledIntegerNode, libe57.FloatNode)
    children = (prototype[at] for at in range(prototype.childCount()))
    fields = {field.elementName(): field for field in children if isinstance(field, kinds)}
    groups = dict.fromkeys(CHANNELS, "colorLimits") | {"intensity": "intensityLimits"}
    ranges = {n: _limits(node, groups[n], fields[n]) for n in groups if n in fields}
    return Scan(
        number,
        text_of(node, "name"),
        node["points"].childCount(),
        _pose(node, number),
        {name: isinstance(field, libe57.IntegerNode) for name, field in fields.items()},
        {name: found for name, found in ranges.items() if found},
    )


def _limits(scan: "StructureNode", group: str, field: "Node") -> tuple[float, float] | None:
    """Return the limits that a scan states for a field, or else those of the field's own type."""
    name = field.elementName()
    stated = _numbers(scan, group, (f"{name}Minimum", f"{name}Maximum")).tolist()
    if hasattr(field, "scaledMinimum"):
        declared = [field.scaledMinimum(), field.scaledMaximum()]
    else:
        declared = [field.minimum(), field.maximum()]
    usable = ((a, b) for a, b in (stated, declared) if -_UNBOUNDED < a < b < _UNBOUNDED)
    return next(usable, None)


def _pose(scan: "StructureNode", number: int) -> Transform:
    translation = _numbers(scan, "pose/translation", tuple("xyz"))
    rotation = _numbers(scan, "pose/rotation", tuple("wxyz"))
    if not (np.abs([*translation, *rotation]) < _UNBOUNDED).all():
        raise UserError(f"the pose of scan {number} is not finite.")
    length = np.linalg.norm(rotation)
    return Transform.of(translation, rotation / length) if length else Transform.of(translation)


def _numbers(node: "StructureNode", path: str, names: tuple[str, ...]) -> Array:
    """Return the named numbers of the structure at a path, with zero for any that is absent."""
    for step in path.split("/"):
        if not node.isDefined(step):
            return np.zeros(len(names))
        node = node[step]
    return np.array([_value(node[name]) if node.isDefined(name) else 0 for name in names])


def _value(node: "Node") -> float:
    return float(node.scaledValue() if hasattr(node, "scaledValue") else node.value())


def text_of(node: "StructureNode", name: str) -> str:
    """Return a string of a structure, or "" if it has none of that name."""
    try:
        return clean_text(str(node[name].value())).strip() if node.isDefined(name) else ""
    except UnicodeDecodeError:
        return ""
