"""Find one's way through a material's nodes, past reroutes, groups and muted nodes."""

from collections.abc import Iterator
from typing import NamedTuple

import bpy
import numpy as np
from mathutils import Euler, Matrix

from ...common.arrays import Array
from .. import compat


class Socket(NamedTuple):
    socket: bpy.types.NodeSocket
    groups: tuple[bpy.types.Node, ...] = ()  # the group nodes that it lies inside, outermost first

    @property
    def node(self) -> bpy.types.Node:
        return self.socket.node

    @property
    def default(self) -> Array:
        """The value of an input that has no link, or of an RGB or Value node's output."""
        return np.array(getattr(self.socket, "default_value", 0), np.float32, ndmin=1)[:3]

    def inputs(self) -> list["Socket"]:
        """Return the inputs of the same node that are in use."""
        return [Socket(each, self.groups) for each in self.node.inputs if each.enabled]

    def input(self, name: str) -> "Socket":
        return next(each for each in self.inputs() if each.socket.name == name)

    def path(self) -> list["Socket"]:
        """Return this input and the sockets that only pass its value on, back to where that arises.

        The last is the output of a node that computes something, or else an input with no link.
        """
        path = [self]
        while links := [k for k in path[-1].socket.links if k.is_valid and not k.is_muted]:
            output = Socket(links[0].from_socket, path[-1].groups)
            if (passed := output._passed()) is None:
                return [*path, output]
            if not passed:
                break
            path += [output, passed[0]]
        return path

    def source(self) -> "Socket | None":
        """Return the output that feeds this input."""
        return last if (last := self.path()[-1]).socket.is_output else None

    def _passed(self) -> list["Socket"] | None:
        """Return the input that this output repeats, if any, or None if its node computes it."""
        node, output, groups = self.node, self.socket, self.groups
        if node.type == "REROUTE":
            passed = node.inputs[:]
        elif node.mute:
            passed = [link.from_socket for link in node.internal_links if link.to_socket == output]
        elif node.type == "GROUP_INPUT" and groups:
            passed, groups = _matching(groups[-1].inputs[:], output), groups[:-1]
        elif tree := getattr(node, "node_tree", None):
            ends = [n for n in tree.nodes if n.type == "GROUP_OUTPUT" and n.is_active_output]
            passed, groups = _matching(ends[0].inputs[:] if ends else [], output), (*groups, node)
        else:
            return None
        return [Socket(each, groups) for each in passed]


def _matching(
    sockets: list[bpy.types.NodeSocket], other: bpy.types.NodeSocket
) -> list[bpy.types.NodeSocket]:
    return [socket for socket in sockets if socket.identifier == other.identifier]


def nodes_in(tree: bpy.types.NodeTree | None) -> Iterator[bpy.types.Node]:
    """Yield the tree's nodes, and those inside its groups."""
    for node in tree.nodes if tree else ():
        yield node
        yield from nodes_in(getattr(node, "node_tree", None))


def surface_of(material: bpy.types.Material) -> Socket | None:
    """Return the Surface input of the output node that Blender uses."""
    tree = material.node_tree if compat.uses_nodes(material) else None
    outputs = (tree.get_output_node(target) for target in ("EEVEE", "CYCLES")) if tree else ()
    output = next(filter(None, outputs), None)
    return Socket(output.inputs["Surface"]) if output else None


def name_of(node: bpy.types.Node) -> str:
    return node.label or node.name


def upstream(socket: Socket) -> list[Socket]:
    """Return the outputs that an input depends on, the nearest first."""
    found: dict[Socket, None] = {}
    pending = [socket]
    for each in pending:  # the list grows as it is walked
        if (source := each.source()) and source not in found:
            found[source] = None
            pending += source.inputs()
    return list(found)


class Coordinates(NamedTuple):
    """Where an Image Texture node looks its image up."""

    uv_map: str  # empty for a mesh's default
    matrix: Array  # 2x3, through which the UVs pass
    are_uvs: bool  # and not, say, generated coordinates, or UVs that are distorted or sheared
    is_plain: bool  # a UV map, through at most one Mapping node that holds its own values


def coordinates_of(image: Socket) -> Coordinates:
    """Follow the Vector input of the node that has this output."""
    source, matrix, plain = image.input("Vector").source(), np.eye(4), []
    while source and (step := _affine_step(source)) is not None:
        matrix = matrix @ step
        plain.append(
            source.node.type == "MAPPING" and not any(map(Socket.source, source.inputs()[1:]))
        )
        source = source.inputs()[0].source()
    reader = source and source.node
    name = getattr(reader, "uv_map", "") or getattr(reader, "attribute_name", "")
    is_attribute = bool(source and source.node.type == "ATTRIBUTE")
    are_uvs = not source or is_attribute or source.socket.name == "UV"
    are_uvs &= getattr(image.node, "projection", "") == "FLAT"
    across, along = matrix[:2, :2].T
    are_uvs &= bool(abs(across @ along) <= 1e-4 * np.linalg.norm(across) * np.linalg.norm(along))
    return Coordinates(
        name, matrix[:2, (0, 1, 3)], are_uvs, plain in ([], [True]) and not is_attribute
    )


def _affine_step(output: Socket) -> Array | None:
    """Return the matrix of a Mapping or Vector Math node whose other inputs are constant."""
    ends = {each.socket.identifier: each.path()[-1] for each in output.inputs()[1:]}
    if any(end.socket.is_output and end.node.type != "VALUE" for end in ends.values()):
        return None
    given = {name: np.resize(end.default, 3).tolist() for name, end in ends.items()}
    if isinstance(node := output.node, bpy.types.ShaderNodeMapping):
        turn = Euler(given["Rotation"])
        step = np.array(Matrix.LocRotScale(given.get("Location"), turn, given["Scale"]), float)
        return np.linalg.pinv(step) if node.vector_type == "TEXTURE" else step
    if not isinstance(node, bpy.types.ShaderNodeVectorMath) or len(given) != 1:
        return None
    (value,) = given.values()
    if node.operation in ("ADD", "SUBTRACT"):
        return np.array(
            Matrix.Translation(np.multiply(value, 1 if node.operation == "ADD" else -1))
        )
    return np.diag([*value, 1]) if node.operation in ("MULTIPLY", "SCALE") else None
