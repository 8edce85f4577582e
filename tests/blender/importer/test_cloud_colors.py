"""What a cloud is coloured by when it opens, and after a choice in the sidebar."""

import bpy
import numpy as np
import pytest

import looking
from drawing import drawn
from meshopt_gltf.blender.data import geometry_nodes
from meshopt_gltf.blender.ui.cloud_panel import CloudPanel
from ply_files import XYZ, ply
from survey_files import write_las

X, Z = np.mgrid[-1:1:60j, -1:1:60j].reshape(2, -1)
WALL = np.column_stack([X, 0 * X, Z])
STRONG_AT_RIGHT = {"intensity": np.where(X > 0, 900, 100)}


def quarters(tmp_path):
    """Render the wall, and return its colours at [bottom, top][left, right]."""
    if not bpy.context.scene.camera:
        looking.add_camera()
    image = looking.render(tmp_path / "shot.png", 32)[::-1, :, :3]
    return np.array([[image[y : y + 3, x : x + 3].mean((0, 1)) for x in (9, 20)] for y in (9, 20)])


@pytest.mark.parametrize("budget", [0, 1000])
def test_a_cloud_opens_by_colour_else_intensity_else_height(load, tmp_path, budget):
    seen = []
    for number, given in enumerate(
        [{"green": 0 * X + 255, **STRONG_AT_RIGHT}, STRONG_AT_RIGHT, {}]
    ):
        bpy.ops.wm.read_homefile(use_empty=True)
        load(write_las(tmp_path / f"{number}.las", WALL, **given), point_budget=budget)
        seen.append(quarters(tmp_path))
    green, gray, rainbow = seen
    assert (green[..., 1] > green[..., 0] + 0.3).all()
    assert (gray[:, 1] > gray[:, 0] + 0.3).all()
    assert rainbow[0, 0].argmax() == 2 and rainbow[1, 0].argmax() == 0  # blue below, red above


@pytest.mark.parametrize("budget", [0, 1000])
def test_the_sidebar_s_choice_shows_classes_and_goes_back(load, tmp_path, budget):
    classes = np.where(Z > 0, 5, 9)  # trees above water
    path = write_las(tmp_path / "a.las", WALL, red=0 * X + 255, classification=classes)
    load(path, point_budget=budget)
    before = quarters(tmp_path)
    looking.select(bpy.data.objects["a"])
    bpy.ops.object.paged_geometry_color_points(by="CLASSIFICATION")
    assert quarters(tmp_path).argmax(axis=2).tolist() == [[2, 2], [1, 1]]
    bpy.ops.object.paged_geometry_color_points(by="COLOR")
    np.testing.assert_allclose(quarters(tmp_path), before, atol=0.01)


def test_tiles_share_one_scale_of_heights_that_a_stray_does_not_stretch(load, tmp_path):
    (tmp_path / "site").mkdir()
    for name, half in (("low", WALL[Z < 0]), ("high", WALL[Z > 0])):
        write_las(tmp_path / f"site/{name}.las", np.vstack([half, (0, 0, -5000)]))
    bpy.ops.import_scene.meshopt_gltf(directory=str(tmp_path / "site"), merge=True)
    for obj in bpy.context.selected_objects:
        inputs = geometry_nodes.points_inputs(obj)
        assert (inputs["Height Min"], inputs["Height Max"]) == pytest.approx((-1, 1), abs=0.05)


def test_a_choice_that_the_cloud_lacks_is_refused(load, tmp_path):
    data = ply(vertex=([*XYZ, "float scalar_Intensity"], [(0, 0, 0, 1), (1, 0, 0, 5)]))
    (tmp_path / "a.ply").write_bytes(data)
    load(tmp_path / "a.ply")
    with pytest.raises(RuntimeError, match="no classification in 1 point cloud"):
        bpy.ops.object.paged_geometry_color_points(by="CLASSIFICATION")
    assert geometry_nodes.color_choice(bpy.context.object) == "INTENSITY"
    assert CloudPanel.poll(bpy.context)
    assert {"Color", "Intensity", "Height", "Classification"} <= set(drawn(CloudPanel.draw))


def test_a_cloud_of_an_earlier_release_gains_the_choice(load, tmp_path):
    load(write_las(tmp_path / "a.las", WALL, **STRONG_AT_RIGHT))
    expected, cloud = quarters(tmp_path), bpy.data.objects["a"]
    interface = cloud.modifiers[0].node_group.interface
    for name in geometry_nodes.point_colors.INPUTS:
        interface.remove(interface.items_tree[name])
    looking.select(cloud)
    bpy.ops.object.paged_geometry_color_points(by="INTENSITY")
    np.testing.assert_allclose(quarters(tmp_path), expected, atol=0.01)
