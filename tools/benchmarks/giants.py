"""Scenes too large for gltfpack. Our own library packs them, a mesh at a time."""

from pathlib import Path
from typing import Any

import numpy as np

from glb import Array, Glb
from meshopt_gltf.native import build_kernels
from shapes import Random, colors, grid, torus

_EXTENSION = "KHR_meshopt_compression"
_STEPS_A_QUAD = 32  # of a terrain's grid


class _PackedGlb(Glb):
    def __init__(self) -> None:
        super().__init__()
        self.use(_EXTENSION, "KHR_mesh_quantization")
        self._decoded = 0

    def scan(self, position: Array, normal: Array, uv: Array, color: Array) -> dict[str, int]:
        """The attributes of a scan, whose positions are on a grid of whole numbers."""
        position = position.round()
        bounds = {
            "min": [c.min().item() for c in position.T],
            "max": [c.max().item() for c in position.T],
        }
        return {
            "POSITION": self._attribute(position, "i2", 5122, **bounds),
            "NORMAL": self._attribute(normal * 127, "i1", 5120, normalized=True),
            "TEXCOORD_0": self._attribute(uv * 65535, "u2", 5123, normalized=True),
            "COLOR_0": self._attribute(color * 255, "u1", 5121, normalized=True),
        }

    def indices(self, faces: Array) -> int:
        stream = build_kernels.encode_triangles(faces, int(faces.max()) + 1)
        return self._packed(
            faces.reshape(-1, 1), stream, "TRIANGLES", componentType=5125, type="SCALAR"
        )

    def finished(self) -> Glb:
        fallback = {"byteLength": self._decoded, "extensions": {_EXTENSION: {"fallback": True}}}
        self.doc["buffers"], self.doc["extensionsRequired"] = (
            [{}, fallback],
            self.doc["extensionsUsed"],
        )
        return self

    def _attribute(self, values: Array, dtype: str, component: int, **accessor: Any) -> int:
        rows = np.zeros((len(values), 2 if values.shape[1] == 2 else 4), dtype)
        rows[:, : values.shape[1]] = values.round()
        stream = build_kernels.encode_attributes(rows.view(np.uint8))
        kind = f"VEC{values.shape[1]}"
        return self._packed(
            rows, stream, "ATTRIBUTES", componentType=component, type=kind, **accessor
        )

    def _packed(self, rows: Array, stream: bytes, mode: str, **accessor: Any) -> int:
        index = self.view(stream)
        view = self.doc["bufferViews"][index]
        layout = {"byteStride": rows[0].nbytes, "count": len(rows), "mode": mode}
        view["extensions"] = {_EXTENSION: dict(view) | layout}
        view |= {"buffer": 1, "byteOffset": self._decoded, "byteLength": rows.nbytes}
        view |= {"byteStride": rows[0].nbytes} if mode == "ATTRIBUTES" else {}
        self._decoded += rows.nbytes
        return self.add("accessors", {"bufferView": index, "count": len(rows), **accessor})


