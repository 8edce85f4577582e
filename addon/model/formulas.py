"""A colour or a number that a material works out from attributes, apart from any mesh."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ..common.arrays import Array
from ..common.records import Json, Record
from .shader_math import OPERATIONS, operand_count

CONSTANT, COLOR_OF, ALPHA_OF = "CONSTANT", "COLOR_OF", "ALPHA_OF"
# How the names begin of the attributes that a whole object or instance has, and no vertex.
OF_OBJECT = ".object."
_MISSING = np.array([[0, 0, 0, 1]], np.float32)


@dataclass(frozen=True, eq=False)
class Formula:
    """A constant, a part of an attribute, or one of the shader `OPERATIONS` on other formulas."""

    operation: str
    operands: tuple["Formula", ...] = ()
    attribute: str = ""  # empty for a mesh's default colours
    rows: Array = field(default_factory=lambda: _MISSING[:, 3:])  # a constant's; a table has many

    @property
    def is_constant(self) -> bool:
        return self.operation == CONSTANT

    def equals(self, value: float) -> bool:
        return self.is_constant and bool((self.rows == value).all())

    def steps(self) -> list["Formula"]:
        """Return each of its parts once, after that part's operands."""
        done: dict[Formula, None] = {}
        pending = [self]
        while pending:
            if waiting := [each for each in pending[-1].operands if each not in done]:
                pending += waiting
            else:
                done[pending.pop()] = None
        return list(done)

    def attributes(self) -> set[str]:
        return {step.attribute for step in self.steps() if step.operation in (COLOR_OF, ALPHA_OF)}

    def given(self, values: Mapping[str, Array]) -> "Formula":
        """Return it with these attributes' rows put in, and worked out as far as that allows."""
        done: dict[Formula, Formula] = {}
        for step in self.steps():
            if step.operands:
                done[step] = apply(step.operation, *(done[each] for each in step.operands))
            elif step.is_constant or step.attribute not in values:
                done[step] = step
            else:
                rows = _as_colors(values[step.attribute])
                done[step] = constant(rows[:, :3] if step.operation == COLOR_OF else rows[:, 3:])
        return done[self]

    def values(self, attributes: Mapping[str, Array]) -> Array:
        """Work it out. An attribute that is missing is black, as in Blender."""
        return self.given({n: attributes.get(n, _MISSING) for n in self.attributes()}).rows

    def factors(self) -> list["Formula"]:
        """Return formulas whose product it is."""
        found, pending = [], [self]
        while pending:
            if (each := pending.pop()).operation == "MULTIPLY":
                pending += each.operands[::-1]
            else:
                found.append(each)
        return found


def constant(value: object) -> Formula:
    return Formula(CONSTANT, rows=np.atleast_2d(np.asarray(value, np.float32)))


def apply(operation: str, *operands: Formula) -> Formula:
    """Return the formula of an operation, which is a constant if its operands are."""
    if not all(operand.is_constant for operand in operands):
        return Formula(operation, operands)
    with np.errstate(all="ignore"):  # where there is no result, a shader gives zero
        rows = OPERATIONS[operation](*(operand.rows for operand in operands))
        return constant(np.nan_to_num(rows, posinf=0, neginf=0))


def _as_colors(rows: Array) -> Array:
    """Read numbers as greys, and vectors as opaque colours."""
    if rows.shape[1] >= 4:
        return rows[:, :4]
    colors = np.tile(_MISSING, (len(rows), 1))
    colors[:, : 2 if rows.shape[1] == 2 else 3] = rows
    return colors


def formula_json(formula: Formula) -> list[Json]:
    numbers = {step: number for number, step in enumerate(formula.steps())}

    def details(step: Formula) -> Json:
        if step.is_constant:
            return {"values": step.rows.ravel().tolist(), "width": step.rows.shape[1]}
        operands = [numbers[each] for each in step.operands]
        return {"operands": operands} if operands else {"attribute": step.attribute}

    return [{"operation": step.operation} | details(step) for step in numbers]


def read_formula(holder: Record, key: str) -> Formula:
    """Read what `formula_json` wrote."""
    steps: list[Formula] = []
    for record in holder.children(key, f"{holder.where}, step"):
        operation = record.choice("operation", (CONSTANT, COLOR_OF, ALPHA_OF, *OPERATIONS))
        if operation == CONSTANT:
            values, width = record.numbers("values", None), record.choice("width", (1, 3))
            if not values or len(values) % width:
                record.fail(f"its values are not rows of {width}.")
            steps.append(constant(np.reshape(values, (-1, width))))
        elif operation in OPERATIONS:
            operands = tuple(steps[n] for n in record.indices("operands", len(steps)))
            tables = [n for n, each in enumerate(operands) if len(each.rows) > 1]
            if len(operands) != operand_count(operation) or tables != [0][: operation == "LOOK_UP"]:
                record.fail(f"it has the wrong operands for {operation}.")
            steps.append(Formula(operation, operands))
        else:
            steps.append(Formula(operation, attribute=record.text("attribute")))
    if not steps or len(steps[-1].rows) > 1:
        holder.fail(f"its {key} give no result.")
    return steps[-1]
