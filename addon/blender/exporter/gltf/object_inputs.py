"""The values that shader nodes read from the object or the instance that they shade."""

import bpy
import numpy as np

from ....common.arrays import Array
from ....model.scene import Node, Scene
from ..shader_formulas import (
    INSTANCE_PROPERTY,
    OBJECT_COLOR,
    OBJECT_INDEX,
    OBJECT_LOCATION,
    OBJECT_PROPERTY,
    OBJECT_RANDOM,
)
from .motion.channels import read_value

Values = dict[str, Array]  # by attribute; one row, or one for each instance
_WORD = 2**32 - 1


def object_input(
    name: str, obj: bpy.types.Object, prototype: bpy.types.Object, node: Node, world: Array
) -> Array:
    """Return one row, or one for each of the node's instances.

    `obj` is the node's object, and then its own `prototype`, or else the object that instances it.
    """
    extras = node.extras if isinstance(node.extras, dict) else {}
    attributes = node.instances.attributes if node.instances else extras
    value: object
    if name == OBJECT_COLOR:
        value = obj.color
    elif name == OBJECT_INDEX:
        value = obj.pass_index
    elif name == OBJECT_RANDOM:
        value = attributes.get(name, _random_of(obj.name))
    elif name == OBJECT_LOCATION:
        places = node.instances.translation if node.instances else np.zeros(3)
        value = places @ world[:3, :3].T + world[:3, 3]
    elif (plain := name.removeprefix(INSTANCE_PROPERTY)) in attributes:
        value = attributes[plain]
    elif plain != name:
        value = _property(plain, obj, prototype)
    else:
        value = _property(name.removeprefix(OBJECT_PROPERTY), prototype)
    return np.atleast_2d(np.asarray(value, np.float32))


def drop_randoms(scene: Scene) -> None:
    """Take from the instances the random numbers that were read for their materials."""
    for node in scene.nodes:
        if node.instances:
            node.instances.attributes.pop(OBJECT_RANDOM, None)
        elif isinstance(node.extras, dict) and OBJECT_RANDOM in node.extras:
            node.extras = {k: v for k, v in node.extras.items() if k != OBJECT_RANDOM} or None


def _property(name: str, *objects: bpy.types.Object) -> object:
    """Look for a custom property and then a built-in one, on each object and then its data."""
    paths = (f'["{bpy.utils.escape_identifier(name)}"]', name)
    blocks = (block for obj in objects for block in (obj, obj.data) if block)
    found = (read_value(block, path) for block in blocks for path in paths)
    return next((v for v in found if v is not None and np.array(v).dtype.kind in "bif"), 0)


def _random_of(name: str) -> float:
    """Return the Random of an object that is no instance: Jenkins's lookup3 of its name's hash."""
    seed = 0
    for byte in name.encode():
        seed = (37 * seed + byte) & _WORD
    start = 0xDEADBEEF + (2 << 2) + 13
    words = [(start + seed) & _WORD, start, start]
    for step, turn in enumerate((14, 11, 25, 16, 4, 14, 24)):
        target, other = (step + 2) % 3, words[(step + 1) % 3]
        words[target] = ((words[target] ^ other) - (other << turn | other >> 32 - turn)) & _WORD
    return words[2] / _WORD
