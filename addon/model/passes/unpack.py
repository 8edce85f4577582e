"""Undo what a packer does to the scene graph.

A packer stores positions on an integer grid, and puts the scale and offset that lead back to real
units in a transform: gltfpack in an unnamed helper node or in each instance, glTF-Transform in the
mesh's own node. Here they move into the mesh. `rig` does the same for skins.

Vertices become float32, so far from the origin only the scale moves, and the translation stays in
the transform as the file had it.
"""

import functools
from dataclasses import replace

import numpy as np

from ..geometry import Geometry
from ..scene import TRANSFORM_PATHS, Material, Mesh, Node, Scene, Slot
from ..transform import IDENTITY, Transform, Vector, rotation_matrix
from .median import median

# Distances from the origin, in steps of a mesh's grid.
FAR_VERTEX = 2**20  # float32 rounds by a sixteenth of a step
_FAR_PLACEMENT = 2**24  # and by a whole one
_NO_OFFSET = IDENTITY.translation


class Rescaler:
    """Volume thickness is in mesh units, so a rescaled mesh needs rescaled materials."""

    def __init__(self) -> None:
        self._material = functools.cache(_with_thickness_scaled)

    def slots(self, slots: tuple[Slot, ...], unit: float) -> tuple[Slot, ...]:
        unit = float(f"{unit:.6g}")
        return tuple(
            Slot(
                slot.material and self._material(slot.material, unit),
                tuple((self._material(m, unit), variants) for m, variants in slot.variants),
            )
            for slot in slots
        )


def _with_thickness_scaled(material: Material, unit: float) -> Material:
    extensions = material.definition.get("extensions", {})
    volume = extensions.get("KHR_materials_volume", {})
    if not volume.get("thicknessFactor"):
        return material
    volume = volume | {"thicknessFactor": volume["thicknessFactor"] * unit}
    extensions = extensions | {"KHR_materials_volume": volume}
    definition = material.definition | {"extensions": extensions}
    return replace(material, definition=definition, thickness_scale=material.thickness_scale * unit)


def unpack(scene: Scene, by_gltfpack: bool) -> None:
    """Restore real units and fold the helper nodes away. The scene looks the same afterwards."""
    children, moving = scene.children(), scene.animated(*TRANSFORM_PATHS)
    # The nodes whose transform places nothing but their mesh.
    free = {
        node
        for node in scene.nodes
        if node.mesh
        and (by_gltfpack or node.mesh.grid)
        and not (node in children or node in moving or node.bone or node.camera or node.light)
    }
    far = _restore_units(scene, free, by_gltfpack)
    for helper in far:
        if (parent := helper.parent) and len(children[parent]) == 1 and parent not in moving:
            _lift_translation(helper, parent)

    folds = {}
    for parent, siblings in children.items():
        helpers = [node for node in siblings if node in free and _is_bare(node)]
        if not (parent and helpers):
            continue
        skinned_in_place = helpers[0].deformed_by and (len(siblings) > 1 or parent in moving)
        if len(helpers) == 1 and parent.is_empty and not (parent.bone or skinned_in_place):
            folds[helpers[0]] = parent
        elif not parent.is_armature:
            for helper in helpers:
                helper.name = parent.name
    scene.move_meshes(folds)
    scene.nodes = [node for node in scene.nodes if node not in folds]


def _lift_translation(helper: Node, parent: Node) -> None:
    """Let a parent with no transform of its own place the mesh, so that the helper can fold."""
    if parent.is_empty and not (parent.bone or helper.extras) and parent.transform == IDENTITY:
        parent.transform, helper.transform = helper.transform, IDENTITY


def _is_bare(node: Node) -> bool:
    return not node.name and node.extras is None and node.transform == IDENTITY


