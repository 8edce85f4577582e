"""three.js draws the export of a random scene where Blender shows it, and the validator is content.

`--fuzz 40` runs 400 seeds.
"""

import bpy
import numpy as np

from random_scenes import LAST_FRAME, RandomScene
from viewer import gap, shown_corners


def pytest_generate_tests(metafunc):
    metafunc.parametrize("seed", range(10 * metafunc.config.getoption("--fuzz")))


def test_a_random_scene(export, viewer, seed):
    RandomScene(seed).build()
    scene, before = bpy.context.scene, shown_corners()
    path = export(animation="SCENE" if seed % 4 == 3 else "CLIPS").path
    assert gap(shown_corners(), before) < 1e-4, "the export changed the scene"
    frames = range(seed % 3, LAST_FRAME + 1, 3)
    poses = viewer.poses(path, [frame / scene.render.fps for frame in frames])
    for frame, pose in zip(frames, poses, strict=True):
        scene.frame_set(frame)
        shown = shown_corners()
        size = np.ptp(shown, axis=0).max()
        assert gap(shown, pose["places"]) < max(0.04, 0.003 * size), f"at frame {frame}"
