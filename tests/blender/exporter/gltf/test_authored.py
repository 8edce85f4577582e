"""Scenes that were made in Blender look the same once they are exported and imported again."""

import bpy
import numpy as np
import pytest

import drawing
from exporting import awkward_object
from meshopt_gltf.blender.ui import export_operator
from packing import Packed
from scene_sums import measure
from support import reported


def looks(frames):
    found = []
    for frame in frames:
        bpy.context.scene.frame_set(frame)
        sums = measure()
        found.append(
            [sums["area"], sums["length"], sums["points"], *sums["centre"], *sums["spread"]]
        )
    return np.array(found)


@pytest.fixture
def survives(export, reload):
    def survives(frames=(1,), **options):
        before, packed = looks(frames), export(**options)
        assert looks(frames) == pytest.approx(before, abs=1e-5)
        reload(packed.path)
        assert looks(frames) == pytest.approx(before, rel=2e-3, abs=3e-3)
        return packed

    return survives


def cube(**placement):
    bpy.ops.mesh.primitive_cube_add(**placement)
    return bpy.context.object


def key(owner, name, values):
    for frame, value in values.items():
        setattr(owner, name, value)
        owner.keyframe_insert(name, frame=frame)


def arm():
    """Two bones, and a cube that has vertices on each and on neither."""
    obj = cube(location=(0.3, 0, 1))
    bpy.ops.object.armature_add(location=(0, 1, 0), rotation=(0.2, 0, 0.5))
    rig = bpy.context.object
    bpy.ops.object.mode_set(mode="EDIT")
    hand = rig.data.edit_bones.new("Hand")
    hand.head, hand.tail, hand.parent = (0, 0, 1), (1, 0, 2), rig.data.edit_bones[0]
    bpy.ops.object.mode_set(mode="OBJECT")
    obj.vertex_groups.new(name="Mask").add([7], 1, "ADD")
    obj.vertex_groups.new(name="Bone").add([0, 1, 2], 1, "ADD")
    obj.vertex_groups.new(name="Hand").add([2, 3, 4], 0.5, "ADD")
    obj.modifiers.new("Armature", "ARMATURE").object = rig
    return obj, rig


def test_loose_edges_are_lines_and_a_stray_vertex_is_no_dot(export):
    awkward_object()
    assert [primitive.get("mode", 4) for primitive in export().primitives] == [4, 4, 1]


def test_a_mesh_of_vertices_alone_is_points(export):
    mesh = cube().data
    mesh.clear_geometry()
    mesh.from_pydata(np.eye(3).tolist(), [], [])
    assert [primitive["mode"] for primitive in export().primitives] == [0]


def test_what_gltf_cannot_hold_is_one_warning(export, capfd):
    awkward_object().data.attributes.new("Heat", "FLOAT", "EDGE")
    bpy.ops.object.light_add(type="AREA")
    bpy.ops.object.speaker_add()
    export()
    (warning,) = (line for line in reported(capfd).splitlines() if line.startswith("Warning"))
    assert all(word in warning for word in ("area lights", "speaker", "Heat"))


def test_parents_that_shear_and_mirror(survives):
    parent, child = cube(rotation=(0.3, 0, 1)), cube(location=(3, 1, 0), rotation=(0, 1, 0.2))
    parent.scale = (1, -2, 3)
    bpy.context.view_layer.update()
    child.parent, child.matrix_parent_inverse = parent, parent.matrix_world.inverted()
    parent.scale = (2, 1, 1)
    key(child, "location", {1: (3, 1, 0), 9: (0, 5, 1)})
    assert survives((1, 4, 9)).keys("Cube.001", "translation")[2] == "CUBICSPLINE"


def test_euler_keys_are_sampled(survives):
    key(cube(location=(1, 0, 0)), "rotation_euler", {1: (0, 0, 0), 11: (1, 0.5, 7)})
    bpy.context.object.scale = (1, 2, 3)
    survives((1, 3, 8, 11))


@pytest.mark.parametrize("modified", [False, True])
def test_a_skin_and_what_hangs_from_a_bone(survives, modified):
    obj, rig = arm()
    if modified:
        obj.modifiers.new("Triangulate", "TRIANGULATE")
        obj.modifiers.move(1, 0)
    else:
        bpy.context.view_layer.objects.active = obj
        obj.modifiers.new("Triangulate", "TRIANGULATE")
        bpy.ops.object.modifier_move_to_index(modifier="Triangulate", index=0)
        bpy.ops.object.modifier_apply(modifier="Triangulate")
    held = cube(location=(0, 1, 0))
    held.parent, held.parent_type, held.parent_bone = rig, "BONE", "Hand"
    key(rig.pose.bones["Hand"], "rotation_quaternion", {1: (1, 0, 0, 0), 9: (0.8, 0.6, 0, 0)})
    survives((1, 5, 9))


