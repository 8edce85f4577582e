"""Complete a material's definition with what multiplies its base colour and its alpha.

Blender's exporter finds the textures, but passes over most of the nodes around them in silence.
"""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

import bpy
import numpy as np

from ...common.records import Json
from ...model.formulas import COLOR_OF, OF_OBJECT, Formula, apply
from ...model.scene import Material, TintFactor
from ...model.tints import product_of, with_constants_in_definition
from .shader_formulas import ONE, TEXTURE, UNKNOWN, ZERO, FormulaReader, is_computable
from .shader_graph import Socket, name_of, surface_of

_LIT = {"BSDF_PRINCIPLED": "Base Color", "BSDF_DIFFUSE": "Color"}
_FACTORS = ["Metallic", "Roughness"]
_EMISSION = ("Emission Color", "Emission Strength")
_GLOWING = ("EMISSION", "BACKGROUND")
_CUT_OUT = ({"SUBTRACT"}, {"ROUND", "LESS_THAN", "GREATER_THAN"})  # an alpha mask's last nodes
_UNLIT, _STRENGTH = "KHR_materials_unlit", "KHR_materials_emissive_strength"


class _Surface(NamedTuple):
    color: Formula | None = None  # None if the shader has no colour that glTF knows
    alpha: Formula = ONE
    is_lit: bool = False
    # The linked inputs that glTF can take from a texture or a factor, but not from the vertices.
    others: Mapping[str, Formula] = MappingProxyType({})


def complete_surface(source: bpy.types.Material, material: Material) -> list[str]:
    """Set its tint and its factors, and return the parts that glTF has no form for."""
    definition, material.tint = material.definition, ()
    if not (socket := surface_of(source)):
        return []
    reader = _SurfaceReader(source, is_masked=definition["alphaMode"] == "MASK")
    surface = reader.surface(socket)
    lacking = [f"the node {name}" for name in reader.formulas.skipped] + reader.lacking
    lacking += ["the displacement"] * bool(socket.input("Displacement").source())
    lacking += ["the volume"] * bool(socket.input("Volume").source() and not socket.source())
    _set_constants(definition, surface.others)
    if surface.color and surface.color.attributes() and not surface.is_lit:
        _make_unlit(definition)
    if surface.color and (surface.is_lit or _UNLIT in definition["extensions"]):
        lacking += _set_base_color(material, surface.color.factors(), surface.alpha.factors())
    return lacking


def _set_base_color(material: Material, colors: list[Formula], alphas: list[Formula]) -> list[str]:
    """Share the factors out between the definition and the tint, and return what neither takes."""
    definition, pbr = material.definition, material.definition["pbrMetallicRoughness"]
    tint = tuple(
        TintFactor(factor, is_alpha)
        for factors, is_alpha in ((colors, False), (alphas, True))
        for factor in factors
        if is_computable(factor)
    )
    if any(is_computable(each) and not each.equals(1) for each in alphas):
        definition["alphaMode"] = definition["alphaMode"].replace("OPAQUE", "BLEND")
    if colors != [UNKNOWN]:  # or else Blender's exporter may know better
        pbr["baseColorFactor"] = [1.0] * 4
    pbr["baseColorFactor"] = [*pbr.get("baseColorFactor", [1.0] * 3)[:3], 1.0]
    material.definition, material.tint = with_constants_in_definition(definition, tint)
    painted = (each.attribute for each in colors if each.operation == COLOR_OF)
    if (name := next((n for n in painted if not n.startswith(OF_OBJECT)), None)) is not None:
        material.colored, material.attributes["Color"] = True, name
    is_bright = not material.tint and product_of(tint, {}, 1)[0, :3].max() > 1.01
    faults = {
        "the image in the colour": TEXTURE in colors and "baseColorTexture" not in pbr,
        "the image in the alpha": TEXTURE in alphas and definition["alphaMode"] == "OPAQUE",
        "the second image in the colour": colors.count(TEXTURE) > 1,
        "the second image in the alpha": alphas.count(TEXTURE) > 1,
        "the part of the colour above 1": is_bright,
    }
    return [part for part, is_lacking in faults.items() if is_lacking]


