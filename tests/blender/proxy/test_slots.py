"""Faces keep their materials at full detail, whatever was done to the proxy's slots."""

from collections import Counter

import bpy
import pytest

from glb import Glb
from shapes import Random, torus
from support import TRIANGLE, convert

operators = bpy.ops.object
FULL = {"Wall": 1024, "Roof": 1024, "Lamp": 1}


def house(order):
    """Its lamp is one tiny triangle."""
    glb, (arrays, faces) = Glb(), torus(Random(0), 2000, 2)
    halves = faces.reshape(2, -1)
    parts = {
        "Wall": ({"POSITION": arrays["POSITION"]}, halves[0]),
        "Roof": ({"POSITION": arrays["POSITION"]}, halves[1]),
        "Lamp": ({"POSITION": TRIANGLE * 1e-4}, [0, 1, 2]),
    }
    primitives = [glb.primitive(*parts[name], material=glb.material(name)) for name in order]
    glb.node("House", mesh=glb.add("meshes", {"name": "House", "primitives": primitives}))
    return glb


@pytest.fixture(params=[0, 1, 2])
def obj(request, load):
    order = ["Wall", "Roof"]
    order.insert(request.param, "Lamp")
    load(house(order), triangle_budget=200)
    assert "Lamp" not in faces_by_material(bpy.context.object)
    return bpy.context.object


def faces_by_material(obj):
    return Counter(obj.material_slots[face.material_index].name for face in obj.data.polygons)


def test_a_removed_slot_comes_back_with_its_faces(obj, tmp_path):
    operators.material_slot_remove_unused()
    operators.paged_geometry_budget(triangle_budget=150)
    assert len(obj.material_slots) == 2
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "house.blend"))
    bpy.ops.wm.revert_mainfile()
    for _ in range(2):
        operators.paged_geometry_full_detail()
        assert faces_by_material(bpy.data.objects["House"]) == FULL
        operators.paged_geometry_proxy()
    assert len(bpy.data.objects["House"].material_slots) == 3


@pytest.mark.parametrize("slot", [1, 2])
def test_moved_slots(obj, slot):
    obj.active_material_index = slot
    operators.material_slot_move(direction="UP")
    operators.paged_geometry_full_detail()
    assert faces_by_material(obj) == FULL


def test_an_unused_slot_with_another_material(obj):
    obj.material_slots["Lamp"].material = bpy.data.materials.new("Neon")
    operators.paged_geometry_full_detail()
    assert faces_by_material(obj) == {"Wall": 1024, "Roof": 1024, "Neon": 1}


def test_relinking_after_a_slot_was_removed(obj, tmp_path):
    operators.material_slot_remove_unused()
    obj.material_slots["Wall"].material = bpy.data.materials.new("Brick")
    rebuilt = convert(house(["Roof", "Lamp", "Wall"]).write(tmp_path / "model.glb"))
    operators.paged_geometry_relink(filepath=str(rebuilt.path))
    operators.paged_geometry_full_detail()
    found = faces_by_material(obj)
    assert (found["Brick"], found["Roof"], len(found)) == (1024, 1024, 3)
