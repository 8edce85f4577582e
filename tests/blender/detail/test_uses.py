"""A mesh that is only drawn is refined for the view. Any other has its full detail."""

import os
import random
import sys

import bpy
import numpy as np
import pytest

import looking
import twins
from meshopt_gltf.blender.detail.plan import outputs
from meshopt_gltf.blender.detail.uses.survey import survey
from support import one_mesh
from twins import ONLY_DRAWN, READ, SHADED, TRIANGLES, both, given_to_engine, open_land, stage


@pytest.fixture
def source(blender, tmp_path):
    return twins.write_land(tmp_path / "land.glb")


def by_name(ingredients):
    return pytest.mark.parametrize("ingredient", ingredients, ids=lambda each: each.__name__)


def rendered_size(land):
    return given_to_engine(lambda _: looking.count(land))[0]


@by_name([*ONLY_DRAWN, *READ, *SHADED])
def test_a_render_is_that_of_a_full_import(source, tmp_path, ingredient):
    def steps(land):
        ingredient(land)
        stage(tmp_path)
        return twins.photograph()

    truth, picture = both(source, steps)
    assert truth[..., 3].sum() > 50
    assert twins.wrong(truth, picture) < 0.01


@by_name([*ONLY_DRAWN, *READ, *SHADED])
def test_only_what_is_only_drawn_is_reduced_in_the_distance(source, tmp_path, ingredient):
    ingredient(land := open_land(source, 100))
    stage(tmp_path, eye=(0, -90, 9), size=16)
    assert (rendered_size(land) < TRIANGLES / 4) == (ingredient in ONLY_DRAWN)
    assert (rendered_size(land) == TRIANGLES) == (ingredient not in ONLY_DRAWN)
    assert looking.count(land) <= 100


def measured_by_a_material(land):
    value = twins.shade(twins.add_grid((0, 0, 0)), "Value").outputs[0]
    target = value.driver_add("default_value").driver.variables.new().targets[0]
    target.id, target.data_path = land, "dimensions.z"


def read_by_point_density(land):
    if not hasattr(bpy.types, "ShaderNodeTexPointDensity"):
        pytest.skip("Blender 5 has no such node")
    twins.shade(twins.add_grid((0, 0, 0)), "TexPointDensity").object = land


def hiding_line_art(land):
    if bpy.app.version < (4, 3):
        pytest.skip("Grease Pencil has modifiers of its own")
    if sys.platform != "linux":
        pytest.skip("it needs Mesa's software OpenGL")
    grid = twins.add_grid((0, 0, 0))
    bpy.ops.object.grease_pencil_add(type="LINEART_OBJECT")
    bpy.context.object.modifiers[0].source_object = grid


def realized_past_a_modifier_that_is_off(land):
    land.hide_render, first = True, twins.Nodes()
    owner = first.finish(first.object(land, as_instance=True))
    twins.Nodes(owner).modifier.show_render = False
    last = twins.Nodes(owner)
    last.finish(last.node("RealizeInstances", last.given))


def in_a_uv_pass(land):
    bpy.context.view_layer.use_pass_uv = True


def with_pointiness_by_name(land):
    twins.shade(land, "Attribute").attribute_name = "pointiness"


@by_name(
    [
        measured_by_a_material,
        read_by_point_density,
        hiding_line_art,
        realized_past_a_modifier_that_is_off,
        in_a_uv_pass,
        with_pointiness_by_name,
    ]
)
def test_what_reads_a_mesh_from_elsewhere_has_its_full_detail(source, tmp_path, ingredient):
    ingredient(land := open_land(source, 100))
    stage(tmp_path, eye=(0, -90, 9), size=16)
    assert rendered_size(land) == TRIANGLES


@pytest.fixture
def painted(blender, tmp_path):
    """The land, with two sets of colours."""
    return twins.write_land(tmp_path / "painted.glb", color_sets=2)


@pytest.mark.parametrize(
    ("kind", "socket", "is_reduced"),
    [("HueSaturation", "Color", True), ("ValToRGB", 0, False), ("MapRange", 0, False)],
)
def test_colours_that_nodes_sharpen_have_full_detail(painted, tmp_path, kind, socket, is_reduced):
    colors = twins.shade(land := open_land(painted, 100), "VertexColor")
    tree = colors.id_data
    between = tree.nodes.new(f"ShaderNode{kind}")
    tree.links.new(colors.outputs["Color"], between.inputs[socket])
    tree.links.new(between.outputs[0], tree.nodes["Emission"].inputs[0])
    stage(tmp_path, eye=(0, -90, 9), size=16)
    assert (rendered_size(land) < TRIANGLES) == is_reduced


@pytest.mark.parametrize("shown", [0, 1])
def test_workbench_has_full_detail_for_colours_that_were_ignored(painted, shown):
    land, scene = open_land(painted, 100), bpy.context.scene
    land.data.materials.clear()
    land.data.color_attributes.active_color_index = shown
    scene.render.engine, scene.display.shading.color_type = "BLENDER_WORKBENCH", "VERTEX"
    assert len(outputs.rendered_meshes(survey([scene]), scene).whole) == shown


