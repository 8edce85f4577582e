"""What the splat formats share: a header's facts, blocks of decoded values, and the scene."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...common import limits
from ...common.arrays import Array, all_finite
from ...common.errors import Report, UserError, counted
from ...common.records import Json, clean_text
from ...common.sources import SourceFile
from ...common.totals import Totals
from ...model import splats
from ...model.color import byte_colors
from ...model.geometry import POSITION, RADIANCE, SPLAT_SCALE, Attribute, Geometry
from ...model.scene import Mesh, Node, Scene
from ...model.transform import Transform, unit_quaternions
from ..scans.attributes import COLOR, vertex_color_slot

BLOCK = 1 << 14  # splats that are decoded at a time

_KINDS = {POSITION: "FLOAT_VECTOR"} | splats.KIND_OF
# For each place of a quaternion's largest component: where that and the three others go.
_PLACES = np.array([[3, 0, 1, 2], [0, 3, 1, 2], [0, 1, 3, 2], [0, 1, 2, 3]])


class Block(NamedTuple):
    """Consecutive splats, in the file's axes."""

    positions: Array
    log_scales: Array
    rotations: Array  # (w, x, y, z), of any length
    constants: Array  # the harmonic of degree 0, for red, green and blue
    opacities: Array  # from 0 to 1
    harmonics: Array  # (splats, coefficients, 3)
    others: tuple[Array, ...] = ()  # a column for each of `Capture.others`
    axes: Array | None = None  # a 3x3 matrix to Blender's axes, if the file states its own


@dataclass
class Capture:
    """A file of splats whose header has been read and checked."""

    encoding: str
    count: int
    degree: int  # of its harmonics
    blocks: Callable[[], Iterator[Block]]
    files: list[SourceFile]  # the first is the one that was opened
    origin: Array = field(default_factory=lambda: np.zeros(3))  # moved into the object
    others: tuple[str, ...] = ()  # the names of further values that each splat has
    references: list[Path] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not self.count:
            raise UserError("the file has no splats.")
        limits.check_splats(self.count, sum(map(len, self.files)))

    def scene(self, name: str, report: Report) -> Scene:
        """Make a scene of one object, whose splats are decoded when its mesh is loaded."""
        name, load = clean_text(name), functools.partial(self._geometry, report)
        mesh = Mesh(name, load, 0, (vertex_color_slot(),), point_slot=0, is_splats=True)
        node = Node(name, transform=Transform(tuple(self.origin.tolist())), mesh=mesh)
        sources = {file.path: file for file in self.files}
        return Scene([node], files=list(sources), sources=sources, references=self.references)

    def description(self) -> Json:
        return {"encoding": self.encoding, "splats": self.count, "harmonics_degree": self.degree}

    def totals(self) -> Totals:
        return Totals.of_mesh(0, self.count) + Totals(
            splat_bytes=splats.byte_count(self.count, self.degree)
        )

    def _geometry(self, report: Report) -> Geometry:
        whole: dict[str, Attribute] = {}
        kept = 0
        for block in self.blocks():
            attributes = self._attributes(block)
            whole = whole or {
                name: replace(a, stored=np.empty((self.count, a.stored.shape[1]), a.stored.dtype))
                for name, a in attributes.items()
            }
            end = kept + len(attributes[POSITION].stored)
            for name, attribute in attributes.items():
                # A column at a time, since numpy is slow to copy rows of three.
                for target, column in zip(whole[name].stored.T, attribute.stored.T, strict=True):
                    target[kept:end] = column
            kept = end
        if not kept:
            raise UserError("every one of its splats has a value that is not finite.")
        if lost := self.count - kept:
            report.warn(f"Left out {counted(lost, 'splat')} with values that are not finite.")
        whole = {name: replace(a, stored=a.stored[:kept]) for name, a in whole.items()}
        return Geometry(whole, np.empty(0, np.int32))

    def _attributes(self, block: Block) -> dict[str, Attribute]:
        """Convert a block's sound splats to Blender's attributes."""
        with np.errstate(over="ignore", invalid="ignore"):
            values = {
                POSITION: block.positions - self.origin if self.origin.any() else block.positions,
                SPLAT_SCALE: np.exp(block.log_scales),
                splats.ROTATION: unit_quaternions(block.rotations),
                RADIANCE: np.column_stack([block.constants, block.opacities]),
            }
            values = {name: rows.astype(np.float32, copy=False) for name, rows in values.items()}
            bands = block.harmonics.astype(np.float32, copy=False)
            others = [np.nan_to_num(column.astype(np.float32))[:, None] for column in block.others]
        checked = (*values.values(), block.rotations, bands)
        values |= zip(splats.HARMONICS, bands.swapaxes(0, 1), strict=False)
        attributes = {
            name: Attribute(_KINDS.get(name, "FLOAT_VECTOR"), "POINT", rows)
            for name, rows in values.items()
        }
        for name, column in zip(self.others, others, strict=True):
            attributes[name] = Attribute("FLOAT", "POINT", column)
        if not all(map(all_finite, checked)):
            finite = (np.isfinite(rows).reshape(len(rows), -1) for rows in checked if rows.size)
            sound = np.logical_and.reduce([rows.all(axis=1) for rows in finite])
            attributes = {n: replace(a, stored=a.stored[sound]) for n, a in attributes.items()}
        if block.axes is not None:
            attributes |= splats.transformed(attributes, block.axes)
            attributes[POSITION] = attributes[POSITION].transformed(block.axes)
        colors = splats.diffuse_colors(attributes[RADIANCE].stored) * np.float32(255)
        return attributes | {COLOR: byte_colors(colors.round().astype(np.uint8), "POINT")}


def is_reserved(name: str) -> bool:
    """Tell whether an attribute's name is taken by those that every splat has."""
    return name in (POSITION, COLOR) or splats.is_attribute(name) or name.startswith(".")


def stretches(count: int) -> Iterator[slice]:
    """Divide a number of splats into blocks."""
    return (slice(start, min(start + BLOCK, count)) for start in range(0, count, BLOCK))


def from_smallest_three(three: Array, largest: Array) -> Array:
    """Rebuild unit quaternions from the place of their largest component, and the others.

    Those run from -1 to 1, which stands for the most that they can be: the root of a half.
    """
    three = three * np.float32(0.5**0.5)
    rest = np.sqrt((1 - np.einsum("ij,ij->i", three, three)).clip(0))
    return np.take_along_axis(np.column_stack([three, rest]), _PLACES[largest], axis=1)


def sigmoid(logits: Array) -> Array:
    """Turn logits into opacities. Infinity is valid, and means opaque."""
    with np.errstate(over="ignore"):
        opacities: Array = 1 / (1 + np.exp(-logits))
    return opacities
