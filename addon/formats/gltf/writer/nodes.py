"""The node hierarchy and what hangs on it, with the transforms that undo each mesh's grid."""

import functools
import math
from typing import Generic, TypeVar

import numpy as np

from ....common.arrays import Array
from ....common.options import PackOptions
from ....common.records import Json
from ....model.names import is_numbered_from
from ....model.passes.median import median
from ....model.scene import (
    TRANSFORM_PATHS,
    Camera,
    Instances,
    Light,
    Mesh,
    Node,
    Scene,
    Skin,
    Visibility,
)
from ....model.transform import Vector, rotation_matrix
from .. import axes
from ..extensions import visibility
from ..material_document import strict_json
from ..nodes import INSTANCING, LIGHTS
from .custom import integer_column, under_custom_names
from .grids import Grid
from .keys import key_column
from .meshes import WrittenMesh
from .streams import Column, Streams
from .tolerances import ERROR, Extent
from .values import present, short, shorts, transforms_json
from .vertices import exact_floats, floats

T = TypeVar("T")


class _Numbering(dict[T, int], Generic[T]):
    def __missing__(self, key: T) -> int:
        return self.setdefault(key, len(self))


class NodeWriter:
    def __init__(
        self, scene: Scene, meshes: dict[Mesh, WrittenMesh], streams: Streams, options: PackOptions
    ) -> None:
        self._scene, self._meshes, self._streams, self._options = scene, meshes, streams, options
        self._numbers = {node: number for number, node in enumerate(scene.nodes)}
        self.cameras, self.lights = _Numbering[Camera](), _Numbering[Light]()
        self._skins = _Numbering[tuple[tuple[int, ...], int]]()
        placements = transforms_json([node.transform for node in scene.nodes])
        self._records = [
            self._node_json(node) | placement
            for node, placement in zip(scene.nodes, placements, strict=True)
        ]
        # The written node that each path of each node animates.
        self.targets = {(n, path): i for n, i in self._numbers.items() for path in TRANSFORM_PATHS}
        for node, number in self._numbers.items():
            if node.parent:
                self._records[self._numbers[node.parent]].setdefault("children", []).append(number)
        self._helpers: dict[Node, int] = {}  # the children that undo grids
        self.switched: dict[int, list[Visibility]] = {}  # by the written node that they hide
        moving = scene.animated(*TRANSFORM_PATHS)
        for node in (node for node in scene.nodes if node.mesh in meshes):
            self._add_mesh(node, is_free=not (self._records[self._numbers[node]] or node in moving))
        if any(node.visibility for node in scene.nodes):
            self._hide()

    def _hide(self) -> None:
        """Hide what is off at rest, and note what clips switch. glTF hides all below a node."""
        animated = {owner for clip in self._scene.clips for owner, _ in clip.properties}
        showing: set[Node | None] = set()  # those above something that may show
        for node in reversed(self._scene.nodes):
            switches = node.visibility.chain() if node.visibility else []
            is_drawn, is_switched = bool(node.mesh or node.light), not animated.isdisjoint(switches)
            if node in showing or (is_drawn and (is_switched or not node.is_hidden)):
                showing.add(node.parent)
            if not (node.is_hidden or is_switched) or (node in showing and not is_drawn):
                continue
            number = self._content_apart(node) if node in showing else self._numbers[node]
            extensions = self._records[number].setdefault("extensions", {})
            extensions[visibility.NAME] = {"visible": not node.is_hidden}
            if is_switched:
                self.switched[number] = switches

    def _content_apart(self, node: Node) -> int:
        """Move all that the node draws into a new child, and return the number of that."""
        record, number = self._records[self._numbers[node]], len(self._records)
        drawing = {"mesh", "skin", "weights", "extensions"}
        content: Json = {key: record.pop(key) for key in list(record) if key in drawing}
        self._records.append(content)
        if (helper := self._helpers.get(node)) is not None:
            record["children"].remove(helper)
            content["children"] = [helper]
        elif (node, "weights") in self.targets:
            self.targets[node, "weights"] = number
        record.setdefault("children", []).append(number)
        return number

    def document(self) -> Json:
        lights = list(map(_light_json, self.lights))
        roots = [node for node in self._scene.nodes if not node.parent]
        scenes = [
            {
                "name": layer.name,
                "nodes": [self._numbers[node] for node in roots if index in node.scenes],
                "extras": strict_json(layer.extras),
            }
            for index, layer in enumerate(self._scene.layers)
        ]
        return {
            "scene": 0,
            "scenes": list(map(present, scenes)),
            "nodes": self._records,
            "skins": [{"joints": joints, "inverseBindMatrices": at} for joints, at in self._skins],
            "cameras": list(map(_camera_json, self.cameras)),
            "extensions": {LIGHTS: {"lights": lights}} if lights else {},
        }

    def _node_json(self, node: Node) -> Json:
        is_invented = is_numbered_from(node.name, "Node") or is_numbered_from(  # by an import
            node.name, node.mesh.packing.invented_node_name if node.mesh else ""
        )
        record = {
            "name": None if is_invented else node.name,
            "camera": node.camera and self.cameras[node.camera],
            "extensions": node.light and {LIGHTS: {"light": self.lights[node.light]}},
            "extras": strict_json(node.extras),
        }
        return present(record)

    def _add_mesh(self, node: Node, is_free: bool) -> None:
        """A node that `is_free` has nothing else to do, and so undoes the grid itself."""
        assert node.mesh
        (mesh, grid, extent), number = self._meshes[node.mesh], self._numbers[node]
        record = self._records[number]
        if node.skin:
            record["skin"] = self._skin(node.skin, grid)
        elif grid and is_free and not node.instances:
            record |= _grid_json(grid.origin, grid.step)
        elif grid and not node.instances and (place := _grid_json(grid.origin, grid.step)):
            record.setdefault("children", []).append(number := len(self._records))
            self._records.append(record := dict(place))
            self._helpers[node] = number
        if node.instances:
            attributes = self._instances(
                node.instances, node.mesh, None if node.skin else grid, extent()
            )
            record.setdefault("extensions", {})[INSTANCING] = {"attributes": attributes}
        record["mesh"] = mesh
        if node.mesh.morph_names:
            self.targets[node, "weights"] = number
            if node.morph_weights not in (None, node.mesh.morph_weights):
                record["weights"] = shorts(node.morph_weights or ())

    def _skin(self, skin: Skin, grid: Grid | None) -> int:
        binds = axes.matrices_in_gltf(skin.inverse_binds) @ (grid.matrix() if grid else np.eye(4))
        binds[:, 3] = (0, 0, 0, 1)
        accessor = self._streams.add("skin", floats(binds.transpose(0, 2, 1).reshape(-1, 16) + 0.0))
        return self._skins[tuple(self._numbers[joint] for joint in skin.joints), accessor]

    def _instances(
        self, instances: Instances, mesh: Mesh, grid: Grid | None, extent: Extent
    ) -> Json:
        parts = {
            path: axes.parts_in_gltf(path, getattr(instances, path)) for path in TRANSFORM_PATHS
        }
        size = (extent.size or 1) * ERROR
        reach = (extent.reach + (float(np.linalg.norm(grid.origin)) if grid else 0)) or 1
        scale = median(np.abs(instances.scale)) or 1
        tolerances = {
            "translation": size * scale,
            "rotation": size / reach,
            "scale": size / reach * scale,
        }
        if grid:
            tolerances["scale"] *= grid.step
            turns = rotation_matrix(np.roll(parts["rotation"], 1, axis=1))
            parts["translation"] += np.einsum("nij,nj->ni", turns, parts["scale"] * grid.origin)
            parts["scale"] *= grid.step
        keeps = mesh.packing.is_packed and self._options.keep_precision
        columns = {
            path.upper(): key_column(
                path, rows, self._options, None if keeps else np.array(tolerances[path])
            )
            for path, rows in parts.items()
        }
        columns |= under_custom_names(
            {n: _custom_column(r) for n, r in instances.attributes.items()}
        )
        return {
            name: self._streams.add(f"instance {name.lower()}", column)
            for name, column in columns.items()
        }


