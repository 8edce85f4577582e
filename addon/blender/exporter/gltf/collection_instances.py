"""Collection instances that hold more than still meshes, as copies of their objects' nodes."""

from collections import defaultdict
from collections.abc import Iterator

import bpy

from ....model.passes.copies import copy_nodes, empty, with_ancestors
from ....model.scene import Node, Scene
from ....model.transform import Transform
from ..evaluation import BECOME_MESHES
from .motion.actions import Repertoires
from .motion.dependencies import Dependencies
from .motion.hair import hair_systems
from .poses import Posed, armature_modifier


class CollectionInstances:
    """Finds them among the chosen objects, and in each other."""

    def __init__(
        self, chosen: list[bpy.types.Object], dependencies: Dependencies, repertoires: Repertoires
    ) -> None:
        self._dependencies, self._repertoires = dependencies, repertoires
        # Each collection's objects, or None if plain instances will do. Inner ones come first.
        self._members: dict[bpy.types.Collection, list[bpy.types.Object] | None] = {}
        self.instancers = {obj for obj in chosen if self._is_copied(_instanced_by(obj))}
        self.instancers |= {
            obj for obj in self._all_members() if self._is_copied(_instanced_by(obj))
        }

    def needed_objects(self) -> set[bpy.types.Object]:
        """Return the objects to copy, with all that places or deforms them."""
        needed, pending = set(), list(self._all_members())
        for obj in pending:  # the list grows as it is walked
            if obj not in needed:
                needed.add(obj)
                modifier = armature_modifier(obj)
                pending += filter(None, (obj.parent, modifier and modifier.object))
        return needed

    def expand(self, scene: Scene, nodes: dict[Posed, Node], chosen: set[bpy.types.Object]) -> None:
        """Make the copies, and then drop the objects that were read only to be copied."""
        if not self.instancers:
            return
        users = defaultdict(list)
        for obj in sorted(self.instancers, key=lambda obj: obj.name_full):
            users[obj.instance_collection].append(nodes[obj])
        for collection, members in self._members.items():
            if members and (parents := users[collection]):
                shown = _content(scene, nodes, set(members))
                if any(offset := (-collection.instance_offset)[:]):
                    parents = [
                        Node("", p, Transform(offset), visibility=p.visibility) for p in parents
                    ]
                needed = with_ancestors(shown)
                copied = [node for node in scene.nodes if node in needed]
                scene.nodes += parents if any(offset) else ()
                copy_nodes(scene, copied, shown, parents)
        shown = _content(scene, nodes, chosen)
        scene.keep_only(shown)
        for node in set(scene.nodes) - shown:
            empty(node)

    def _all_members(self) -> list[bpy.types.Object]:
        return [obj for members in self._members.values() for obj in members or ()]

    def _is_copied(self, collection: bpy.types.Collection | None) -> bool:
        if collection and collection not in self._members:
            members = list(dict.fromkeys(self._shown_in(collection)))
            inner = [self._is_copied(_instanced_by(obj)) for obj in members]
            is_still = not any(inner) and all(map(_is_plain_geometry, members))
            is_still = is_still and not self._dependencies.of(collection).may_change
            self._members[collection] = None if is_still else members
        return bool(collection and self._members[collection])

    def _shown_in(self, collection: bpy.types.Collection) -> Iterator[bpy.types.Object]:
        for obj in collection.objects:
            if not obj.hide_viewport or "hide_viewport" in self._repertoires.animated_paths(obj):
                yield obj
        for child in collection.children:
            if not child.hide_viewport:
                yield from self._shown_in(child)


def _instanced_by(obj: bpy.types.Object) -> bpy.types.Collection | None:
    return obj.instance_collection if obj.instance_type == "COLLECTION" else None


def _is_plain_geometry(obj: bpy.types.Object) -> bool:
    has_more = getattr(obj.data, "shape_keys", None) or armature_modifier(obj)
    has_more = has_more or hair_systems(obj)
    return obj.type in ("MESH", "EMPTY", "POINTCLOUD", *BECOME_MESHES) and not has_more


def _content(scene: Scene, nodes: dict[Posed, Node], objects: set[bpy.types.Object]) -> set[Node]:
    """Return the objects' nodes, with their bones and instances, and the rigs that deform them."""
    scene.sort()
    found, of_objects = {nodes[obj] for obj in objects}, set(nodes.values())
    for node in scene.nodes:
        if node.parent in found and node not in of_objects:
            found.add(node)
    rigs = {node.deformed_by for node in found} | found
    return found | {node for node in scene.nodes if node.bone and node.bone.armature in rigs}
