"""Each operator that changes the scene is one undo step."""

import bpy
import pytest

import looking
from support import ASSETS, SOURCE_TRIANGLES

operators = bpy.ops.object
STEPS = {
    "import": (bpy.ops.import_scene.meshopt_gltf, {"filepath": "ring.glb"}),
    "import at a budget": (
        bpy.ops.import_scene.meshopt_gltf,
        {"filepath": "ring.glb", "triangle_budget": 500},
    ),
    "open a cache": (bpy.ops.import_scene.paged_geometry, {"filepath": "ring.pgeo"}),
    "budget": (operators.paged_geometry_budget, {"triangle_budget": 500}),
    "refine": (operators.paged_geometry_refine, {"pixel_error": 0.1}),
    "cursor": (operators.paged_geometry_refine_cursor, {"radius": 5}),
    "full detail": (operators.paged_geometry_full_detail, {}),
    "proxy": (operators.paged_geometry_proxy, {}),
    "levels": (operators.paged_geometry_levels, {}),
    "relink": (operators.paged_geometry_relink, {"filepath": "copy.pgeo"}),
    "erase": (operators.paged_geometry_erase, {"center": (1, 0, 0), "size": (1, 1, 4)}),
    "separate": (operators.paged_geometry_separate, {"center": (1, 0, 0), "size": (1, 1, 4)}),
    "make local": (operators.paged_geometry_make_local, {}),
}


def snapshot():
    meshes = {
        mesh.name: (len(mesh.polygons), mesh.color_attributes.keys(), mesh.paged_geometry.path)
        for mesh in bpy.data.meshes
    }
    actions = {o.name: o.animation_data.action.name for o in bpy.data.objects if o.animation_data}
    return looking.datablocks(), meshes, actions


def assert_is_one_step(operator, **properties):
    bpy.ops.ed.undo_push(message="Before")
    before = snapshot()
    assert operator("EXEC_DEFAULT", True, **properties) == {"FINISHED"}
    after = snapshot()
    assert after != before
    bpy.ops.ed.undo()
    assert snapshot() == before
    bpy.ops.ed.redo()
    assert snapshot() == after


@pytest.mark.parametrize("step", STEPS)
def test_undo_and_redo(proxy, tmp_path, step):
    folder, (operator, properties) = tmp_path / "shot", STEPS[step]
    (folder / "copy.pgeo").write_bytes((folder / "ring.pgeo").read_bytes())
    if "filepath" in properties:
        properties = properties | {"filepath": str(folder / properties["filepath"])}
    if step == "proxy":
        operators.paged_geometry_full_detail()
    assert_is_one_step(operator, **properties)

    bpy.ops.ed.undo()
    operators.paged_geometry_budget(triangle_budget=0)
    assert looking.count(bpy.data.objects["Ring"]) == SOURCE_TRIANGLES


def test_switching_clips(load):
    load(ASSETS / "packed/worm-kept.glb")
    assert_is_one_step(operators.meshopt_gltf_clip, clip="Hop")
