"""What to show for one purpose. Making a plan changes nothing in the open file."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import bpy

if TYPE_CHECKING:
    from ....common.arrays import Array
    from ...proxy.cached import CachedMesh
    from ..uses.particles import Particles

Cuts = dict["CachedMesh", "Array"]
ImageLevels = dict[bpy.types.Image, int]  # how often each is halved, so that 0 is the original


class InstanceLevels(NamedTuple):
    """The buckets of an object's outermost instances. A collection's instance counts as one."""

    ids: "Array"  # in the order of the instances
    levels: "Array"
    particles: "Particles | None" = None  # if that is what they are


@dataclass
class Plan:
    """Whatever it leaves out stays as the open file has it."""

    cuts: Cuts = field(default_factory=dict)
    images: ImageLevels = field(default_factory=dict)
    without_substitutes: bool = False  # objects get their libraries' own meshes back
    # A mesh whose copies are sorted into buckets is in `cuts` once for each. Here are the levels of
    # all but the finest, which has the objects that are instanced. See `lod/buckets.py`.
    levels: dict["CachedMesh", int] = field(default_factory=dict)
    instancers: dict[bpy.types.Object, InstanceLevels] = field(default_factory=dict)
