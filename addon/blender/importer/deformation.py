"""Shape keys and vertex groups. Both belong to the mesh, but are made through an object."""

import itertools
from collections.abc import Iterator

import bpy
import numpy as np

from ...model.geometry import POSITION, Geometry, Influences
from ...model.scene import Mesh
from ..data.cached_meshes import mesh_of

_WEIGHT_BITS = 30  # of a float32 from 0 to 1


def add_shape_keys(obj: bpy.types.Object, mesh: Mesh, geometry: Geometry) -> None:
    basis = geometry.attributes[POSITION].values()
    points = np.empty_like(basis)
    obj.shape_key_add(name="Basis", from_mix=False)
    mesh_of(obj).shape_keys.name = obj.data.name
    for name, weight, morph in zip(
        mesh.morph_names, mesh.morph_weights, geometry.morphs, strict=True
    ):
        key = obj.shape_key_add(name=name, from_mix=False)
        with np.errstate(over="ignore"):
            np.add(morph.values(points), basis, out=points)
        key.points.foreach_set("co", points.reshape(-1))
        allow_values(key, weight, weight)
        key.value = weight


def allow_values(key: bpy.types.ShapeKey, low: float, high: float) -> None:
    """Blender clamps a shape key's value to its slider."""
    key.slider_min, key.slider_max = min(key.slider_min, low), max(key.slider_max, high)


def add_vertex_groups(
    obj: bpy.types.Object, names: tuple[str, ...], influences: Influences | None
) -> None:
    groups = {name: obj.vertex_groups.new(name=name) for name in dict.fromkeys(names)}
    if influences is None:
        return
    adders = [groups[name].add for name in names]
    for joint, weight, vertices in _runs(influences, len(names)):
        adders[joint](vertices, weight, "ADD")


def _runs(influences: Influences, joint_count: int) -> Iterator[tuple[int, float, list[int]]]:
    """The vertices that have one joint at one weight, since Blender sets one weight a call.

    Sorting values is several times as quick as sorting indices, so an entry is packed into 64 bits:
    its joint, its weight, and its vertex within a block of as many as the remaining bits can count.
    """
    bits = 64 - _WEIGHT_BITS - joint_count.bit_length()
    for first in range(0, len(influences.joints), 1 << bits):
        joints, weights = (rows[first : first + (1 << bits)] for rows in influences)
        shares = weights / weights.sum(axis=1, keepdims=True).clip(min=1e-30)
        keys = joints.astype(np.uint64) << _WEIGHT_BITS | shares.view(np.uint32)
        entries = (keys << bits | np.arange(len(keys), dtype=np.uint64)[:, None])[weights != 0]
        entries.sort()
        keys, vertices = entries >> bits, ((entries & (1 << bits) - 1) + first).tolist()
        starts = np.flatnonzero(np.diff(keys.view(np.int64), prepend=-1))
        own_joints, own_shares = np.divmod(keys[starts], 1 << _WEIGHT_BITS)
        yield from zip(
            own_joints.tolist(),
            own_shares.astype(np.uint32).view(np.float32).tolist(),
            (vertices[a:b] for a, b in itertools.pairwise([*starts.tolist(), len(keys)])),
            strict=True,
        )
