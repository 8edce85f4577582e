"""The user's custom properties stay private unless asked for. A model's own extras go back out."""

import json

import bpy
import pytest

from packing import pack
from support import ASSETS

KINDS = ("objects", "meshes", "materials", "scenes", "actions", "lights", "cameras")


def owners():
    (rig,) = (obj for obj in bpy.data.objects if obj.pose)
    found = {kind: getattr(bpy.data, kind)[:] for kind in KINDS}
    return found | {"pose bones": rig.pose.bones[:], "bones": rig.data.bones[:]}


@pytest.fixture
def annotated(load):
    """A rigged model, a light and a camera, with a property of the user's on everything."""
    load(ASSETS / "plain/worm.glb")
    bpy.ops.object.light_add()
    bpy.ops.object.camera_add()
    bpy.ops.mesh.primitive_cube_add()
    bpy.context.object.data.materials.append(bpy.data.materials.new("Authored"))
    for kind, blocks in owners().items():
        for block in blocks:
            block[f"secret of {kind}"] = 1


def test_none_is_published_by_default(annotated, export):
    assert "secret" not in json.dumps(export().doc)


def test_all_are_published_on_request(annotated, export):
    text = json.dumps(export(custom_properties=True).doc)
    assert [kind for kind in owners() if f"secret of {kind}" not in text] == []
    assert "meshopt_gltf" not in text


def test_none_is_published_by_way_of_a_cache(annotated, tmp_path):
    bpy.ops.export_scene.paged_geometry(filepath=str(tmp_path / "scene.pgeo"))
    assert "secret" not in json.dumps(pack(tmp_path / "scene.pgeo").doc)


def test_imported_extras_go_back_out_without_those_added_since(annotated, export, reload, tmp_path):
    reload(export(custom_properties=True).path)
    for blocks in owners().values():
        for block in blocks:
            block["private"] = 1
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "a.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "a.blend"))
    text = json.dumps(export().doc)
    assert [kind for kind in owners() if f"secret of {kind}" not in text] == []
    assert "private" not in text