def test_an_export_has_the_detail_of_an_object_that_was_just_linked(source, tmp_path):
    twins.add("Copy", open_land(source, 100).data.copy())
    assert len(exported_corners(tmp_path, ".obj")) == 2 * 3 * TRIANGLES


def test_an_export_of_the_selection_has_detail_whatever_the_context_says(source, tmp_path):
    open_land(source, 100).select_set(True)
    with bpy.context.temp_override(selected_objects=[]):
        bpy.ops.wm.obj_export(filepath=str(tmp_path / "out.obj"), export_selected_objects=True)
    assert (tmp_path / "out.obj").read_text().count("\nf ") == TRIANGLES


@by_name([twins.scattered_on, twins.hairy])
def test_a_scatter_stays_put_as_the_camera_moves(source, tmp_path, ingredient):
    def steps(land):
        ingredient(land)
        scene = stage(tmp_path)
        for scene.frame_end, scene.camera.location.y in ((1, -30), (2, -1.5)):
            scene.camera.keyframe_insert("location", frame=scene.frame_end)
        return given_to_engine(twins.places, animation=True)

    truth, frames = both(source, steps)
    assert len(frames[0]) > 30
    np.testing.assert_allclose(frames, truth, atol=1e-5)


def last_frame(scene, folder):
    scene.render.filepath = str(folder / "frame#")
    bpy.ops.render.render(animation=True)
    return looking.pixels(bpy.data.images.load(str(folder / f"frame{scene.frame_end}.png")))


def appearing_later(land, folder):
    for frame, land.hide_render in ((2, False), (1, True)):
        land.keyframe_insert("hide_render", frame=frame)
    (scene := stage(folder)).frame_end = 2
    return last_frame(scene, folder)


def shown_by_a_handler(land, folder):
    land.hide_render, handlers = True, bpy.app.handlers.frame_change_pre
    handlers.append(show := lambda *_: setattr(land, "hide_render", False))
    stage(folder)
    try:
        return twins.photograph()
    finally:
        handlers.remove(show)


def with_persistent_data(land, folder):
    (scene := stage(folder)).render.use_persistent_data = True
    for scene.frame_end, scene.camera.location.y in ((1, -30), (2, -5), (3, -1.7)):
        scene.camera.keyframe_insert("location", frame=scene.frame_end)
    return last_frame(scene, folder)


def seen_once_a_handler_has_moved_the_camera(land, folder):
    camera, handlers = stage(folder).camera, bpy.app.handlers.frame_change_post
    near, camera.location.y = camera.location.copy(), 900
    handlers.append(move := lambda *_: setattr(camera, "location", near))
    try:
        return twins.photograph()
    finally:
        handlers.remove(move)


def likewise_with_persistent_data(land, folder):
    bpy.context.scene.render.use_persistent_data = True
    return seen_once_a_handler_has_moved_the_camera(land, folder)


def linked_and_in_no_scene(land, folder):
    twins.displaced(land)
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "library.blend"))
    bpy.ops.wm.read_homefile(use_empty=True)
    with bpy.data.libraries.load(str(folder / "library.blend"), link=True) as (_, linked):
        linked.objects = ["Land"]
    twins.scattered_on(linked.objects[0])
    stage(folder)
    return twins.photograph()


@by_name(
    [
        appearing_later,
        shown_by_a_handler,
        with_persistent_data,
        seen_once_a_handler_has_moved_the_camera,
        likewise_with_persistent_data,
        linked_and_in_no_scene,
    ]
)
def test_so_is_one_that_is_set_up_otherwise(source, tmp_path, ingredient):
    truth, picture = both(source, lambda land: ingredient(land, tmp_path))
    assert truth[..., 3].sum() > 30
    assert twins.wrong(truth, picture) < 0.01


def drop_a_cloth(land):
    land.modifiers.new("Collision", "COLLISION")
    cloth = twins.add_grid((0.5, -0.5, 0.12), cuts=6)
    cloth.modifiers.new("Cloth", "CLOTH").point_cache.frame_end = 8
    return cloth


@pytest.mark.parametrize("is_baked", [False, True])
def test_a_simulation_meets_the_full_detail(source, is_baked):
    def steps(land):
        cloth, scene = drop_a_cloth(land), bpy.context.scene
        if is_baked:
            bpy.ops.ptcache.bake_all()
        for frame in range(1, 9):
            scene.frame_set(frame)
        return looking.world_positions(cloth)

    truth, found = both(source, steps)
    assert np.ptp(truth[:, 2]) > 0.02
    np.testing.assert_allclose(found, truth, atol=1e-5)


def test_a_render_has_no_particles_that_were_emitted_from_the_proxy(source, tmp_path):
    def steps(land):
        land.modifiers.new("Sparks", "PARTICLE_SYSTEM")
        settings = land.particle_systems[0].settings
        settings.count, settings.frame_end, settings.render_type = 30, 1, "OBJECT"
        settings.instance_object = twins.add_grid((0, 0, 0), 0.1, 1)
        bpy.context.view_layer.update()
        stage(tmp_path)
        return given_to_engine(twins.places)[0]

    truth, found = both(source, steps)
    assert len(truth) > 30
    np.testing.assert_allclose(found, truth, atol=1e-5)