def _set_constants(definition: Json, inputs: Mapping[str, Formula]) -> None:
    """Set the other factors that nodes work out from constants."""
    for name in _FACTORS:
        if name in inputs and inputs[name].is_constant:
            factor = float(inputs[name].rows.clip(0, 1).item(0))
            definition["pbrMetallicRoughness"][f"{name.lower()}Factor"] = factor
    if "Emission" in inputs and inputs["Emission"].is_constant:
        glow = np.resize(inputs["Emission"].rows.clip(0), 3)
        strength = max(1.0, float(glow.max()))
        definition["emissiveFactor"] = (glow / strength).tolist()
        definition["extensions"].pop(_STRENGTH, None)
        if strength > 1:
            definition["extensions"][_STRENGTH] = {"emissiveStrength": strength}


def _make_unlit(definition: Json) -> None:
    """Turn an emission into an unlit colour, since attributes cannot tint an emission in glTF."""
    if texture := definition.pop("emissiveTexture", None):
        definition["pbrMetallicRoughness"]["baseColorTexture"] = texture
    definition.pop("emissiveFactor", None)
    definition["extensions"] = {_UNLIT: {}}


class _SurfaceReader:
    def __init__(self, material: bpy.types.Material, is_masked: bool) -> None:
        self.formulas, self._is_masked = FormulaReader(material), is_masked
        self.lacking: list[str] = []

    def surface(self, shader: Socket) -> _Surface:
        read = self.formulas.of
        if not (source := shader.source()):
            return _Surface()
        node, inputs = source.node, source.inputs()
        if source.socket.type != "SHADER":
            return _Surface(read(shader))
        if node.type in _GLOWING:
            return _Surface(apply("MULTIPLY", read(inputs[0]), read(inputs[1])))
        if node.type == "BSDF_TRANSPARENT":
            return _Surface(alpha=ZERO)
        if node.type in ("MIX_SHADER", "ADD_SHADER"):
            return self._mixture(source)
        if node.type not in _LIT:
            self.lacking.append(f"the node {name_of(node)}")
            return _Surface()
        color = read(source.input(_LIT[node.type]))
        if node.type != "BSDF_PRINCIPLED":
            return _Surface(color, is_lit=True)
        linked = {each.socket.name: each for each in inputs if each.socket.is_linked}
        others = {name: read(linked[name]) for name in _FACTORS if name in linked}
        if not linked.keys().isdisjoint(_EMISSION):
            others["Emission"] = apply("MULTIPLY", *(read(source.input(n)) for n in _EMISSION))
        self.lacking += [f"the attribute in the {n}" for n, f in others.items() if f.attributes()]
        return _Surface(color, self._alpha(source.input("Alpha")), True, others)

    def _mixture(self, output: Socket) -> _Surface:
        *factor, one, other = output.inputs()
        sides = first, second = self.surface(one), self.surface(other)
        ranked = sorted(sides, key=lambda side: (not side.is_lit, not side.color))
        unlike = not factor or first.is_lit != second.is_lit
        if unlike and (dropped := ranked[1].color) and dropped.attributes():
            self.lacking.append("the attribute in the second shader")
        if not factor:
            return ranked[0]
        node, mixed = output.node, self.formulas.mixed
        if first.alpha is ZERO or second.alpha is ZERO:
            share = self._alpha(factor[0])
            share = share if first.alpha is ZERO else mixed(node, "MIX", share, ONE, ZERO)
            return ranked[0]._replace(alpha=apply("MULTIPLY", share, ranked[0].alpha))
        if not (first.color and second.color and first.is_lit == second.is_lit):
            return ranked[0]
        share = self.formulas.of(factor[0])
        is_opaque = first.alpha.equals(1) and second.alpha.equals(1)
        alpha = ONE if is_opaque else mixed(node, "MIX", share, first.alpha, second.alpha)
        return _Surface(mixed(node, "MIX", share, first.color, second.color), alpha, first.is_lit)

    def _alpha(self, socket: Socket) -> Formula:
        """Read it from before the nodes that Blender's exporter has made a cutoff of."""
        for operations in _CUT_OUT if self._is_masked else ():
            if (source := socket.source()) and getattr(source.node, "operation", "") in operations:
                feeders = {each: each.source() for each in source.inputs()}
                varying = (
                    each for each, fed in feeders.items() if fed and fed.node.type != "VALUE"
                )
                socket = next(varying, socket)
        return self.formulas.of(socket)
