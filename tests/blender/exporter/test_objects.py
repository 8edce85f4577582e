"""Objects go from Blender to a cache and back."""

import bpy
import numpy as np
import pytest

import looking
from exporting import export, reopen
from meshopt_gltf.pgeo import Cache
from scene_sums import differences, measure
from support import ASSETS, TRUTH, reported


def test_hierarchy_transforms_and_sharing(path, capfd):
    bpy.ops.object.camera_add(location=(1, 2, 3), rotation=(0.3, 0, 1))
    camera = bpy.context.object
    bpy.ops.mesh.primitive_cube_add(location=(4, 0, 0), rotation=(0, 0.5, 0))
    cube = bpy.context.object
    cube.parent, cube.scale = camera, (1, -2, 3)
    bpy.context.collection.objects.link(twin := cube.copy())
    twin.parent, twin.matrix_parent_inverse = cube, camera.matrix_world.inverted()
    bpy.context.collection.objects.link(follower := cube.copy())
    follower.constraints.new("COPY_LOCATION").target = twin
    bpy.ops.object.light_add()
    bpy.context.view_layer.update()
    expected = {
        o.name: (o.parent and o.parent.name, np.array(o.matrix_world))
        for o in (camera, cube, twin, follower)
    }
    export(path)
    assert "camera objects, light objects" in reported(capfd)
    reopen(path)
    assert (set(bpy.data.objects.keys()), len(bpy.data.meshes)) == (expected.keys(), 1)
    for name, (parent, matrix) in expected.items():
        obj = bpy.data.objects[name]
        assert (obj.parent and obj.parent.name) == parent
        np.testing.assert_allclose(obj.matrix_world, matrix, atol=1e-4)
    assert bpy.data.objects["Cube"].scale[:] == (1, -2, 3)


@pytest.mark.parametrize(
    "name", ["packed/grove-cc-mi.glb", "plain/modes.glb", "packed/still-life-cc.glb"]
)
@pytest.mark.parametrize("instancing", ["OBJECTS", "GEOMETRY_NODES"])
def test_an_imported_scene_survives_a_cache(load, path, name, instancing):
    load(ASSETS / name, instancing=instancing)
    bpy.ops.wm.save_as_mainfile(filepath=str(path.with_suffix(".blend")))
    export(path)
    reopen(path)
    assert differences(TRUTH[name]) == []


def test_collection_instances_curves_and_modifiers(path):
    bpy.ops.mesh.primitive_cube_add()
    cube, parts = bpy.context.object, bpy.data.collections.new("Parts")
    cube.modifiers.new("Array", "ARRAY")
    parts.objects.link(cube)
    for x in (5, 9):
        bpy.ops.object.collection_instance_add(collection="Parts", location=(x, 0, 0))
    bpy.ops.object.text_add(location=(0, 7, 0))
    expected = measure()
    assert len(export(path).meshes) == 2
    unmodified = export(path.with_name("plain.pgeo"), apply_modifiers=False)
    assert 12 in [mesh.triangles for mesh in unmodified.meshes]
    reopen(path)
    found = measure()
    np.testing.assert_allclose(
        [found["area"], *found["centre"]], [expected["area"], *expected["centre"]], atol=1e-3
    )


@pytest.mark.parametrize("how", ["hidden", "excluded"])
def test_what_is_not_shown_is_evaluated_all_the_same(path, how):
    layer = bpy.context.view_layer
    bpy.context.scene.collection.children.link(bpy.data.collections.new("Shelf"))
    layer.active_layer_collection = layer.layer_collection.children["Shelf"]
    bpy.ops.mesh.primitive_cube_add(location=(3, 0, 0))
    bpy.context.object.modifiers.new("Array", "ARRAY")
    bpy.ops.object.text_add()
    expected, before = measure(), looking.datablocks()
    for obj in bpy.data.objects:
        obj.hide_set(True)
    layer.layer_collection.children["Shelf"].exclude = how == "excluded"
    export(path)
    assert looking.datablocks() == before
    reopen(path)
    np.testing.assert_allclose(measure()["centre"], expected["centre"], atol=1e-4)