def test_a_collider_goes_back_to_its_proxy_when_it_is_one_no_more(source):
    drop_a_cloth(land := open_land(source, 100))
    bpy.context.scene.frame_set(1)
    assert looking.count(land) == TRIANGLES
    land.modifiers.clear()
    bpy.context.scene.frame_set(1)
    assert looking.count(land) <= 100


def test_a_cloud_whose_own_modifier_was_changed_has_all_its_points(load, tmp_path):
    places = np.random.RandomState(0).rand(3000, 3).astype("f4")
    load(one_mesh({"POSITION": places}, mode=0), point_budget=200)
    cloud = bpy.context.object
    stage(tmp_path, eye=(0, -900, 9), size=8)
    assert given_to_engine(lambda _: len(cloud.data.vertices))[0] < 1000
    cloud.modifiers[0].node_group.nodes.new("GeometryNodeInstanceOnPoints")
    assert given_to_engine(lambda _: len(cloud.data.vertices)) == [3000]


def test_make_proxy_keeps_the_look_of_a_modifier(blender, tmp_path):
    bpy.ops.mesh.primitive_monkey_add(size=0.7, location=(0.5, -0.5, 0))
    bpy.context.object.modifiers.new("Wire", "WIREFRAME")
    stage(tmp_path)
    truth = twins.photograph()
    bpy.ops.object.paged_geometry_make_proxy(filepath=str(tmp_path / "a.pgeo"), triangle_budget=99)
    assert twins.wrong(truth, twins.photograph()) == 0


def exported_corners(folder, suffix):
    """The triangles of the scene, as the file's own importer reads an export of it."""
    write, read = {
        ".glb": ("export_scene.meshopt_gltf", "import_scene.meshopt_gltf"),
        ".pgeo": ("export_scene.paged_geometry", "import_scene.paged_geometry"),
        ".obj": ("wm.obj_export", "wm.obj_import"),
    }[suffix]
    (path := folder / f"out{suffix}").unlink(missing_ok=True)
    for name in (write, read):
        group, operator = name.split(".")
        options = {"lossless": True} if name == "export_scene.meshopt_gltf" else {}
        getattr(getattr(bpy.ops, group), operator)(filepath=str(path), **options)
        if name == write:
            bpy.ops.wm.read_homefile(use_empty=True)
    found = []
    for item in bpy.context.evaluated_depsgraph_get().object_instances:
        if item.object.type == "MESH":
            mesh, matrix = item.object.data, np.array(item.matrix_world)
            points = looking.positions(mesh) @ matrix[:3, :3].T + matrix[:3, 3]
            found.append(points[looking.triangles(mesh)].reshape(-1, 3))
    return np.concatenate(found)


@by_name([*ONLY_DRAWN, *READ])
@pytest.mark.parametrize("suffix", [".glb", ".pgeo"])
def test_our_export_is_that_of_a_full_import(source, tmp_path, ingredient, suffix):
    def steps(land):
        ingredient(land)
        return np.sort(exported_corners(tmp_path, suffix), axis=0)

    truth, found = both(source, steps)
    np.testing.assert_allclose(found, truth, atol=1e-4)


def test_random_scenes_leave_blender_as_from_a_full_import(blender, tmp_path, rounds):
    first = int(os.environ.get("FIRST_SEED", "0"))
    for seed in range(first, first + rounds(4)):

        def steps(land, seed=seed):
            rng = random.Random(seed)
            land.scale = [rng.uniform(0.7, 1.4) for _ in range(3)]
            if rng.random() < 0.3:
                bpy.ops.object.transform_apply()
            chosen = rng.sample(ONLY_DRAWN, 1) + rng.sample(READ + SHADED, rng.randrange(3))
            for ingredient in rng.sample(chosen, len(chosen)):
                ingredient(land)
            eye = rng.uniform(-1, 2), rng.uniform(-2.5, -1), rng.uniform(0.4, 2)
            scene = stage(tmp_path, eye)
            scene.cycles.samples = 16  # so that one sample is under a tenth of a pixel
            if rng.random() < 0.3:
                bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
                bpy.ops.wm.revert_mainfile()
            picture, (places,) = twins.photograph(), given_to_engine(twins.places)
            return (
                picture,
                places,
                exported_corners(tmp_path, rng.choice([".glb", ".pgeo", ".obj"])),
            )

        source = twins.write_land(tmp_path / "land.glb", seed)
        (truth, *expected), (picture, *found) = both(source, steps)
        assert twins.wrong(truth, picture) < 0.01, f"seed {seed}"
        for wanted, actual in zip(expected, found, strict=True):
            assert wanted.shape == actual.shape, f"seed {seed}"
            assert abs(np.sort(wanted, 0) - np.sort(actual, 0)).max() < 1e-4, f"seed {seed}"