def test_constraints_are_baked(survives):
    obj, rig = arm()
    obj.modifiers.new("Triangulate", "TRIANGULATE")
    obj.modifiers.move(1, 0)
    goal, follower = cube(), cube(location=(0, 0, 4))
    key(goal, "location", {1: (1, 1, 1), 9: (-1, 2, 0.5)})
    rig.pose.bones["Hand"].constraints.new("IK").target = goal
    follower.constraints.new("COPY_LOCATION").target = goal
    survives((1, 5, 9))


def test_shape_keys(survives):
    obj = cube()
    obj.shape_key_add()
    for point in (swell := obj.shape_key_add(name="Swell")).data:
        point.co *= 2
    key(swell, "value", {1: 0, 9: 1})
    packed = survives((1, 5, 9))
    assert packed.doc["meshes"][0]["extras"] == {"targetNames": ["Swell"]}


def test_geometry_nodes_instances_and_modifiers(survives):
    obj = cube(location=(1, 2, 3))
    tree = bpy.data.node_groups.new("Scatter", "GeometryNodeTree")
    for side in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")
    kinds = (
        "NodeGroupInput",
        "GeometryNodeMeshCone",
        "GeometryNodeInstanceOnPoints",
        "NodeGroupOutput",
    )
    given, cone, scatter, result = map(tree.nodes.new, kinds)
    tree.links.new(given.outputs[0], scatter.inputs["Points"])
    tree.links.new(cone.outputs[0], scatter.inputs["Instance"])
    tree.links.new(scatter.outputs[0], result.inputs[0])
    obj.modifiers.new("Scatter", "NODES").node_group = tree
    cube().modifiers.new("Smooth", "SUBSURF")
    bpy.ops.object.text_add()
    packed = survives()
    attributes = packed.node("Cube")["extensions"]["EXT_mesh_gpu_instancing"]["attributes"]
    assert len(packed.values(attributes["TRANSLATION"])) == 8


def test_units_become_metres(export):
    bpy.context.scene.unit_settings.scale_length = 0.01
    cube(location=(100, 0, 0))
    packed = export(lossless=True)
    assert packed.node("Cube")["translation"] == [1, 0, 0]
    assert packed.attribute("POSITION").max() == pytest.approx(0.01)


def test_cameras_and_lights_are_as_the_stock_exporter_has_them(export, tmp_path):
    bpy.ops.object.camera_add(location=(1, 2, 3), rotation=(1, 0, 0.5))
    bpy.ops.object.light_add(type="SPOT", rotation=(0.2, 0.3, 0))
    options = {"export_cameras": True, "export_lights": True}
    bpy.ops.export_scene.gltf(filepath=str(tmp_path / "stock.glb"), **options)
    ours, stock = export(), Packed(tmp_path / "stock.glb")
    for name in ("Camera", "Spot"):
        assert abs(
            np.dot(ours.node(name)["rotation"], stock.node(name)["rotation"])
        ) == pytest.approx(1)
    lenses = [each.doc["cameras"][0]["perspective"]["yfov"] for each in (ours, stock)]
    assert lenses[0] == pytest.approx(lenses[1])
    own, theirs = (e.doc["extensions"]["KHR_lights_punctual"]["lights"][0] for e in (ours, stock))
    assert own["intensity"] == pytest.approx(theirs["intensity"], 1e-5)
    assert own["spot"] == pytest.approx(theirs["spot"], 1e-5)


def test_the_selection_brings_its_armature_and_keeps_its_place(export):
    obj, _ = arm()
    parent, child = cube(location=(0, 0, 5)), cube(location=(1, 0, 0))
    child.parent = parent
    obj.select_set(True)
    packed = export(use_selection=True)
    assert {"Armature", "Hand"} < (names := {node.get("name") for node in packed.doc["nodes"]})
    assert parent.name not in names
    assert packed.node(child.name)["translation"] == [1, 5, 0]


def test_as_a_collection_exporter(blender, tmp_path):
    cube()
    bpy.context.scene.collection.children.link(bpy.data.collections.new("Props"))
    layer = bpy.context.view_layer
    layer.active_layer_collection = layer.layer_collection.children["Props"]
    cube().name = "Crate"
    bpy.ops.collection.exporter_add(name="IO_FH_meshopt_gltf_export")
    bpy.data.collections["Props"].exporters[0].export_properties.filepath = str(tmp_path / "a.glb")
    bpy.ops.collection.export_all()
    assert [node.get("name") for node in Packed(tmp_path / "a.glb").doc["nodes"]] == ["Crate", None]
    assert drawing.drawn(export_operator.menu_entry) == ["Meshopt glTF (.glb/.gltf)"]


@pytest.mark.parametrize("name", ["radius_class", "crease_id", "rotation"])
def test_integers_whose_names_are_like_blenders_own_come_back(export, reload, name):
    bpy.ops.mesh.primitive_plane_add()
    bpy.context.object.data.attributes.new(name, "INT", "POINT").data.foreach_set("value", range(4))
    reload(export().path)
    assert {item.value for item in bpy.data.meshes[0].attributes[name].data} == {0, 1, 2, 3}
