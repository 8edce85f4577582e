"""Linked and overridden assets refine, and stay linked."""

import bpy

import looking
from looking import count, drawn_triangles
from support import SOURCE_TRIANGLES


def test_a_render_refines_and_gives_the_librarys_mesh_back(linked, tmp_path):
    mesh, meshes, sizes = linked.data, set(bpy.data.meshes), []
    bpy.context.scene.paged_geometry.render_detail = "FULL"
    bpy.app.handlers.render_post.append(record := lambda *_: sizes.append(count(linked)))
    looking.render(tmp_path / "out.png", 8)
    bpy.app.handlers.render_post.remove(record)
    assert (sizes, linked.data, set(bpy.data.meshes)) == ([SOURCE_TRIANGLES], mesh, meshes)


def test_detail_that_was_asked_for_outlasts_a_save_and_is_not_in_it(linked, tmp_path):
    before, meshes = drawn_triangles(), len(bpy.data.meshes)
    bpy.ops.object.paged_geometry_refine(pixel_error=0)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    assert drawn_triangles() == SOURCE_TRIANGLES
    bpy.ops.wm.revert_mainfile()
    assert (drawn_triangles(), len(bpy.data.meshes)) == (before, meshes)
    assert all(mesh.library or mesh.override_library for mesh in bpy.data.meshes)


def test_undo_takes_the_detail_back(linked):
    before, meshes = drawn_triangles(), len(bpy.data.meshes)
    bpy.ops.ed.undo_push(message="Before")
    bpy.ops.object.paged_geometry_refine("EXEC_DEFAULT", True, pixel_error=0)
    for step in (bpy.ops.ed.undo, bpy.ops.ed.redo, bpy.ops.ed.undo):
        step()
    assert (drawn_triangles(), len(bpy.data.meshes)) == (before, meshes)
