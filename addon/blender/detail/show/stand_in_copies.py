"""Copy all that lies between an instancer and its proxies, so that the copies can be coarser.

Blender cannot tell such a stand-in from its source in a picture. It has the same settings, parent
and animation, the same place in its collection, and a name that sorts and hashes alike.
"""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import cast

import bpy

from ... import compat
from ...data import stand_ins, view_modifier
from ...data.cached_meshes import instances_children, is_cached, own_mesh
from ...data.stand_ins import SOURCE, Block
from ..uses.survey import is_simulated

_HASH_FACTOR, _HASH_DIGITS = 37, 7  # Blender's `BLI_hash_string`; 37 ** 7 is over 2 ** 32
_SUFFIX_LENGTH = len("..9999") + _HASH_DIGITS

_Reference = tuple[object, str]  # something that points to a datablock, and the property that does


class LevelCopies:
    """The stand-ins of one level. `made` has them by the `session_uid`s of their sources."""

    def __init__(self, level: int, made: dict[int, bpy.types.ID], in_render: bool) -> None:
        self.made, self._level, self._in_render = made, level, in_render
        self._needs: dict[bpy.types.ID, bool] = {}

    def of(self, block: Block) -> Block:
        """Return a datablock's stand-in, or the datablock itself if it leads to no proxy."""
        if block.session_uid not in self.made:
            if not self._needs_one(block):
                return block
            copy = self._copy(block)
            if isinstance(copy, bpy.types.Collection):
                self._replace_members(copy)
            else:
                self._replace_references(copy)
        return cast(Block, self.made[block.session_uid])

    def _needs_one(self, block: bpy.types.ID) -> bool:
        if block not in self._needs:
            self._needs[block] = False  # which stands if the references form a cycle
            self._needs[block] = _can_be_copied(block) and (
                _is_plain_proxy(block) or any(map(self._needs_one, _used_by(block)))
            )
        return self._needs[block]

    def _copy(self, block: bpy.types.ID) -> bpy.types.ID:
        copy = self.made[block.session_uid] = block.copy()
        copy[SOURCE], copy.use_fake_user = block, False
        if not isinstance(copy, bpy.types.Object | bpy.types.Collection):
            copy.name = stand_ins.NAME
            return copy
        for number in itertools.count(self._level, 100):
            copy.name = wanted = _with_hash_of(block.name, f"{block.name}..{number}")
            if copy.name == wanted:
                break
        return copy

    def _mesh_for(self, obj: bpy.types.Object) -> bpy.types.Mesh:
        """Return a copy while the user can work, as Blender applies nothing to a shared mesh."""
        mesh = own_mesh(obj)
        if self._in_render:
            return mesh
        if mesh.session_uid not in self.made:
            copy = self._copy(mesh)
            copy.property_unset("paged_geometry")
            copy[SOURCE] = obj  # a pointer to the mesh would count as a user too
        return cast(bpy.types.Mesh, self.made[mesh.session_uid])

    def _replace_references(self, copy: bpy.types.ID) -> None:
        if isinstance(copy, bpy.types.Object):
            stand_ins.withdraw(copy)
            view_modifier.remove(copy)
            if copy.type == "MESH":
                copy.data = self._mesh_for(stand_ins.source_of(copy))
            for modifier in _node_modifiers(copy):
                for identifier, block in compat.modifier_datablocks(modifier).items():
                    compat.set_modifier_value(modifier, identifier, self.of(block))
        for owner, name in _references(copy):
            if (stand_in := self.of(getattr(owner, name))) != getattr(owner, name):
                setattr(owner, name, stand_in)

    def _replace_members(self, copy: bpy.types.Collection) -> None:
        """Link them all anew, since an instance's ID counts its place in the collection."""
        objects, children = list(copy.objects), list(copy.children)
        sort_keys = Counter(_sort_key(member) for member in (*objects, *children))

        def replaced(member: Block) -> Block:
            return self.of(member) if sort_keys[_sort_key(member)] == 1 else member

        for obj in objects:
            copy.objects.unlink(obj)
            copy.objects.link(replaced(obj))
        for child in children:
            copy.children.unlink(child)
            copy.children.link(replaced(child))


def _is_plain_proxy(block: bpy.types.ID) -> bool:
    return (
        isinstance(block, bpy.types.Object)
        and block.type == "MESH"
        and is_cached(own_mesh(block))
        and not view_modifier.has_others(block)
    )


def _can_be_copied(block: bpy.types.ID) -> bool:
    if isinstance(block, bpy.types.NodeTree):
        return True
    if isinstance(block, bpy.types.Object) and (is_simulated(block) or instances_children(block)):
        return False
    return len(block.name.encode()) + _SUFFIX_LENGTH <= compat.LONGEST_NAME


def _node_modifiers(obj: bpy.types.Object) -> list[bpy.types.NodesModifier]:
    return [
        modifier
        for modifier in obj.modifiers
        if isinstance(modifier, bpy.types.NodesModifier)
        and modifier.name not in (stand_ins.NAME, view_modifier.NAME)
    ]


def _references(block: bpy.types.ID) -> list[_Reference]:
    """Return the properties through which an object or a node group can instance something."""
    found: list[_Reference] = []
    if isinstance(block, bpy.types.Object):
        found += [(block, "instance_collection")]
        found += [(modifier, "node_group") for modifier in _node_modifiers(block)]
    for node in block.nodes if isinstance(block, bpy.types.NodeTree) else ():
        found += [(node, name) for name in ("object", "collection", "node_tree")]
        found += [(s, "default_value") for s in node.inputs if s.type in ("OBJECT", "COLLECTION")]
    return [(owner, name) for owner, name in found if getattr(owner, name, None)]


def _used_by(block: bpy.types.ID) -> Iterator[bpy.types.ID]:
    yield from (stand_ins.source_of(getattr(*reference)) for reference in _references(block))
    if isinstance(block, bpy.types.Collection):
        yield from (*block.objects, *block.children)
    for modifier in _node_modifiers(block) if isinstance(block, bpy.types.Object) else ():
        yield from compat.modifier_datablocks(modifier).values()


def _sort_key(block: bpy.types.ID) -> str:
    """Return what Collection Info sorts by. A suffix could reorder members that tie in it."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", block.name.lower())


def _with_hash_of(name: str, start: str) -> str:
    """Complete a name to have another's hash, from which instances get their random values."""
    missing = (_hash(name) - _hash(start + "A" * _HASH_DIGITS)) % 2**32
    digits = (missing // _HASH_FACTOR**place % _HASH_FACTOR for place in range(_HASH_DIGITS))
    return start + "".join(chr(ord("A") + digit) for digit in digits)[::-1]


def _hash(name: str) -> int:
    return functools.reduce(lambda total, byte: total * _HASH_FACTOR + byte, name.encode(), 0)
