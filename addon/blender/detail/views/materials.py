"""What a material or a world does to light. A node that is not known here may do anything."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import bpy

from ....lod.obstacles import UNKNOWN, Material
from ... import compat
from ..uses.shader_graph import Link, Node, ShaderGraph
from .engines import is_eevee, is_rasterizer, is_workbench

_FAINT = 3  # the dimming of what anything but a metal reflects head on
_MATT = 0.45  # the roughness from which such a reflection shows no shapes
_MATT_SHADERS = {"BSDF_DIFFUSE", "BSDF_SHEEN", "BSDF_VELVET", "SUBSURFACE_SCATTERING"}
_EMITTERS = {"EMISSION", "BACKGROUND"}
_CLEAR_SHADERS = {"BSDF_TRANSPARENT", "HOLDOUT"}
_MIRROR_SHADERS = {"BSDF_GLOSSY", "BSDF_ANISOTROPIC", "BSDF_METALLIC"}
_CLEAR, _TRANSLUCENT = Material(is_lit=False).see_through(), Material().see_through()


class Shading(NamedTuple):
    surface: Material
    glows: bool = False
    has_volume: bool = False


class _Node(NamedTuple):
    """A node, with what arrives at its inputs."""

    graph: ShaderGraph
    node: Node

    @property
    def kind(self) -> str:
        return self.node.kind

    def links(self, name: str) -> list[Link]:
        """Return the inputs of this name, of which another version of Blender may have none."""
        return [link for link in self.graph.inputs[self.node] if link.input.name == name]

    def is_linked(self, name: str) -> bool:
        return any(link.source for link in self.links(name))

    def value(self, name: str, if_varying: float) -> float:
        """Return an input's constant number, a colour's largest, or 0 if there is no such input."""
        constants = [link.constant() for link in self.links(name)]
        return max((if_varying if c is None else c.ravel()[:3].max() for c in constants), default=0)

    def shaders(self, name: str) -> Iterator["_Node | None"]:
        """Yield the shaders that are mixed into these inputs, and None for each that is empty."""
        for link in self.links(name):
            source = link.source and _Node(self.graph, link.source)
            if source and source.kind in ("MIX_SHADER", "ADD_SHADER"):
                yield from source.shaders("Shader")
            else:
                yield source


def of_material(material: bpy.types.Material | None, scene: bpy.types.Scene) -> Shading:
    if is_workbench(scene):  # whose X-ray, culling and transparency are not worth telling apart
        return Shading(_TRANSLUCENT)
    if not material:
        return Shading(Material())
    if not (output := _output(material, scene)):
        return Shading(UNKNOWN)
    shaders = list(output.shaders("Surface"))
    surface = functools.reduce(Material.mixed_with, map(_surface, shaders))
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
    shaders = filter(None, output.shaders("Surface") if output else ())
    return all(
        shader.kind in _EMITTERS and not (shader.is_linked("Color") or shader.is_linked("Strength"))
        for shader in shaders
    )


def world_has_volume(world: bpy.types.World, scene: bpy.types.Scene) -> bool:
    output = _output(world, scene)
    return bool(output and output.is_linked("Volume"))


def _output(block: bpy.types.Material | bpy.types.World, scene: bpy.types.Scene) -> _Node | None:
    tree = block.node_tree if compat.uses_nodes(block) else None
    node = tree and tree.get_output_node("EEVEE" if is_eevee(scene) else "CYCLES")
    if not (tree and node):
        return None
    graph = ShaderGraph(tree)
    return _Node(graph, Node(node)) if Node(node) in graph.inputs else None


def _surface(shader: _Node | None) -> Material:
    if not shader:
        return _CLEAR
    kind = shader.kind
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
    is_bumpy = is_brushed or any(shader.is_linked(layer + name) for name in ("Normal", "Roughness"))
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
    is_lamp = shader.kind in _EMITTERS
    prefix = "" if is_lamp else "Emission "
    return shader.value(f"{prefix}Strength", 1) * shader.value(f"{prefix}Color", 1) > 0
