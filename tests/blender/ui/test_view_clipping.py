"""After an import, the 3D views reach across the model."""

import bpy
import pytest

from meshopt_gltf.blender.ui import view_clipping


@pytest.mark.parametrize(
    ("size", "clipping"), [(2, (0.01, 1000)), (1200, (0.1, 10_000)), (90_000, (1, 1_000_000))]
)
def test_the_clipping_range_grows_with_the_model(blender, size, clipping):
    bpy.ops.wm.read_homefile(use_empty=True, load_ui=True)
    bpy.ops.mesh.primitive_plane_add(size=size)
    view_clipping.extend_to(bpy.context, [bpy.context.object])
    (view,) = (a.spaces.active for a in bpy.data.screens["Layout"].areas if a.type == "VIEW_3D")
    assert (view.clip_start, view.clip_end) == pytest.approx(clipping)
