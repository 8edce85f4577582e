"""A coarse copy of a scene, for rays to be traced against."""

import functools
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ..common.arrays import Array, start_offsets
from ..native import beam_kernels
from .bounds import largest_scales

_FAR = 1e15  # beyond which a float32's square overflows
_THINNEST = 1e-4  # a flattened copy is given this share of its size, so that it has an inverse


class Material(NamedTuple):
    """What a surface does to a ray. The default is a matt one."""

    hides_front: bool = True  # whether nothing shows through that side
    hides_back: bool = True
    is_lit: bool = True  # whether shadows show on it
    is_bumpy: bool = False  # whether the mesh's normals leave the directions unknown
    reflection_dimming: float = np.inf  # how much less its mirror image matters than a direct view
    ior: float = 0  # 0 if it does not refract
    blur: float = 0  # the angle by which roughness spreads what it reflects and refracts

    def shows_images(self) -> bool:
        return self.reflection_dimming < np.inf or self.ior > 0

    def see_through(self) -> Self:
        return self._replace(hides_front=False, hides_back=False)

    def mixed_with(self, other: "Material") -> "Material":
        """Return a material that does whatever either of the two does."""
        is_ambiguous = len({self.ior, other.ior, 0}) > 2
        return Material(
            self.hides_front and other.hides_front,
            self.hides_back and other.hides_back,
            self.is_lit or other.is_lit,
            self.is_bumpy or other.is_bumpy or is_ambiguous,
            min(self.reflection_dimming, other.reflection_dimming),
            max(self.ior, other.ior),
            min((each.blur for each in (self, other) if each.shows_images()), default=0),
        )


UNKNOWN = Material(is_bumpy=True, reflection_dimming=1, ior=1.5).see_through()


class Shape(NamedTuple):
    """A mesh. With no triangles it is a *haze*: something in this box, which hides nothing."""

    box: Array  # (2, 3)
    corners: Array = np.empty((0, 3, 3), np.float32)  # of each triangle
    slots: Array | int = 0  # each triangle's material
    normals: Array | None = None  # at the corners, unless it is shaded flat
    error: float = 0  # how far it may be from the surface that is rendered

    @classmethod
    def of_triangles(
        cls, corners: Array, slots: Array | int, normals: Array | None, error: float = 0
    ) -> Self:
        corners = np.nan_to_num(corners, copy=False).clip(-_FAR, _FAR)
        points = np.ascontiguousarray(corners.reshape(-1, 3).T)
        return cls(
            np.array([points.min(axis=1), points.max(axis=1)]), corners, slots, normals, error
        )


class Obstacles:
    def __init__(self) -> None:
        self._shapes: list[Shape] = []
        self._materials: list[Material] = []
        self._matrices: list[Array] = []
        self._numbers: list[tuple[int, int, int]] = []  # its shape, first material and how many

    def add(self, shape: Shape, copies: Sequence[tuple[Array, Sequence[Material]]]) -> None:
        """Add a shape's copies: each time (n, 4, 4) matrices, and the materials that those have."""
        for matrices, materials in copies:
            if not len(shape.corners):
                materials = [functools.reduce(Material.mixed_with, materials)]
            self._matrices.append(matrices)
            self._numbers.append((len(self._shapes), len(self._materials), len(materials)))
            self._materials += materials
        self._shapes.append(shape)

    def tables(self, origin: Array, lights: Array) -> beam_kernels.Tables | None:
        """Return the kernel's records with `origin` as the world's, or None if nothing is there."""
        if not (self._matrices and len(copies := self._copy_table(origin))):
            return None
        counts = np.array([len(shape.corners) for shape in self._shapes])
        smooth = [shape.normals for shape in self._shapes if shape.normals is not None]
        normal_counts = 3 * counts * [shape.normals is not None for shape in self._shapes]
        shapes = np.zeros(len(counts), beam_kernels.SHAPE)
        boxes = np.nan_to_num([shape.box for shape in self._shapes]).clip(-_FAR, _FAR)
        shapes["low"], shapes["high"] = boxes.transpose(1, 0, 2)
        shapes["first_triangle"], shapes["triangle_count"] = start_offsets(counts), counts
        shapes["first_normal"] = np.where(normal_counts, start_offsets(normal_counts), -1)
        triangles = np.empty(counts.sum(), beam_kernels.TRIANGLE)
        for shape, rows in zip(
            self._shapes, np.split(triangles, counts.cumsum()[:-1]), strict=True
        ):
            rows["corners"], rows["slot"] = shape.corners, shape.slots
        normals = np.concatenate([np.empty((0, 3, 3)), *smooth], dtype=np.float32).reshape(-1, 3)
        materials = np.array(self._materials, beam_kernels.MATERIAL)
        return beam_kernels.Tables(copies, shapes, triangles, normals, materials, lights)

    def _copy_table(self, origin: Array) -> Array:
        """Return the records of the copies that have a size and a place."""
        matrices = np.concatenate(self._matrices)
        numbers = np.repeat(self._numbers, [len(each) for each in self._matrices], axis=0)
        sizes = np.abs(matrices[:, :3, :3]).max(axis=(1, 2))
        is_drawn = (sizes > 1 / _FAR) & (np.abs(matrices).max(axis=(1, 2)) < _FAR)
        matrices, numbers, sizes = matrices[is_drawn], numbers[is_drawn], sizes[is_drawn]
        matrices[:, :3, 3] -= origin
        is_flat = np.abs(np.linalg.det(matrices[:, :3, :3])) < (_THINNEST * sizes) ** 3
        left, scales, right = np.linalg.svd(matrices[is_flat, :3, :3])
        scales = np.maximum(scales, _THINNEST * scales[:, :1])
        matrices[is_flat, :3, :3] = left * scales[:, None] @ right

        copies = np.zeros(len(matrices), beam_kernels.COPY)
        copies["to_world"]["columns"] = matrices[:, :3].transpose(0, 2, 1)
        copies["to_shape"]["columns"] = np.linalg.inv(matrices)[:, :3].transpose(0, 2, 1)
        copies["shape"], copies["first_material"], copies["material_count"] = numbers.T
        errors = np.array([shape.error for shape in self._shapes])
        copies["error"] = errors[numbers[:, 0]] * largest_scales(matrices)
        return copies
