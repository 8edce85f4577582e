import bpy
import pytest

import looking


@pytest.fixture(params=["instance", "collection", "override", "mesh override"])
def linked(proxy, tmp_path, request):
    """The ring's object, in a new file that has it from a library in one of these ways."""
    library = tmp_path / "shot/set.blend"
    bpy.data.collections.new("Set").objects.link(proxy)
    bpy.data.collections["Set"].use_fake_user = True
    bpy.ops.wm.save_as_mainfile(filepath=str(library))
    saved = library.read_bytes()
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.wm.link(
        directory=str(library / "Collection"),
        filename="Set",
        instance_collections=request.param == "instance",
    )
    obj, context = bpy.data.objects["Ring"], bpy.context
    if "override" in request.param:
        collection = bpy.data.collections["Set"]
        local = collection.override_hierarchy_create(
            context.scene, context.view_layer, do_fully_editable=True
        )
        if collection in context.scene.collection.children[:]:
            context.scene.collection.children.unlink(collection)
        obj = local.objects[0]
    if request.param == "mesh override":
        obj.data = obj.data.override_create()
    looking.add_camera()
    yield obj
    assert library.read_bytes() == saved
