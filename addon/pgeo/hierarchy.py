"""A scene's nodes as the object and instance tables, and back."""

import numpy as np

from ..common.arrays import Array
from ..common.errors import Report, UserError
from ..model.scene import Instances, Material, Mesh, Node, Scene
from ..model.transform import Transform, Vector, compose, unit_quaternions
from .tables import INSTANCE, OBJECT


def materials_of(scene: Scene) -> list[Material]:
    """In order of first use."""
    slots = (slot for mesh in scene.users() for slot in mesh.slots)
    return list(dict.fromkeys(slot.material for slot in slots if slot.material))


def note_omissions(scene: Scene, report: Report) -> None:
    meshes = scene.users()
    found = {
        "cameras": any(node.camera for node in scene.nodes),
        "lights": any(node.light for node in scene.nodes),
        "animation": scene.clips,
        "armatures and weights": any(mesh.joint_names for mesh in meshes),
        "shape keys": any(mesh.morph_names for mesh in meshes),
        "an object's place in more than one scene": any(len(n.scenes) > 1 for n in scene.nodes),
        "material variants": scene.variants,
        "visibility": any(node.is_hidden for node in scene.nodes),
        "custom properties": any(n.extras or (n.mesh and n.mesh.extras) for n in scene.nodes),
        "instance attributes": any(n.instances and n.instances.attributes for n in scene.nodes),
    }
    for feature in (feature for feature, present in found.items() if present):
        note_omission(feature, report)


def note_omission(feature: str, report: Report) -> None:
    report.note("A cache holds only meshes, transforms and materials, and not", feature)


def check_transforms(scene: Scene) -> None:
    """Refuse, by its name, an object whose transform the tables could not hold."""
    with np.errstate(over="ignore", invalid="ignore"):
        names, objects, instances = to_tables(scene, dict.fromkeys(scene.users(), 0))
    owners = np.repeat(np.arange(len(objects)), objects["instances"])
    columns = [(objects[part], False, f"its {part}") for part in Transform._fields]
    columns += [(objects["parent_inverse"], False, "its parent inverse")]
    columns += [(instances[part], True, f"an instance's {part}") for part in Transform._fields]
    for values, of_instances, subject in columns:
        if len(rows := np.nonzero(~np.isfinite(values))[0]):
            name = names[owners[rows[0]] if of_instances else rows[0]]
            raise UserError(f"object {name!r}: {subject} is not finite.")


def to_tables(scene: Scene, meshes: dict[Mesh, int]) -> tuple[list[str], Array, Array]:
    """Names, objects and instances. Cameras, lights and bones stay only as others' parents."""
    scene = Scene(scene.nodes)
    scene.keep_only({node for node in scene.nodes if not (node.camera or node.light or node.bone)})
    nodes = {node: number for number, node in enumerate(scene.nodes)}
    records, instances, identity = [], [np.empty(0, INSTANCE)], np.eye(4)
    for node in nodes:
        mesh = meshes.get(node.mesh, -1) if node.mesh else -1
        copies = node.instances if mesh >= 0 else None
        if copies:
            table = np.empty(len(copies), INSTANCE)
            for part in Transform._fields:
                table[part] = getattr(copies, part)
            instances.append(table)
        inverse = identity if node.parent_inverse is None else node.parent_inverse
        parent = nodes[node.parent] if node.parent else -1
        records.append(
            (parent, mesh, len(copies or ()), node.scenes[0], *node.transform, inverse[:3])
        )
    return [node.name for node in nodes], np.array(records, OBJECT), np.concatenate(instances)


def from_tables(
    names: list[str], objects: Array, instances: Array, meshes: list[Mesh]
) -> list[Node]:
    parts = (objects[part].tolist() for part in Transform._fields)
    plain = (objects["parent_inverse"] == np.eye(4)[:3]).all(axis=(1, 2)).tolist()
    links = objects[["parent", "mesh", "instances", "layer"]].tolist()
    nodes, first = list[Node](), 0
    for name, (parent, mesh, count, layer), *transform in zip(names, links, *parts, strict=True):
        node = Node(
            name,
            nodes[parent] if parent >= 0 else None,
            Transform(*map(tuple, transform)),
            (layer,),
        )
        node.mesh = meshes[mesh] if mesh >= 0 else None
        if not plain[len(nodes)]:
            node.parent_inverse = np.vstack([objects["parent_inverse"][len(nodes)], (0, 0, 0, 1)])
        if count:
            rows = instances[first : first + count]
            translation, rotation, scale = (rows[part].astype(float) for part in Transform._fields)
            node.instances = Instances(translation, unit_quaternions(rotation), scale)
            first += count
        nodes.append(node)
    return nodes


def placements(scene: Scene) -> list[dict[Mesh, Array]]:
    """For each layer, the world matrices that each of its meshes is drawn with."""
    layers: list[dict[Mesh, list[Array]]] = [{} for _ in scene.layers]
    with np.errstate(over="ignore", invalid="ignore"):
        for node, world in scene.world_matrices().items():
            if not node.mesh:
                continue
            many = node.instances
            placed = (
                world @ compose(many.translation, many.rotation, many.scale)
                if many
                else world[None]
            )
            for layer in node.scenes:
                layers[layer].setdefault(node.mesh, []).append(placed)
    return [{mesh: np.concatenate(found) for mesh, found in layer.items()} for layer in layers]


def translate_roots(nodes: list[Node], offset: Vector) -> None:
    for node in (node for node in nodes if not node.parent):
        moved = np.add(node.transform.translation, offset)
        node.transform = node.transform._replace(translation=tuple(moved.tolist()))
