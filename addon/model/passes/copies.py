"""Copy a part of a scene, with its rigs and its animation."""

from dataclasses import replace

from ..scene import Node, Scene, Visibility


def with_ancestors(nodes: set[Node]) -> set[Node]:
    found, pending = set(nodes), list(nodes)
    for node in pending:  # the list grows as it is walked
        if node.parent and node.parent not in found:
            found.add(node.parent)
            pending.append(node.parent)
    return found


def empty(node: Node) -> None:
    """Take away all that the node shows, and leave it to place its children."""
    node.mesh = node.instances = node.camera = node.light = node.deformed_by = None


def copy_nodes(scene: Scene, nodes: list[Node], shown: set[Node], parents: list[Node]) -> None:
    """Add a copy of the nodes under each parent. Only those that are `shown` keep their content.

    With a node, `nodes` must have its ancestors and its armature.
    """
    wanted = set(nodes)
    tracks = [(c, at, t) for c in scene.clips for at, t in c.tracks.items() if at[0] in wanted]
    for parent in parents:
        copies = {node: replace(node) for node in nodes}
        switches: dict[Visibility | None, Visibility | None] = {None: parent.visibility}
        for node, copy in copies.items():
            copy.parent = copies[node.parent] if node.parent else parent
            copy.bone = node.bone and replace(node.bone, armature=copies[node.bone.armature])
            copy.visibility = _copied_switch(scene, node.visibility, switches)
            if node in shown:
                copy.deformed_by = node.deformed_by and copies[node.deformed_by]
            else:
                empty(copy)
        for clip, (node, path), track in tracks:
            if node in shown or path != "weights":
                clip.tracks[copies[node], path] = track
        scene.nodes += copies.values()


def _copied_switch(
    scene: Scene, switch: Visibility | None, copies: dict[Visibility | None, Visibility | None]
) -> Visibility | None:
    if switch and switch not in copies:
        copy = copies[switch] = Visibility(
            switch.is_on, _copied_switch(scene, switch.above, copies)
        )
        for clip in scene.clips:
            if track := clip.properties.get((switch, "visible")):
                clip.properties[copy, "visible"] = track
    return copies[switch]
