"""The attributes of vertices and of instances come back exactly."""

import bpy
import numpy as np
import pytest

import authoring
from authoring import added, cube, key
from meshopt_gltf.blender import compat
from packing import distinct
from support import reported

IDS = [7, 2**30 + 1, 7, -3]  # Blender gives the repeat another persistent id


def field(**layers):
    """Points at x = 0, 1, 2 and 3, with attributes given as a type, a field and the values."""
    (points := bpy.data.meshes.new("points")).from_pydata([(x, 0, 0) for x in range(4)], [], [])
    for name, (kind, part, values) in layers.items():
        points.attributes.new(name, kind, "POINT").data.foreach_set(part, np.ravel(values).tolist())
    return added("field", points)


def scattered(**layers):
    tree, node = authoring.scatter(field(**layers), prototype := cube(size=0.5))
    prototype.users_collection[0].objects.unlink(prototype)
    return tree, node


def copies(name):
    found = sorted((o for o in bpy.data.objects if name in o), key=lambda o: o.matrix_world[0][3])
    return [np.array(obj[name]).tolist() for obj in found]


@pytest.mark.parametrize("manner", ["still", "moving", "mirrored", "beside points"])
def test_those_of_authored_instances(export, reload, manner):
    colors = np.arange(16).reshape(4, 4) / 16
    tree, node = scattered(
        id=("INT", "value", IDS),
        age=("FLOAT", "value", [0.5, 1, 2, 3]),
        shade=("FLOAT_COLOR", "color", colors),
    )
    if manner == "moving":
        key(node.inputs["Scale"], "default_value", {1: (1, 1, 1), 9: (2, 2, 2)})
    elif manner == "mirrored":
        node.inputs["Scale"].default_value = (-1, 1, 1)
    elif manner == "beside points":
        join, cloud = map(tree.nodes.new, ("GeometryNodeJoinGeometry", "GeometryNodePoints"))
        for output in (node.outputs[0], cloud.outputs[0]):
            tree.links.new(output, join.inputs[0])
        tree.links.new(join.outputs[0], tree.nodes["Group Output"].inputs[0])
    before = len(bpy.data.objects), len(bpy.data.node_groups), len(bpy.data.scenes)
    path = export().path
    assert (len(bpy.data.objects), len(bpy.data.node_groups), len(bpy.data.scenes)) == before
    reload(path)
    assert (copies("id"), copies("age")) == (IDS, [0.5, 1, 2, 3])
    assert copies("shade") == colors.tolist()


def test_an_instance_attribute_that_changes_is_named_or_refused(export, capfd):
    tree, node = scattered()
    store = tree.nodes.new("GeometryNodeStoreNamedAttribute")
    store.domain, store.inputs["Name"].default_value = "INSTANCE", "heat"
    tree.links.new(tree.nodes.new("GeometryNodeInputSceneTime").outputs[0], store.inputs["Value"])
    tree.links.new(node.outputs[0], store.inputs[0])
    tree.links.new(store.outputs[0], tree.nodes["Group Output"].inputs[0])
    bpy.context.scene.frame_end = 6
    export()
    assert "current frame: field (instance attribute heat)" in reported(capfd)
    paint, shader = authoring.painted(bpy.data.objects["cube"])
    heat = paint.nodes.new("ShaderNodeAttribute")
    heat.attribute_type, heat.attribute_name = "INSTANCER", "heat"
    paint.links.new(heat.outputs[0], shader.inputs["Base Color"])
    with pytest.raises(RuntimeError, match=r"field cannot be animated.*attribute heat"):
        export()


@pytest.mark.parametrize("of_instances", [False, True])
@pytest.mark.parametrize(
    "kind, most", [("INT32_2D", 9), ("INT32_2D", 2**31 - 1), ("INT16_2D", 999)]
)
def test_pairs_of_integers(export, viewer, reload, kind, most, of_instances):
    if kind not in compat.attribute_types():
        pytest.skip(f"this Blender has no {kind}")
    pairs = [[0, 1], [-most, 2], [most, -3], [4, 5]]
    (scattered if of_instances else field)(cell=(kind, "value", pairs))
    path = export().path
    assert viewer.answer(path)["errors"] == []
    for _ in range(2):
        reload(path)
        found = copies("cell") or [
            list(e.value) for e in bpy.data.meshes[0].attributes["cell"].data
        ]
        assert sorted(found) == sorted(pairs)
        path = export("again.glb").path


def test_numbers_and_vectors_of_a_mesh(export, viewer, reload, capfd):
    mesh, values = cube().data, np.random.RandomState(0).randn(8, 3).astype("f4")
    mesh.attributes.new("wind", "FLOAT_VECTOR", "POINT").data.foreach_set("vector", values.ravel())
    mesh.attributes.new("wear", "FLOAT", "FACE").data.foreach_set("value", values[:6, 0].copy())
    path = export().path
    assert viewer.answer(path)["errors"] == []
    assert "Not exported" not in reported(capfd)
    reload(path)
    found = bpy.data.meshes[0].attributes
    assert {each.vector[:] for each in found["wind"].data} == distinct(values)
    assert {each.value for each in found["wear"].data} == set(values[:6, 0].tolist())


def test_the_colour_of_each_hair(export):
    (hair := bpy.data.hair_curves.new("Hair")).add_curves([3, 2])
    hair.attributes["position"].data.foreach_set("vector", np.arange(15, dtype="f4"))
    shades = hair.attributes.new("shade", "FLOAT_COLOR", "CURVE")
    shades.data.foreach_set("color", [1, 0, 0, 1, 0, 0, 1, 1])
    added("Hair", hair)
    assert sorted(export().attribute("COLOR_0")[:, 0]) == [0, 0, 255, 255, 255]
