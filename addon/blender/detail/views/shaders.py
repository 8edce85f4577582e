"""What a material or a world does to light. A node that is not known here may do anything."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import bpy
import numpy as np

from ....lod.obstacles import UNKNOWN, Material
from ... import compat
from .engines import is_eevee, is_rasterizer, is_workbench

_FAINT = 3  # the dimming of what anything but a metal reflects head on
_MATT = 0.45  # the roughness from which such a reflection shows no shapes
_MATT_SHADERS = {"BSDF_DIFFUSE", "BSDF_SHEEN", "BSDF_VELVET", "SUBSURFACE_SCATTERING"}
_EMITTERS = {"EMISSION", "BACKGROUND"}
_CLEAR_SHADERS = {"BSDF_TRANSPARENT", "HOLDOUT"}
_MIRROR_SHADERS = {"BSDF_GLOSSY", "BSDF_ANISOTROPIC", "BSDF_METALLIC"}
_CLEAR, _TRANSLUCENT = Material(is_lit=False).see_through(), Material().see_through()

Groups = tuple[bpy.types.ShaderNodeGroup, ...]  # those that a node is inside, outermost first


class Shading(NamedTuple):
    surface: Material
    glows: bool = False
    has_volume: bool = False


class _Node(NamedTuple):
    node: bpy.types.Node
    groups: Groups

    def source(self, name: str) -> "_Node | bpy.types.NodeSocket | None":
        socket: bpy.types.NodeSocket | None = self.node.inputs.get(name)
        return _source(socket, self.groups) if socket else None

    def is_linked(self, name: str) -> bool:
        return isinstance(self.source(name), _Node)

    def value(self, name: str, if_varying: float) -> float:
        """Return an input's constant number, a colour's largest, or 0 if there is no such input."""
        source = self.source(name)
        if isinstance(source, _Node):
            return if_varying
        return float(np.ravel(getattr(source, "default_value", 0))[:3].max())

    def upstream(self) -> Iterator["_Node"]:
        """Yield the nodes that are linked to its inputs."""
        sources = (_source(socket, self.groups) for socket in self.node.inputs)
        return (source for source in sources if isinstance(source, _Node))


def of_material(material: bpy.types.Material | None, scene: bpy.types.Scene) -> Shading:
    if is_workbench(scene):  # whose X-ray, culling and transparency are not worth telling apart
        return Shading(_TRANSLUCENT)
    if not material:
        return Shading(Material())
    if not (output := _output(material, scene)):
        return Shading(UNKNOWN)
    shaders = list(_shaders(output.source("Surface")))
    surface = functools.reduce(Material.mixed_with, map(_surface, shaders or [None]))
    if output.is_linked("Displacement"):
        surface = surface._replace(is_bumpy=True)
        if material.displacement_method != "BUMP":
            surface = surface.see_through()
    if is_rasterizer(scene) and (
        material.use_backface_culling or material.use_backface_culling_shadow
    ):
        surface = surface._replace(hides_back=False)
    glows = not is_rasterizer(scene) and any(map(_glows, shaders))
    return Shading(surface, glows, output.is_linked("Volume"))


def world_is_even(world: bpy.types.World, scene: bpy.types.Scene) -> bool:
    """Tell whether a world has one colour all round, and so casts no sharp shadow."""
    output = _output(world, scene)
    shaders = _shaders(output.source("Surface")) if output else ()
    return all(
        shader and shader.node.type in _EMITTERS and not any(shader.upstream())
        for shader in shaders
    )


def world_has_volume(world: bpy.types.World, scene: bpy.types.Scene) -> bool:
    output = _output(world, scene)
    return bool(output and output.is_linked("Volume"))


def _output(block: bpy.types.Material | bpy.types.World, scene: bpy.types.Scene) -> _Node | None:
    tree = block.node_tree if compat.uses_nodes(block) else None
    node = tree and tree.get_output_node("EEVEE" if is_eevee(scene) else "CYCLES")
    return _Node(node, ()) if node else None


def _source(socket: bpy.types.NodeSocket, groups: Groups) -> _Node | bpy.types.NodeSocket:
    """Follow an input through reroutes and groups, to a node or to the socket with its value."""
    link = socket.links[0] if socket.is_linked and socket.links else None
    if not link or link.is_muted or not link.is_valid:
        return socket
    node, name = link.from_node, link.from_socket.identifier
    onward: list[bpy.types.NodeSocket] = []
    if node.mute:
        return _Node(node, groups)
    if node.type == "REROUTE":
        return _source(node.inputs[0], groups) if node.inputs[0].is_linked else _Node(node, groups)
    if node.type == "GROUP_INPUT" and groups:
        onward, inside = list(groups[-1].inputs), groups[:-1]
    elif isinstance(node, bpy.types.ShaderNodeGroup) and node.node_tree:
        outputs = (n for n in node.node_tree.nodes if isinstance(n, bpy.types.NodeGroupOutput))
        onward = [each for output in outputs if output.is_active_output for each in output.inputs]
        inside = (*groups, node)
    found = next((each for each in onward if each.identifier == name), None)
    return _source(found, inside) if found else _Node(node, groups)


def _shaders(source: _Node | bpy.types.NodeSocket | None) -> Iterator[_Node | None]:
    """Yield the shaders that are mixed into one. None stands for an input that has no shader."""
    if not isinstance(source, _Node):
        yield None
    elif source.node.type in ("MIX_SHADER", "ADD_SHADER") and not source.node.mute:
        for socket in source.node.inputs[-2:]:
            yield from _shaders(_source(socket, source.groups))
    else:
        yield source


def _surface(shader: _Node | None) -> Material:
    if not shader:
        return _CLEAR
    kind = None if shader.node.mute else shader.node.type
    if kind in _MATT_SHADERS:
        return Material()
    if kind in _EMITTERS:
        return Material(is_lit=False)
    if kind == "BSDF_TRANSLUCENT":
        return _TRANSLUCENT
    if kind in _CLEAR_SHADERS:
        return _CLEAR
    if kind in _MIRROR_SHADERS:
        return _glossy(shader, 1)
    if kind in ("BSDF_GLASS", "BSDF_REFRACTION"):
        return _glass(shader)
    return _principled(shader) if kind == "BSDF_PRINCIPLED" else UNKNOWN


def _glossy(shader: _Node, dimming: float, layer: str = "") -> Material:
    is_brushed = any(shader.value(name, 1) for name in ("Anisotropy", "Anisotropic"))
    roughness = 0 if is_brushed else shader.value(f"{layer}Roughness", 0)
    if dimming > 1 and roughness >= _MATT:
        return Material()
    is_bumpy = is_brushed or shader.is_linked(f"{layer}Normal")
    return Material(is_bumpy=is_bumpy, reflection_dimming=dimming, blur=min(1, roughness**2))


def _glass(shader: _Node) -> Material:
    glass = _glossy(shader, 1).see_through()
    return glass._replace(
        is_bumpy=glass.is_bumpy or shader.is_linked("IOR"),
        reflection_dimming=_FAINT,
        ior=max(shader.value("IOR", UNKNOWN.ior), 1e-3),
    )


def _principled(shader: _Node) -> Material:
    layers = [Material() if shader.value("Alpha", 0) >= 1 else _TRANSLUCENT]
    if shader.value("Metallic", 1) > 0:
        layers.append(_glossy(shader, 1))
    if shader.value("Specular IOR Level", 1) > 0:
        layers.append(_glossy(shader, _FAINT))
    if shader.value("Coat Weight", 1) > 0:
        layers.append(_glossy(shader, _FAINT, "Coat "))
    if shader.value("Transmission Weight", 1) > 0:
        layers.append(_glass(shader))
    if shader.value("Thin Wall", 1) and shader.value("Subsurface Weight", 1) > 0:
        layers.append(_TRANSLUCENT)
    return functools.reduce(Material.mixed_with, layers)


def _glows(shader: _Node | None) -> bool:
    if not shader or _surface(shader) is UNKNOWN:
        return bool(shader)
    is_lamp = shader.node.type in _EMITTERS
    prefix = "" if is_lamp else "Emission "
    return shader.value(f"{prefix}Strength", 1) * shader.value(f"{prefix}Color", 1) > 0
