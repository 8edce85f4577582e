"""The order of creation does not show in the result."""

import bpy
import pytest

from glb import Glb


@pytest.mark.parametrize("after", [0, 500, 520])
def test_namesakes_are_numbered_in_the_files_order(load, after):
    glb = Glb()
    names = [*(f"z{i}" for i in range(after)), *["m"] * 30, *(f"a{i}" for i in range(600))]
    for place, name in enumerate(names):
        glb.node(name, translation=[place, 0, 0])
    load(glb)
    namesakes = [obj for obj in bpy.data.objects if obj.name.startswith("m")]
    assert [obj.location.x for obj in namesakes] == list(range(after, after + 30))
    assert bpy.context.collection.objects.keys() == sorted(bpy.data.objects.keys())
