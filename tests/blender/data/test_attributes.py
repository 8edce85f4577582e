"""Writing straight into Blender's memory gives what its own calls give."""

import bpy
import numpy as np
import pytest

from meshopt_gltf.blender import compat
from meshopt_gltf.blender.data.attributes import write_keys


@pytest.mark.parametrize("count", [1, 300])
def test_key_points_change_nothing_else(blender, count):
    new_curve, _ = compat.curve_maker(bpy.data.actions.new("A"), bpy.data.objects.new("O", None))
    ours, theirs = (new_curve("location", axis, "Group").keyframe_points for axis in (0, 1))
    points = np.random.default_rng(0).normal(size=(count, 2)).astype("f4")
    for keys in (ours, theirs):
        keys.add(count)
    write_keys(ours, points, 1)
    theirs.foreach_set("co", points.ravel())
    theirs.foreach_set("interpolation", [1] * count)

    def fields(key):
        values = (getattr(key, name) for name in key.bl_rna.properties.keys())  # noqa: SIM118
        return [value[:] if hasattr(value, "xy") else value for value in values]

    assert list(map(fields, ours)) == list(map(fields, theirs))
    np.testing.assert_array_equal([key.co for key in ours], points)
