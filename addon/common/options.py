"""Everything that a user can choose, as frozen values. This module imports nothing heavy."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from .errors import UserError

DEFAULT_LZ4_LEVEL = 9
MAX_INSTANCE_OBJECTS = 1_000  # Automatic makes Geometry Nodes instances above this
DEFAULT_TEXTURE_BUDGET = 1024  # megabytes once decoded: sixteen 4K images
COARSEST = -1  # as a triangle budget: the least there is, with no warning

Normals = Literal["AUTOMATIC", "EDITABLE", "FAST", "IGNORE"]
Instancing = Literal["AUTOMATIC", "OBJECTS", "GEOMETRY_NODES"]
Animation = Literal["CLIPS", "SCENE", "NONE"]
MovingGeometry = Literal["BAKE", "BAKE_OR_FREEZE", "FREEZE"]
TextureFormat = Literal["KEEP", "WEBP", "JPEG"]
UpAxis = Literal["AUTOMATIC", "X", "Y", "Z", "NEGATIVE_X", "NEGATIVE_Y", "NEGATIVE_Z"]
Lighting = Literal["SPEC", "COMPAT", "RAW"]  # as Blender's own importer calls them


def check_lz4_level(level: int) -> None:
    if level == 2:
        raise UserError(
            "LZ4 level 2 means different algorithms in different liblz4 releases. "
            "Use 1, or 3 to 12."
        )
    if level not in range(1, 13):
        raise UserError(f"LZ4 level {level} does not exist. Use 1, or 3 to 12.")


@dataclass(frozen=True)
class ReadOptions:
    """How a file becomes a model."""

    unpack: bool = True
    weld: bool = False
    lenient: bool = False
    threads: int = field(default=0, compare=False)  # that decode; 0 is one for each processor
    # Where a model may read files from, besides the places that `NamedFiles` always allows.
    allowed_folders: tuple[Path, ...] = field(default=(), compare=False)
    tangents: bool = field(default=False, compare=False)  # Blender computes its own
    up_axis: UpAxis = "AUTOMATIC"  # of a file that does not say; by default its format's usual one


@dataclass(frozen=True)
class BuildOptions:
    """How a model becomes Blender data."""

    normals: Normals = "AUTOMATIC"
    instancing: Instancing = "AUTOMATIC"
    recentre: bool = True  # bring a far scene to the origin
    pack_images: bool = True
    lighting: Lighting = "SPEC"
    bone_shapes: bool = False
    collection: str = ""  # the name of a new one for the import; empty is the active one


@dataclass(frozen=True)
class CacheOptions:
    """How a model becomes a cache."""

    lz4_level: int = DEFAULT_LZ4_LEVEL
    threads: int = 0  # 0 is one for each processor
    quantize_bits: int = 0  # of positions; 0 keeps floats exact
    max_triangles: int = 0  # larger meshes are left out; 0 is no limit
    scheduler: str = ""  # the address of a Dask cluster that encodes the meshes
    memory: int = 0  # megabytes that the build may use; 0 is half of the machine's
    overwrite: bool = False  # even a file that cannot be built again

    def __post_init__(self) -> None:
        check_lz4_level(self.lz4_level)
        if self.threads < 0 or self.max_triangles < 0:
            raise UserError("The number of threads and the triangle limit cannot be negative.")
        if self.memory < 0:
            raise UserError("The memory limit cannot be negative.")
        if self.quantize_bits and not 8 <= self.quantize_bits <= 16:
            raise UserError(f"Positions quantize to 8 to 16 bits, not {self.quantize_bits}.")


@dataclass(frozen=True)
class ExportOptions:
    """What part of a Blender scene becomes a model."""

    selected_only: bool = False
    visible_only: bool = False
    collection: str = ""
    apply_modifiers: bool = True
    custom_properties: bool = False  # the user's own; the extras of an import always go out
    animation: Animation = "CLIPS"
    moving_geometry: MovingGeometry = "BAKE"


PACK_BITS = {
    "position_bits": range(4, 17),
    "normal_bits": range(4, 17),
    "uv_bits": range(4, 17),
    "color_bits": range(4, 17),
    "rotation_bits": range(4, 17),
    "translation_bits": range(4, 24),
}
# For these, 0 bits are automatic: this many, and more wherever the error would show.
USUAL_BITS = {"position_bits": 14, "rotation_bits": 12, "translation_bits": 16}


@dataclass(frozen=True)
class PackOptions:
    """How a model becomes a packed file."""

    khr: bool = False  # KHR_meshopt_compression, and not EXT
    lossless: bool = False
    keep_precision: bool = True  # what was packed keeps its own, whatever the bits
    position_bits: int = 0
    normal_bits: int = 8
    uv_bits: int = 12
    color_bits: int = 8
    rotation_bits: int = 0  # of keys and instances
    translation_bits: int = 0  # of keys and instances, and of their scales
    unused_uvs: bool = True
    triangle_budget: int = 0  # 0 is full detail
    copyright: str = ""  # empty keeps the source's
    texture_size: int = 0  # the longest side that an image may have; 0 is any
    texture_format: TextureFormat = "KEEP"

    def __post_init__(self) -> None:
        for name, allowed in PACK_BITS.items():
            if (bits := getattr(self, name)) not in allowed and (bits or name not in USUAL_BITS):
                subject = name.replace("_", " ").capitalize().replace("Uv", "UV")
                raise UserError(f"{subject} must be {allowed[0]} to {allowed[-1]}, not {bits}.")


def thread_count(requested: int = 0) -> int:
    if requested:
        return requested
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
