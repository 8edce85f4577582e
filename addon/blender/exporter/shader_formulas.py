"""Read what a material's nodes compute as a formula of attributes and constants."""

from collections.abc import Callable
from itertools import pairwise

import bpy
import numpy as np

from ...model.formulas import ALPHA_OF, COLOR_OF, OF_OBJECT, Formula, apply, constant
from ...model.shader_math import BLENDS, LUMINANCE, MATH, operand_count
from ..data.gltf.photometry import blackbody
from .shader_graph import Socket, name_of

# These stand for what no formula can give. They occur only as factors of a whole formula.
TEXTURE, UNKNOWN = Formula("TEXTURE"), Formula("UNKNOWN")
ZERO, ONE = constant(0), constant(1)
OBJECT_COLOR, OBJECT_RANDOM, OBJECT_INDEX, OBJECT_LOCATION = (
    f"{OF_OBJECT}{name}" for name in ("Color", "Random", "Object Index", "Location")
)
# How the names begin of what an Attribute node reads from an object, or from an instance.
OBJECT_PROPERTY, INSTANCE_PROPERTY = f"{OF_OBJECT}OBJECT.", f"{OF_OBJECT}INSTANCER."
_MEAN = constant((1 / 3,) * 3)
_TABLE = np.linspace(0, 1, 257).tolist()  # where Blender samples ramps and curves too


class FormulaReader:
    """Comes as near as a product with one texture can, and lists the nodes that it `skipped`."""

    def __init__(self, material: bpy.types.Material) -> None:
        self._material = material
        self._outputs: dict[Socket, Formula] = {}
        self.skipped: dict[str, None] = {}

    def of(self, socket: Socket) -> Formula:
        """Return the value that arrives at an input."""
        path = socket.path()
        formula = (
            self._output(path[-1]) if path[-1].socket.is_output else constant(path[-1].default)
        )
        for source, target in pairwise(each.socket.type for each in reversed(path)):
            if source in ("RGBA", "VECTOR") and target not in ("RGBA", "VECTOR", "SHADER"):
                formula = _weighted(formula, constant(LUMINANCE) if source == "RGBA" else _MEAN)
        return formula

    def mixed(self, node: bpy.types.Node, mode: str, share: Formula, *sides: Formula) -> Formula:
        """Return a blend of two values, or the first that is known if that cannot be expressed."""
        first, second = sides
        if share.equals(0):
            return first
        if share.equals(1) and mode in ("MIX", "MULTIPLY"):
            return second if mode == "MIX" else apply("MULTIPLY", first, second)
        if mode == "MULTIPLY":
            return apply("MULTIPLY", first, self.mixed(node, "MIX", share, ONE, second))
        if all(map(is_computable, (share, *sides))):
            return apply(f"BLEND_{mode}", share, *sides)
        if UNKNOWN not in (share, *sides):
            self._skip(node)
        textured = [side for side in sides if TEXTURE in side.factors()]
        return next(iter(textured), second if first is UNKNOWN else first)

    def _skip(self, node: bpy.types.Node) -> Formula:
        self.skipped[name_of(node)] = None
        return UNKNOWN

    def _applied(self, node: bpy.types.Node, operation: str, *operands: Formula) -> Formula:
        if operation == "MULTIPLY" or all(map(is_computable, operands)):
            return apply(operation, *operands)
        if UNKNOWN not in operands:  # or else the cause has been named
            self._skip(node)
        return next(operand for operand in operands if not is_computable(operand))

    def _output(self, output: Socket) -> Formula:
        if output not in self._outputs:
            read = _READERS.get(output.node.type)
            self._outputs[output] = (read and read(self, output)) or self._skip(output.node)
        return self._outputs[output]

    def _operands(self, output: Socket) -> list[Formula]:
        return [self.of(each) for each in output.inputs()]

    def _attribute(self, output: Socket) -> Formula | None:
        node, kind = output.node, getattr(output.node, "attribute_type", "GEOMETRY")
        name = getattr(node, "layer_name", "") or getattr(node, "attribute_name", "")
        if kind == "VIEW_LAYER" or (kind, name) == ("GEOMETRY", "position"):
            return None
        name = name if kind == "GEOMETRY" else f"{OF_OBJECT}{kind}.{name}"
        if output.socket.name == "Alpha":
            return Formula(ALPHA_OF, attribute=name)
        color = Formula(COLOR_OF, attribute=name)
        return _weighted(color, _MEAN) if output.socket.type == "VALUE" else color

    def _object_info(self, output: Socket) -> Formula:
        if (name := output.socket.name) == "Material Index":
            return constant(self._material.pass_index)
        if name == "Alpha":
            return Formula(ALPHA_OF, attribute=OBJECT_COLOR)
        return Formula(COLOR_OF, attribute=f"{OF_OBJECT}{name}")

    def _filter(self, output: Socket) -> Formula:
        """Read a node whose inputs are the operands of the operation that has its name."""
        return self._applied(output.node, output.node.type, *self._operands(output))

    def _math(self, output: Socket) -> Formula | None:
        node, operands = output.node, self._operands(output)
        operation = getattr(node, "operation", "").replace("SCALE", "MULTIPLY")
        if operation not in MATH:
            return None
        result = self._applied(node, operation, *operands[: operand_count(operation)])
        return _clamped(result) if getattr(node, "use_clamp", False) else result

    def _mix(self, output: Socket) -> Formula | None:
        node, (share, *sides) = output.node, self._operands(output)
        is_color = output.socket.type == "RGBA"
        if (mode := getattr(node, "blend_type", "") if is_color else "MIX") not in BLENDS:
            return None
        share = _clamped(share) if getattr(node, "clamp_factor", True) else share
        result = self.mixed(node, mode, share, *sides)
        clamps = getattr(node, "clamp_result", False) or getattr(node, "use_clamp", False)
        return _clamped(result) if is_color and clamps else result

    def _separate(self, output: Socket) -> Formula | None:
        (color,), mode = self._operands(output), getattr(output.node, "mode", "RGB")
        if mode == "HSL":
            return None
        color = color if mode == "RGB" else self._applied(output.node, "TO_HSV", color)
        return _weighted(color, constant([each == output.socket for each in output.node.outputs]))

    def _combine(self, output: Socket) -> Formula | None:
        if (mode := getattr(output.node, "mode", "RGB")) == "HSL":
            return None
        color = self._applied(output.node, "COMBINE", *self._operands(output))
        return color if mode == "RGB" else self._applied(output.node, "FROM_HSV", color)

    def _blackbody(self, output: Socket) -> Formula | None:
        (kelvin,) = self._operands(output)
        return constant(blackbody(kelvin.rows.item(0))) if kelvin.is_constant else None

    def _ramp(self, output: Socket) -> Formula:
        ramp: bpy.types.ColorRamp = output.node.color_ramp  # type: ignore[attr-defined]
        colors = np.array([ramp.evaluate(place) for place in _TABLE])
        table = constant(colors[:, :3] if output.socket.type == "RGBA" else colors[:, 3:])
        return self._applied(output.node, "LOOK_UP", table, *self._operands(output))

    def _curves(self, output: Socket) -> Formula:
        mapping: bpy.types.CurveMapping = output.node.mapping  # type: ignore[attr-defined]
        mapping.initialize()
        curves, places = mapping.curves[:], _TABLE
        if len(curves) == 4:  # the last is for all channels, and comes first
            places = [mapping.evaluate(curves[3], place) for place in places]
        table = constant([[mapping.evaluate(c, place) for c in curves[:3]] for place in places])
        share, value = self._operands(output)
        curved = self._applied(output.node, "LOOK_UP", table, value)
        return self.mixed(output.node, "MIX", share, value, curved)

    def _map_range(self, output: Socket) -> Formula | None:
        node, (value, start, end, low, high, *_) = output.node, self._operands(output)
        if getattr(node, "interpolation_type", "") != "LINEAR":
            return None
        if not all(map(is_computable, (value, start, end, low, high))):
            return self._applied(node, "CLAMP", value, start, end, low, high)
        share = apply("DIVIDE", apply("SUBTRACT", value, start), apply("SUBTRACT", end, start))
        return apply("BLEND_MIX", _clamped(share) if node.clamp else share, low, high)  # type: ignore[attr-defined]


