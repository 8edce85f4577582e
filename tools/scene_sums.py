"""Hold the open Blender scene against the sums that node/truth.js took from the same file."""

from typing import Any

import bpy
import numpy as np

from glb import Array, Json

_TO_GLTF = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]], dtype=float)
Samples = dict[str, list[tuple[Array, Array]]]  # values and their weights


def differences(truth: Json, tolerance: float = 0.002) -> list[str]:
    """Name each sum in which the evaluated scene differs; none means a match."""
    scene: Any = bpy.context.scene
    frame = truth["seconds"] * scene.render.fps / scene.render.fps_base
    scene.frame_set(int(frame), subframe=frame % 1)
    found, size = measure(), float(np.linalg.norm(truth["spread"]))
    scales = {
        "area": truth["area"],
        "length": truth["length"] or size,
        "points": truth["points"],
        "centre": size,
        "spread": size,
        "tint": truth["colored_area"],
        "base_color_uv": 1.0,
    }
    return [
        f"{name}: {found[name]}, expected {truth[name]}"
        for name, scale in scales.items()
        if truth[name] is not None
        if found[name] is None
        or not np.allclose(found[name], truth[name], 0, tolerance * scale + 1e-9)
    ]


def measure() -> Json:
    """Sum over everything that renders, instances included."""
    samples: Samples = {name: [] for name in ("area", "length", "points", "color", "uv")}
    depsgraph: Any = bpy.context.evaluated_depsgraph_get()
    for instance in depsgraph.object_instances:
        obj = instance.object
        if obj.type in {"MESH", "POINTCLOUD"} and "position" in obj.data.attributes:
            world = _TO_GLTF @ np.array(instance.matrix_world)[:3]
            places = (
                read(obj.data.attributes["position"].data, "vector", 3) @ world[:, :3].T
                + world[:, 3]
            )
            if obj.type == "POINTCLOUD":
                samples["points"].append((places, np.ones(len(places))))
            else:
                _sample_mesh(obj, places, samples)
    total = {name: sum(weights.sum() for _, weights in rows) for name, rows in samples.items()}

    def mean(name: str, power: int = 1) -> Any:
        return sum(w @ x**power for x, w in samples[name]) / total[name] if total[name] else None

    kind = next((name for name in ("area", "length", "points") if total[name]), "area")
    centre = mean(kind)
    spread = None if centre is None else np.sqrt(np.maximum(0, mean(kind, 2) - centre**2))
    tint = sum(weights @ (1 - colors) for colors, weights in samples["color"])
    return {**total, "centre": centre, "spread": spread, "tint": tint, "base_color_uv": mean("uv")}


def read(items: Any, name: str, width: int, dtype: type = np.float32) -> Array:
    values: Array = np.empty(len(items) * width, dtype)
    items.foreach_get(name, values)
    return values.reshape(-1, width)


def _sample_mesh(obj: Any, places: Array, samples: Samples) -> None:
    mesh = obj.data
    edges = read(mesh.edges, "vertices", 2, np.int32)
    lone = np.delete(places, edges.ravel(), axis=0)
    samples["points"].append((lone, np.ones(len(lone))))
    ends = places[np.delete(edges, read(mesh.loops, "edge_index", 1, np.int32).ravel(), axis=0)]
    samples["length"].append((ends.mean(1), np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1)))

    vertices = read(mesh.loop_triangles, "vertices", 3, np.int32)
    loops = read(mesh.loop_triangles, "loops", 3, np.int32)
    a, b, c = places[vertices].transpose(1, 0, 2)
    area = np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2
    samples["area"].append(((a + b + c) / 3, area))
    if mesh.color_attributes:
        layer = mesh.color_attributes[0]
        colors = read(layer.data, "color", 4)[vertices if layer.domain == "POINT" else loops]
        samples["color"].append((colors.mean(1)[:, :3], area))
    slots = read(mesh.loop_triangles, "material_index", 1, np.int32).ravel()
    for index, slot in enumerate(obj.material_slots):
        if (uvs := texture_coordinates(mesh, slot.material)) is not None:
            samples["uv"].append((uvs[loops[slots == index]].mean(1), area[slots == index]))


def texture_coordinates(mesh: Any, material: Any, label: str = "BASE COLOR") -> Array | None:
    """The coordinates that reach an image node, with V pointing down as in glTF."""
    nodes = material.node_tree.nodes if material and material.node_tree else []
    node = next((n for n in nodes if n.type == "TEX_IMAGE" and n.label == label), None)
    if node is None or not mesh.uv_layers:
        return None
    mapping, layer = None, mesh.uv_layers[0]
    while node := next((s.links[0].from_node for s in node.inputs if s.links), None):
        mapping = node if node.type == "MAPPING" else mapping
        if node.type == "UVMAP" and node.uv_map:
            layer = mesh.uv_layers.get(node.uv_map, layer)
    uvs = read(layer.uv, "vector", 2).astype(float)
    if mapping:
        offset, rotation, scale = (np.array(mapping.inputs[i].default_value) for i in (1, 2, 3))
        cos, sin = np.cos(rotation[2]), np.sin(rotation[2])
        uvs = (uvs * scale[:2]) @ np.array([[cos, sin], [-sin, cos]]) + offset[:2]
    flipped: Array = uvs * (1, -1) + (0, 1)
    return flipped