def _restore_units(scene: Scene, free: set[Node], by_gltfpack: bool) -> list[Node]:
    """Returns the helpers that had to keep their translation."""
    meshes = {
        mesh: users
        for mesh, users in scene.users().items()
        if mesh.grid and all(user in free or user.instances is not None for user in users)
    }
    helpers = {mesh: _helper_transform(users) for mesh, users in meshes.items()}
    # gltfpack uses one grid for the whole file, so any helper tells what the instances hide.
    shared = next(filter(None, helpers.values()), None) if by_gltfpack else None
    rescaler, far = Rescaler(), []
    for mesh, users in meshes.items():
        helper = helpers[mesh] or shared
        unit, offset = (helper.scale[0], helper.translation) if helper else _guess(mesh, users)
        if not 1e-20 < unit < 1e20:
            continue
        if _is_far(mesh, users, unit, offset):
            offset = _NO_OFFSET
            far += [user for user in users if helpers[mesh] and user.instances is None]
        baked = mesh.changed(functools.partial(Geometry.scaled, factor=unit, offset=offset))
        baked.grid, baked.slots = None, rescaler.slots(mesh.slots, unit)
        for user in users:
            user.mesh = baked
            if user.instances is None and user.transform == helper:
                user.transform = (
                    IDENTITY if offset == helper.translation else Transform(helper.translation)
                )
            else:
                _compensate(user, unit, offset)
    return far


def _is_far(mesh: Mesh, users: list[Node], unit: float, offset: Vector) -> bool:
    """Whether moving `offset` from the users into the mesh would round either of them visibly."""
    assert mesh.grid
    step = unit * mesh.grid.step
    return max(map(abs, offset)) > FAR_VERTEX * step or any(
        _reach(user) > _FAR_PLACEMENT * step for user in users
    )


def _reach(node: Node) -> float:
    if node.instances:
        return float(np.abs(node.instances.translation).max())
    return max(map(abs, node.transform.translation))


def _helper_transform(users: list[Node]) -> Transform | None:
    """The transform that all the users have, if they are a packer's helpers."""
    plain = [user for user in users if user.instances is None]
    if not plain:
        return None
    transform = plain[0].transform
    is_helper = transform.rotation == IDENTITY.rotation and len(set(transform.scale)) == 1
    agree = all(not user.name and user.transform == transform for user in plain)
    return transform if is_helper and agree else None


def _guess(mesh: Mesh, users: list[Node]) -> tuple[float, Vector]:
    """The unit and the offset, where they are mixed with the artist's own transforms.

    The commonest scale is taken for 1. The origin goes to the parent's where that lies in the mesh,
    as it does in a model that was saved by itself, and otherwise to the mesh's centre.
    """
    assert mesh.grid
    scales = [
        median(np.abs(user.instances.scale))
        if user.instances
        else sorted(map(abs, user.transform.scale))[1]
        for user in users
    ]
    unit = sorted(scales)[(len(scales) - 1) // 2]
    low, high = np.array([mesh.grid.low, mesh.grid.high])
    origin = (low + high) / 2
    translation, rotation, scale = map(np.array, users[0].transform)
    if len(users) == 1 and users[0].instances is None and np.abs(scale).min() > 1e-20:
        parents = -translation @ rotation_matrix(rotation) / scale
        if (np.abs(parents - origin) <= (high - low) / 2 + 0.05 * (high - low).max()).all():
            origin = parents
    return unit, tuple((-unit * origin).tolist())


def _compensate(node: Node, unit: float, offset: Vector) -> None:
    """Make up, in the node or its instances, for its mesh now being `unit * old + offset`."""
    many = node.instances
    parts = node.transform if many is None else (many.translation, many.rotation, many.scale)
    translation, rotation, scale = (np.asarray(part, float) for part in parts)
    scale = scale / unit
    shift = np.einsum("...ij,...j->...i", rotation_matrix(rotation), scale * offset)
    translation = translation - shift
    translation[np.abs(translation) <= 1e-9 * np.abs(shift)] = 0
    if many is None:
        node.transform = Transform.of(translation, rotation, scale)
    else:
        node.instances = replace(many, translation=translation, scale=scale)
