import bpy
import pytest

from packing import Packed
from viewer import gap, shown_corners


@pytest.fixture
def export(blender, tmp_path):
    def export(name="out.glb", **options):
        path = tmp_path / name
        assert bpy.ops.export_scene.meshopt_gltf(filepath=str(path), **options) == {"FINISHED"}
        return Packed(path) if path.suffix == ".glb" else path

    return export


@pytest.fixture
def miss(export, viewer):
    """How far from Blender's scene three.js draws the export, at the worst of some frames."""

    def miss(*frames, clip=None, **options):
        scene, misses = bpy.context.scene, []
        times = [frame / scene.render.fps for frame in frames]
        for frame, pose in zip(
            frames, viewer.poses(export(**options).path, times, clip), strict=True
        ):
            scene.frame_set(frame)
            misses.append(gap(shown_corners(), pose["places"]))
        return max(misses)

    bpy.context.scene.frame_end = 24
    return miss


@pytest.fixture
def reload(load):
    def reload(path, **options):
        bpy.ops.wm.read_homefile(use_empty=True)
        return load(path, **options)

    return reload
