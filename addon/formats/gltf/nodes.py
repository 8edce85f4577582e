"""The node hierarchy, and what hangs on it besides meshes."""

import math

import numpy as np

from ...common.arrays import all_finite
from ...common.errors import Report
from ...common.records import Record, clean_text
from ...model.scene import Camera, Instances, Layer, Light, Mesh, Node, Scene, Skin
from ...model.transform import IDENTITY, Transform, decompose, unit_quaternions
from . import axes
from .binary.accessors import Accessors
from .custom_attributes import RESERVED_BY_INSTANCES, holds_integers, integers_in, original_name

LIGHTS = "KHR_lights_punctual"
INSTANCING = "EXT_mesh_gpu_instancing"


def read_nodes(
    root: Record, meshes: list[Mesh | None], accessors: Accessors, report: Report
) -> list[Node]:
    """The nodes in the file's order."""
    records = root.children("nodes", "node")
    cameras = [_camera(record) for record in root.children("cameras", "camera")]
    listed = root.extension(LIGHTS)
    lights = [_light(r) for r in (listed.children("lights", "light") if listed else ())]
    nodes = [Node(r.text("name"), None, _transform(r), (), r.data.get("extras")) for r in records]
    skins = [_skin(record, nodes, accessors) for record in root.children("skins", "skin")]

    for record, node in zip(records, nodes, strict=True):
        node.mesh = record.lookup("mesh", meshes)
        node.camera, node.skin = record.lookup("camera", cameras), record.lookup("skin", skins)
        for index in record.indices("children", len(nodes)) if "children" in record else ():
            if nodes[index].parent not in (None, node):
                records[index].fail("it is the child of two nodes, or its own ancestor.")
            nodes[index].parent = node
        if node.mesh and "weights" in record:
            count = len(node.mesh.morph_names)
            node.morph_weights = (record.numbers("weights", None) + (0.0,) * count)[:count]
        if "extensions" not in record:
            continue
        if extension := record.extension(LIGHTS):
            node.light = lights[extension.index("light", len(lights))]
        if node.mesh and (extension := record.extension(INSTANCING)):
            node.instances = _instances(extension.child("attributes"), accessors, report)
            if node.instances is not None and not len(node.instances):
                node.mesh = node.instances = None
    return nodes


def arrange(root: Record, nodes: list[Node]) -> Scene:
    """Sort the nodes, and share them out among the file's scenes."""
    scene = Scene(list(nodes))
    scene.sort()
    if len(scene.nodes) < len(nodes):
        rooted, seen = set(scene.nodes), set()
        node = next(node for node in nodes if node not in rooted)
        while node.parent and node not in seen:
            seen.add(node)
            node = node.parent
        Record({}, f"node {nodes.index(node)}").fail("the hierarchy has a cycle through this node.")

    records = root.children("scenes", "scene")
    with_content = (record for record in records if record.indices("nodes", len(nodes)))
    default = root.lookup("scene", records) if records else None
    if default := default or next(with_content, None):
        records.sort(key=lambda record: record is not default)
    scene.layers = [Layer(record.text("name"), record.data.get("extras")) for record in records]
    for layer, record in enumerate(records):
        for index in set(record.indices("nodes", len(nodes))):
            nodes[index].scenes += (layer,)
    for node in scene.nodes:
        if node.parent and node.parent.scenes:
            inherited = node.parent.scenes
            node.scenes = tuple(sorted({*node.scenes, *inherited})) if node.scenes else inherited
    strays = [node for node in nodes if not node.scenes]
    for node in strays:
        node.scenes = (len(records),)
    if strays or not records:
        scene.layers.append(Layer("Unused Nodes"))
    return scene


def _transform(record: Record) -> Transform:
    if "matrix" in record:
        return Transform.of(*decompose(axes.matrices(np.array(record.numbers("matrix", 16)))[0]))
    translation, rotation, scale = IDENTITY
    if "translation" in record:
        translation = axes.part("translation", record.numbers("translation", 3))
    if "rotation" in record:
        given = axes.part("rotation", record.numbers("rotation", 4))
        length = math.hypot(*given)
        rotation = tuple([part / length for part in given]) if length else rotation
    if "scale" in record:
        scale = axes.part("scale", record.numbers("scale", 3))
    return Transform(translation, rotation, scale)


def _camera(record: Record) -> Camera:
    kind = record.choice("type", ("perspective", "orthographic"))
    lens = record.child(kind)
    flat = kind == "orthographic"
    return Camera(
        record.text("name"),
        None if flat else lens.number("yfov"),
        (2 * abs(lens.number("xmag")), 2 * abs(lens.number("ymag"))) if flat else (0, 0),
        lens.number("znear"),
        lens.number("zfar") if "zfar" in lens else None,
        record.data.get("extras"),
        max(0, lens.number("aspectRatio", 0)) or None,
    )


def _light(record: Record) -> Light:
    spot = record.child("spot")
    return Light(
        record.text("name"),
        record.choice("type", ("point", "spot", "directional")),
        record.numbers("color", 3, (1.0, 1.0, 1.0)),
        record.number("intensity", 1),
        (spot.number("innerConeAngle", 0), spot.number("outerConeAngle", math.pi / 4)),
        record.data.get("extras"),
        max(0, record.number("range", 0)) or None,
    )


def _skin(record: Record, nodes: list[Node], accessors: Accessors) -> Skin:
    joints = [nodes[index] for index in record.indices("joints", len(nodes))]
    if not joints:
        record.fail("it has no joints.")
    if "inverseBindMatrices" not in record:
        return Skin(record.text("name"), joints, np.tile(np.eye(4), (len(joints), 1, 1)))
    rows = accessors.floats(accessors.at(record, "inverseBindMatrices", ("MAT4",)))[: len(joints)]
    if len(rows) < len(joints):
        record.fail(f"it has {len(joints)} joints and {len(rows)} inverse bind matrices.")
    if not all_finite(rows):
        record.fail("its inverse bind matrices have values that are not finite.")
    return Skin(record.text("name"), joints, axes.matrices(rows))


def _instances(record: Record, accessors: Accessors, report: Report) -> Instances | None:
    types = {"TRANSLATION": ("VEC3",), "ROTATION": ("VEC4",), "SCALE": ("VEC3",)}
    custom = ("SCALAR", "VEC2", "VEC3", "VEC4", "MAT4")
    columns = {}
    for name in record.data:
        if name in types or name.startswith("_"):
            accessor = accessors.at(record, name, types.get(name, custom))
            rows = accessors.floats(accessor)
            if holds_integers(accessor):
                rows = integers_in(accessor, accessors.stored(accessor)).astype(np.int64)
            columns[original_name(name, accessor, RESERVED_BY_INSTANCES)] = rows
        else:
            report.skip(f"instance attribute {clean_text(name)}")
    if not columns:
        return None
    if len({len(rows) for rows in columns.values()}) > 1:
        record.fail("they differ in length.")
    if not all(map(all_finite, columns.values())):
        finite = np.isfinite(np.hstack(list(columns.values()))).all(axis=1)
        columns = {name: rows[finite] for name, rows in columns.items()}
        report.note("Removed instances with values that are not finite from", record.where)
    count = len(next(iter(columns.values())))
    translation, rotation, scale = (
        axes.parts(path, columns.pop(path.upper()))
        if path.upper() in columns
        else np.tile(default, (count, 1))
        for path, default in IDENTITY._asdict().items()
    )
    return Instances(translation, unit_quaternions(rotation), scale, columns)
