"""What a script animates from a frame-change handler is found, and sampled."""

import bpy
import pytest

import authoring
from authoring import added, cube, key, painted, rig, shape_key, skinned

CLOSE = 0.015


@pytest.fixture(params=["frame_change_pre", "frame_change_post"])
def on_frame(request, blender):
    """Register a function of the frame as a handler."""
    handlers, added_here = getattr(bpy.app.handlers, request.param), []
    bpy.context.scene.frame_end = 24

    def on_frame(act):
        added_here.append(lambda scene: act(scene.frame_current))
        handlers.append(added_here[-1])
        bpy.context.scene.frame_set(1)

    yield on_frame
    assert handlers[-len(added_here) :] == added_here
    del handlers[-len(added_here) :]


def test_an_object_and_what_follows_it(on_frame, miss):
    obj = cube()
    cube("child", location=(3, 0, 0)).parent = obj
    cube("follower").constraints.new("COPY_LOCATION").target = obj
    on_frame(lambda frame: frame > 5 and setattr(obj, "location", (0, 0, frame**2 / 50)))
    on_frame(lambda frame: frame <= 5 and setattr(obj, "location", (0, 0, 0)))
    assert miss(2, 9, 24) < CLOSE


def test_an_object_that_only_renders_show(on_frame, export):
    (obj := cube()).hide_viewport = True
    on_frame(lambda frame: setattr(obj.location, "x", frame))
    assert export().moved() == {"Scene": {"cube"}}


@pytest.mark.parametrize("part", ["bone", "shape key", "vertex", "modifier", "member", "prototype"])
def test_what_shapes_a_mesh(on_frame, miss, part):
    if part == "bone":
        skinned(block := rig())
        path = 'pose.bones["b1"].location.x'
    elif part == "shape key":
        block, path = shape_key(cube()).id_data, "key_blocks[1].value"
    elif part == "modifier":
        (block := cube()).modifiers.new("Twist", "SIMPLE_DEFORM")
        path = "modifiers[0].angle"
    elif part == "member":
        authoring.instance_of(block := cube())
        path = "location.x"
    else:
        block, path = (obj := cube()).data, "vertices[0].co.x"
        if part == "prototype":
            authoring.scatter(authoring.primitive("plane", size=6), obj)
    # Blender moves a mesh's arrays as it evaluates, so a vertex must be looked up each time.
    owner, _, name = path.rpartition(".")
    on_frame(lambda frame: setattr(block.path_resolve(owner), name, frame / 24))
    assert miss(2, 9, 24) < CLOSE


def test_a_light_a_material_and_a_visibility(on_frame, export):
    light = added("lamp", bpy.data.lights.new("lamp", "POINT")).data
    _, shader = painted(obj := cube())

    def act(frame):
        light.energy, obj.hide_render = frame, frame > 9
        shader.inputs["Metallic"].default_value = frame / 24

    on_frame(act)
    ends = {path.rpartition("/")[2]: track[1][-1, 0] for path, track in export().pointers().items()}
    assert ends.pop("intensity") > 0
    assert ends == {"metallicFactor": pytest.approx(1), "visible": 0}


def test_a_counter_in_text_is_refused_by_name(on_frame, export):
    bpy.ops.object.text_add()
    text = bpy.context.object.data
    on_frame(lambda frame: setattr(text, "body", str(frame)))
    with pytest.raises(RuntimeError, match=r"Text cannot be animated.*current frame"):
        export()
    assert text.body == "1"


def test_objects_that_come_and_go_are_refused(on_frame, export):
    cube()
    on_frame(lambda frame: frame == 3 and added("spark"))
    with pytest.raises(RuntimeError, match=r"adds or removes objects.*Current Frame"):
        export()


def test_a_handler_that_moves_nothing_changes_nothing(on_frame, export):
    key(obj := cube(), "location", {0: (0, 0, 0), 12: (1, 0, 0)})
    bpy.context.scene.frame_set(1)
    obj.location.y = 5  # which is not keyed yet
    before = export().path.read_bytes()
    on_frame(lambda frame: setattr(bpy.context.scene.render, "stamp_note_text", str(frame)))
    on_frame(lambda frame: 1 / (frame - 3))
    obj.location.y = 5
    assert export().path.read_bytes() == before
    assert (obj.location.y, bpy.context.scene.frame_current) == (5, 1)