def test_an_object_that_is_disabled_in_viewports(path, capfd):
    bpy.ops.mesh.primitive_cube_add(location=(5, 6, 7))
    bpy.context.object.modifiers.new("Array", "ARRAY")
    bpy.context.object.hide_viewport = True
    bpy.ops.wm.save_as_mainfile(filepath=str(path.with_suffix(".blend")))
    bpy.ops.wm.revert_mainfile()
    export(path)
    assert bpy.data.objects["Cube"].hide_viewport
    assert "these will show: Cube" in reported(capfd)
    reopen(path)
    assert (bpy.context.object.location[:], looking.drawn_triangles()) == ((5, 6, 7), 24)


def test_transforms_that_are_not_the_objects_own(path):
    bpy.ops.curve.primitive_bezier_circle_add(radius=3)
    track = bpy.context.object
    track.data.use_path, track.data.eval_time = True, 30
    bpy.ops.mesh.primitive_cube_add()
    bpy.context.object.parent = track
    bpy.ops.mesh.primitive_cone_add(rotation=(0.4, 0.2, 1))
    bpy.context.object.scale = (1, 2, 0)
    bpy.context.view_layer.update()
    expected = {name: np.array(bpy.data.objects[name].matrix_world) for name in ("Cube", "Cone")}
    export(path)
    reopen(path)
    for name, matrix in expected.items():
        np.testing.assert_allclose(bpy.data.objects[name].matrix_world, matrix, atol=1e-4)


def test_a_child_that_is_instanced_on_vertices_appears_only_there(path):
    bpy.ops.mesh.primitive_plane_add()
    plane = bpy.context.object
    bpy.ops.mesh.primitive_cube_add()
    bpy.context.object.parent, plane.instance_type = plane, "VERTS"
    export(path)
    reopen(path)
    assert looking.drawn_triangles() == 2 + 4 * 12


def test_what_to_include(path):
    for name in ("Hidden", "Filed", "Picked"):
        bpy.ops.mesh.primitive_cube_add()
        bpy.context.object.name = name
    bpy.data.objects["Hidden"].hide_set(True)
    bpy.data.collections.new("Drawer").objects.link(bpy.data.objects["Filed"])

    def names(**options):
        return sorted(node.name for node in export(path, **options).scene()[0].nodes)

    assert names() == ["Filed", "Hidden", "Picked"]
    assert names(use_visible=True) == ["Filed", "Picked"]
    assert names(use_selection=True) == ["Picked"]
    assert names(collection="Drawer") == ["Filed"]
    assert names(collection="Scene Collection") == names()
    with pytest.raises(RuntimeError, match="no collection named 'Shelf'"):
        names(collection="Shelf")


def test_it_is_a_collection_exporter(path):
    bpy.context.scene.collection.children.link(bpy.data.collections.new("Set"))
    layer = bpy.context.view_layer
    bpy.ops.mesh.primitive_monkey_add()
    layer.active_layer_collection = layer.layer_collection.children["Set"]
    bpy.ops.mesh.primitive_cube_add()
    bpy.ops.collection.exporter_add(name="IO_FH_paged_geometry")
    settings = bpy.data.collections["Set"].exporters[0].export_properties
    settings.filepath, settings.lz4_level = str(path), 12
    bpy.ops.collection.export_all()
    assert ([mesh.name for mesh in Cache(path).meshes], Cache(path).lz4_level) == (["Cube"], 12)


@pytest.mark.parametrize("level", [-3, 0, 2, 13])
def test_a_wrong_level_is_refused_and_not_clamped(path, level):
    bpy.ops.mesh.primitive_cube_add()
    previous = export(path).path.read_bytes()
    assert Cache(path).lz4_level == 9
    with pytest.raises(RuntimeError, match=f"LZ4 level {level} "):
        export(path, lz4_level=level)
    with pytest.raises(RuntimeError, match=f"LZ4 level {level} "):
        bpy.ops.import_scene.meshopt_gltf(
            filepath=str(ASSETS / "plain/cube.glb"), write_cache=True, lz4_level=level
        )
    assert path.read_bytes() == previous