def _custom_column(rows: Array) -> Column:
    """Integers stay integers, as do whole numbers that a float would round."""
    is_rounded = (rows.astype(np.float32) != rows).any() and (rows == np.rint(rows)).all()
    if (rows.dtype.kind == "i" and rows.shape[1] <= 2) or (is_rounded and rows.shape[1] == 1):
        return integer_column(rows.astype(np.int64), rows.min(), rows.max())
    return exact_floats(rows)


@functools.lru_cache(maxsize=16)
def _grid_json(origin: Vector, step: float) -> Json:
    """An origin that is far beside the mesh keeps more digits than float32 has."""
    step = short(step)
    place = [short(p) if abs(p) < 2**16 * step else round(p, 9) or p for p in origin]
    return present({"translation": place, "scale": [step] * 3}, translation=[0] * 3, scale=[1] * 3)


def _camera_json(camera: Camera) -> Json:
    near = max(camera.near, 0 if camera.vertical_fov is None else 1e-6)
    far = camera.far if camera.far and camera.far > near else None
    if camera.vertical_fov is None:
        kind, (width, height) = "orthographic", camera.extent
        lens = {"xmag": width / 2, "ymag": height / 2, "znear": near, "zfar": far or near + 1e6}
    else:
        kind, lens = "perspective", {"yfov": camera.vertical_fov, "znear": near}
        lens |= present({"zfar": far, "aspectRatio": camera.aspect})
    record = {"name": camera.name, "type": kind, kind: {k: short(v) for k, v in lens.items()}}
    return present(record | {"extras": strict_json(camera.extras)})


def _light_json(light: Light) -> Json:
    outer = min(max(light.cone[1], 1e-4), math.pi / 2 - 1e-7)
    inner = min(max(light.cone[0], 0), outer * (1 - 1e-6))
    record = {
        "name": light.name,
        "type": light.kind,
        "color": shorts(min(1, max(0, part)) for part in light.color),
        "intensity": short(max(0, light.intensity)),
        "range": light.range and short(light.range) if light.kind != "directional" else None,
        "extras": strict_json(light.extras),
    }
    cone = {"innerConeAngle": short(inner), "outerConeAngle": short(outer)}
    return present(record, color=[1, 1, 1], intensity=1, range=0) | (
        {"spot": cone} if light.kind == "spot" else {}
    )
