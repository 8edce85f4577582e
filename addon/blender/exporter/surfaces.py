"""Complete a material's definition with what multiplies its base colour and its alpha.

Blender's exporter finds the textures, but passes over most of the nodes around them in silence.
"""

from typing import NamedTuple

import bpy

from ...common.records import Json
from ...model.formulas import COLOR_OF, OF_OBJECT, Formula, apply
from ...model.scene import Material, TintFactor
from ...model.tints import with_constants_in_definition
from .shader_formulas import ONE, TEXTURE, UNKNOWN, ZERO, FormulaReader, is_computable
from .shader_graph import Socket, surface_of

_LIT = {"BSDF_PRINCIPLED": "Base Color", "BSDF_DIFFUSE": "Color"}
_GLOWING = ("EMISSION", "BACKGROUND")
_CUT_OUT = ({"SUBTRACT"}, {"ROUND", "LESS_THAN", "GREATER_THAN"})  # an alpha mask's last nodes
_UNLIT = "KHR_materials_unlit"
# The inputs that glTF can take from a texture, but not from the vertices.
_OTHER_INPUTS = ("Metallic", "Roughness", "Emission Color", "Emission Strength")


class _Surface(NamedTuple):
    color: Formula | None = None  # None if the shader has no colour that glTF knows
    alpha: Formula = ONE
    is_lit: bool = False


def complete_surface(source: bpy.types.Material, material: Material) -> list[str]:
    """Set its tint and its base colour factor, and return the parts that glTF has no form for."""
    definition, material.tint = material.definition, ()
    if not (socket := surface_of(source)):
        return []
    reader = _SurfaceReader(source, is_masked=definition["alphaMode"] == "MASK")
    color, alpha, is_lit = reader.surface(socket)
    lacking = [f"the node {name}" for name in reader.formulas.skipped] + reader.lacking
    if color and color.attributes() and not is_lit:
        _make_unlit(definition)
    if not color or not (is_lit or _UNLIT in definition["extensions"]):
        return lacking
    pbr, colors, alphas = definition["pbrMetallicRoughness"], color.factors(), alpha.factors()
    if TEXTURE in (*colors, *alphas) and "baseColorTexture" not in pbr:
        lacking.append("the image in the colour or the alpha")
    elif max(colors.count(TEXTURE), alphas.count(TEXTURE)) > 1:
        lacking.append("the second image in the colour or the alpha")
    if not alpha.equals(1) and is_computable(alpha) and definition["alphaMode"] == "OPAQUE":
        definition["alphaMode"] = "BLEND"
    pbr["baseColorFactor"] = [1.0] * 4
    material.tint = tuple(
        TintFactor(factor, is_alpha)
        for factors, is_alpha in ((colors, False), (alphas, True))
        for factor in factors
        if factor not in (TEXTURE, UNKNOWN)
    )
    material.definition, material.tint = with_constants_in_definition(definition, material.tint)
    painted = (each.attribute for each in colors if each.operation == COLOR_OF)
    if (name := next((n for n in painted if not n.startswith(OF_OBJECT)), None)) is not None:
        material.colored, material.attributes["Color"] = True, name
    return lacking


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
            self.lacking.append(f"the node {node.label or node.name}")
            return _Surface()
        color = read(source.input(_LIT[node.type]))
        if node.type != "BSDF_PRINCIPLED":
            return _Surface(color, is_lit=True)
        self.lacking += [
            f"the attribute in the {name}"
            for name in _OTHER_INPUTS
            if source.input(name).socket.is_linked and read(source.input(name)).attributes()
        ]
        return _Surface(color, self._alpha(source.input("Alpha")), is_lit=True)

    def _mixture(self, output: Socket) -> _Surface:
        *factor, one, other = output.inputs()
        sides = first, second = self.surface(one), self.surface(other)
        ranked = sorted(sides, key=lambda side: (not side.is_lit, not side.color))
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
