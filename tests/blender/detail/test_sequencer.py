"""A scene that the sequencer renders, as a strip of another, has its detail."""

import bpy
import pytest

import looking
import twins
from twins import both, open_land, stage


@pytest.fixture
def source(blender, tmp_path):
    return twins.write_land(tmp_path / "land.glb")


def add_edit(shot, folder):
    """Make a scene of two frames that shows another. Return its strip."""
    edit = bpy.data.scenes.new("Edit")
    edit.render.resolution_x = edit.render.resolution_y = shot.render.resolution_x
    edit.frame_end, edit.render.filepath = 2, str(folder / "edit#")
    editor = edit.sequence_editor_create()
    strips = editor.strips if bpy.app.version >= (4, 4) else editor.sequences
    return strips.new_scene("Shot", shot, 1, 1)


def through_the_scenes_camera(land, strip):
    pass


def with_a_modifier(land, strip):
    twins.displaced(land)


def through_its_own_camera(land, strip):
    strip.scene_camera = strip.scene.camera
    strip.scene.camera = twins.add("Away", bpy.data.cameras.new("Away"), (0, 900, 0))


@pytest.mark.parametrize(
    "show",
    [through_the_scenes_camera, with_a_modifier, through_its_own_camera],
    ids=lambda each: each.__name__,
)
def test_an_animation_is_that_of_a_full_import(source, tmp_path, show):
    def steps(land):
        strip = add_edit(stage(tmp_path), tmp_path)
        show(land, strip)
        bpy.context.window.scene, mesh = strip.id_data, land.data
        bpy.ops.render.render(animation=True)
        assert (land.data, len(bpy.data.meshes)) == (mesh, 1)
        return looking.pixels(bpy.data.images.load(str(tmp_path / "edit2.png")))

    truth, picture = both(source, steps)
    assert truth[..., :3].sum() > 50
    assert twins.wrong(truth, picture) < 0.01


def test_a_strip_that_is_set_to_as_shown_follows_one_with_detail(source, tmp_path):
    land, shot = open_land(source, 100), stage(tmp_path, size=8)
    draft, sizes = shot.copy(), {}
    shot.paged_geometry.render_detail, draft.paged_geometry.render_detail = "FULL", "VIEWPORT"
    editor = add_edit(shot, tmp_path).id_data.sequence_editor
    strips = editor.strips if bpy.app.version >= (4, 4) else editor.sequences
    strips.new_scene("Draft", draft, 2, 2)

    def record(scene, *_):
        sizes[scene] = looking.count(land)

    bpy.app.handlers.render_post.append(record)
    try:
        bpy.ops.render.render(animation=True, scene="Edit")
    finally:
        bpy.app.handlers.render_post.remove(record)
    assert (sizes[shot], sizes[draft]) == (twins.TRIANGLES, looking.count(land))
