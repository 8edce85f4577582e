"""What to show for one purpose. Making a plan changes nothing in the open file."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import bpy

if TYPE_CHECKING:
    from ....common.arrays import Array
    from ...proxy.cached import CachedMesh

Cuts = dict["CachedMesh", "Array"]
ImageLevels = dict[bpy.types.Image, int]  # how often each is halved, so that 0 is the original


@dataclass
class Plan:
    """Whatever it leaves out stays as the open file has it."""

    cuts: Cuts = field(default_factory=dict)
    images: ImageLevels = field(default_factory=dict)
    without_substitutes: bool = False  # objects get their libraries' own meshes back
