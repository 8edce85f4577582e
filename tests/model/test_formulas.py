"""A formula comes back from a cache's JSON, and a damaged one is refused."""

import json
import random

import numpy as np
import pytest

from meshopt_gltf.common.errors import UserError
from meshopt_gltf.common.records import Record
from meshopt_gltf.model.formulas import (
    ALPHA_OF,
    COLOR_OF,
    Formula,
    apply,
    constant,
    formula_json,
    read_formula,
)
from meshopt_gltf.model.shader_math import OPERATIONS, operand_count

PAINT = {"paint": np.random.RandomState(0).rand(5, 4)}


def random_formula(rng):
    made = [Formula(kind, attribute="paint") for kind in (COLOR_OF, ALPHA_OF)]
    made += [constant(rng.random()), constant([rng.random() for _ in range(3)])]
    for name in rng.choices(sorted(OPERATIONS), k=8):
        operands = [*rng.choices(made, k=operand_count(name) - 1), made[-1]]
        if name == "LOOK_UP":
            operands[0] = constant([[0.2], [0.9], [0.4]])
        made.append(apply(name, *operands))
    return made[-1]


@pytest.mark.parametrize("seed", range(40))
def test_it_comes_back_and_damage_is_an_error_or_another_formula(seed):
    formula = random_formula(rng := random.Random(seed))
    steps = json.loads(json.dumps(formula_json(formula)))
    read = read_formula(Record({"steps": steps}, "tint"), "steps")
    assert np.array_equal(read.values(PAINT), formula.values(PAINT))
    for _ in range(20):
        step = rng.choice(damaged := json.loads(json.dumps(steps)))
        step[rng.choice(sorted(step))] = rng.choice([None, 3, [], [0], [0, 1], [99], "LOOK_UP"])
        try:
            values = read_formula(Record({"steps": damaged}, "tint"), "steps").values(PAINT)
        except UserError as error:
            assert str(error).startswith("tint")
        else:
            assert values.shape in ((1, 1), (1, 3), (5, 1), (5, 3))
            assert np.isfinite(values).all()