def _in_strips(faces: Array) -> tuple[Array, Array]:
    """A square grid's vertex order and faces, in strips six quads wide, as packers leave them."""
    side = round((len(faces) / 2) ** 0.5)
    order = np.argsort(np.arange(len(faces)) // 2 % side // 6, kind="stable")
    vertices, faces = build_kernels.compact(faces[order].astype(np.int32))
    return vertices, faces


def write_film_set(path: Path, meshes: int, triangles: int) -> None:
    """Different scans on a square grid."""
    glb, rng, side = _PackedGlb(), Random(0), int(np.ceil(meshes**0.5))
    material = glb.material("stone")
    for i in range(meshes):
        arrays, faces = torus(rng, triangles, 7)
        order, faces = _in_strips(faces)
        position, normal, uv = (rows[order] for rows in arrays.values())
        attributes = glb.scan(position * 5000, normal, uv, colors(rng, position))
        primitive = {"attributes": attributes, "indices": glb.indices(faces), "material": material}
        mesh = glb.add("meshes", {"name": f"scan_{i}", "primitives": [primitive]})
        node = glb.node(f"scan_{i}", translation=[i % side * 4, 1.5, -(i // side) * 4])
        glb.node("", node, mesh=mesh, scale=[1 / 5000] * 3)
    glb.finished().write(path)


def write_terrain(path: Path, tiles: int, quads: int = 1000, dented: int = -1) -> None:
    """A surveyed landscape, as square tiles 4 m wide that meet. No two places in it are alike."""
    glb, rng, across = _PackedGlb(), Random(0), int(np.ceil(tiles**0.5))
    uv, faces = grid(quads)
    order, faces = _in_strips(faces[:, ::-1])  # so that they face up
    indices, material, uv = glb.indices(faces), glb.material("ground"), uv[order].astype(np.float32)
    # Waves from 12 to 4,000 quads long, each in both directions, so that a tile is one product.
    lengths = np.geomspace(12, 4000, 48)[:, None] * rng.uniform(0.7, 1.4, (48, 2))
    phases, heights = rng.uniform(0, 7, (48, 2)), 0.012 * lengths.min(axis=1)
    for tile in range(tiles):
        corner = np.array([tile % across, -(tile // across) - 1]) * quads
        angles = 2 * np.pi * (corner + np.arange(quads + 1)[:, None, None]) / lengths + phases
        (x, z), (dx, dz) = np.sin(angles).T, (np.cos(angles) * 2 * np.pi / lengths).T
        height, *slopes = (
            ((a.T * heights) @ b).astype(np.float32).ravel()[order]
            for a, b in ((x, z), (dx, z), (x, dz))
        )
        if tile == dented:
            height[len(height) // 2] += 1
        position = np.column_stack([uv[:, 0] * quads, height, uv[:, 1] * quads]) * _STEPS_A_QUAD
        normal = np.column_stack([-slopes[0], np.ones_like(height), -slopes[1]])
        normal /= np.sqrt(1 + slopes[0] ** 2 + slopes[1] ** 2)[:, None]
        color = (
            0.3 + height[:, None] * np.array([0.001, 0.0005, 0.0008], "f4") + 0.2 * normal[:, 1:2]
        ).clip(0, 1)
        attributes = glb.scan(position, normal, uv, color)
        primitive = {"attributes": attributes, "indices": indices, "material": material}
        mesh = glb.add("meshes", {"name": f"tile_{tile}", "primitives": [primitive]})
        node = glb.node(
            f"tile_{tile}", translation=[4 * corner[0] / quads, 0, 4 * corner[1] / quads]
        )
        glb.node("", node, mesh=mesh, scale=[4 / quads / _STEPS_A_QUAD] * 3)
    glb.finished().write(path)


def write_quads(path: Path, side: int, extras: int = 0) -> None:
    """Write a PLY of `side` by `side` quads, whose vertices have `extras` more values of noise."""
    y, x = np.mgrid[: side + 1, : side + 1].reshape(2, -1).astype(np.float32) / side
    noise = Random(0).rand(len(x), extras)
    vertices = np.column_stack([x, y, 0.03 * np.sin(40 * x) * np.cos(31 * y), noise]).astype("<f4")
    faces = np.empty(side * side, [("size", "u1"), ("corners", "<i4", 4)])
    firsts = np.flatnonzero((x < 1) & (y < 1))[:, None]
    faces["size"], faces["corners"] = 4, firsts + np.array([0, 1, side + 2, side + 1])
    names = ["x", "y", "z", *(f"extra{number}" for number in range(extras))]
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(vertices)}"]
    header += [*(f"property float {name}" for name in names), f"element face {len(faces)}"]
    header += ["property list uchar int vertex_indices", "end_header", ""]
    path.write_bytes("\n".join(header).encode() + vertices.tobytes() + faces.tobytes())