_READERS: dict[str, Callable[[FormulaReader, Socket], Formula | None]] = {
    "TEX_IMAGE": lambda *_: TEXTURE,
    **dict.fromkeys(("RGB", "VALUE"), lambda _, output: constant(output.default)),
    "LIGHT_PATH": lambda _, output: constant(output.socket.name == "Is Camera Ray"),
    "RGBTOBW": lambda reader, output: _weighted(reader.of(output.inputs()[0]), constant(LUMINANCE)),
    **dict.fromkeys(("VERTEX_COLOR", "ATTRIBUTE"), FormulaReader._attribute),
    "OBJECT_INFO": FormulaReader._object_info,
    **dict.fromkeys(
        ("GAMMA", "BRIGHTCONTRAST", "HUE_SAT", "INVERT", "CLAMP"), FormulaReader._filter
    ),
    **dict.fromkeys(("MATH", "VECT_MATH"), FormulaReader._math),
    **dict.fromkeys(("MIX", "MIX_RGB"), FormulaReader._mix),
    **dict.fromkeys(("SEPARATE_COLOR", "SEPXYZ"), FormulaReader._separate),
    **dict.fromkeys(("COMBINE_COLOR", "COMBXYZ"), FormulaReader._combine),
    "BLACKBODY": FormulaReader._blackbody,
    "VALTORGB": FormulaReader._ramp,
    **dict.fromkeys(("CURVE_RGB", "CURVE_FLOAT"), FormulaReader._curves),
    "MAP_RANGE": FormulaReader._map_range,
}


def is_computable(formula: Formula) -> bool:
    return not {TEXTURE, UNKNOWN}.intersection(formula.factors())


def _clamped(formula: Formula) -> Formula:
    return apply("CLAMP", formula, ZERO, ONE) if is_computable(formula) else formula


def _weighted(color: Formula, weights: Formula) -> Formula:
    """Return a sum of its channels. In a product with a texture, each factor is summed alone."""
    if is_computable(color):
        return apply("DOT_PRODUCT", color, weights)
    if color.operands:
        return apply("MULTIPLY", *(_weighted(each, weights) for each in color.operands))
    return color
