"""Build scenes as an artist would."""

import bpy
import numpy as np

from meshopt_gltf.blender import compat


def added(name, data=None, **settings):
    bpy.context.scene.collection.objects.link(obj := bpy.data.objects.new(name, data))
    for setting, value in settings.items():
        setattr(obj, setting, value)
    return obj


def primitive(kind, name=None, **options):
    getattr(bpy.ops.mesh, f"primitive_{kind}_add")(**options)
    bpy.context.object.name = name or kind
    return bpy.context.object


def cube(name="cube", **options):
    return primitive("cube", name, **options)


def rig(count=2, name="rig"):
    """A chain of bones b0, b1 and so on, each 1 long, up the Z axis."""
    obj = bpy.context.view_layer.objects.active = added(name, bpy.data.armatures.new(name))
    bpy.ops.object.mode_set(mode="EDIT")
    above = None
    for number in range(count):
        bone = obj.data.edit_bones.new(f"b{number}")
        bone.head, bone.tail, bone.parent = (0, 0, number), (0, 0.1, number + 1), above
        above = bone
    bpy.ops.object.mode_set(mode="OBJECT")
    return obj


def skinned(armature, name="body"):
    """A tube round the rig's bones, with soft weights."""
    count = len(armature.data.bones)
    ring = [(0.4, 0.4), (-0.4, 0.4), (-0.4, -0.4), (0.4, -0.4)]
    places = [(x, y, level / 2) for level in range(2 * count + 1) for x, y in ring]
    sides = [(n, n - n % 4 + (n + 1) % 4) for n in range(len(places) - 4)]
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(places, [], [(a, b, b + 4, a + 4) for a, b in sides])
    obj = added(name, mesh, parent=armature)
    for number, bone in enumerate(armature.data.bones):
        group = obj.vertex_groups.new(name=bone.name)
        for vertex in mesh.vertices:
            if (weight := 1.1 - abs(vertex.co.z - number - 0.5)) > 0:
                group.add([vertex.index], weight, "REPLACE")
    obj.modifiers.new("Armature", "ARMATURE").object = armature
    return obj


def key(owner, name, values):
    """Key a property, by frame, and return its curves."""
    for frame, value in values.items():
        setattr(owner, name, value)
        owner.keyframe_insert(name, frame=frame)
    data, path = owner.id_data.animation_data, owner.path_from_id(name)
    curves = compat.curves_for(data.action, getattr(data, "action_slot", None))
    return [curve for curve in curves if curve.data_path == path]


def blend(curves, interpolation):
    for curve in curves:
        for point in curve.keyframe_points:
            point.interpolation = interpolation


def bend(armature, bone=-1):
    turns = {0: (1, 0, 0, 0), 12: (0.8, 0.6, 0, 0)}
    return key(armature.pose.bones[bone], "rotation_quaternion", turns)


def pushed_down(owner, start=None, track=None):
    """Move the active action into a new NLA track, and return its strip."""
    data = owner.animation_data
    action, slot, added_track = (
        data.action,
        getattr(data, "action_slot", None),
        data.nla_tracks.new(),
    )
    added_track.name = track or added_track.name
    first = int(action.frame_range[0]) if start is None else start
    compat.assign_action(strip := added_track.strips.new(action.name, first, action), action, slot)
    data.action = None
    return strip


def shape_key(obj, by=(0, 0, 1), where=lambda co: co.z > 0):
    if not obj.data.shape_keys:
        obj.shape_key_add(name="Basis")
    block = obj.shape_key_add(from_mix=False)
    block.value = 0
    for point in block.data:
        if where(point.co):
            point.co = np.add(point.co, by)
    return block


def instance_of(*objects, **settings):
    """Move the objects into a collection that is in no scene, and instance that."""
    collection = bpy.data.collections.new("asset")
    for obj in objects:
        obj.users_collection[0].objects.unlink(obj)
        collection.objects.link(obj)
    return added("copy", instance_type="COLLECTION", instance_collection=collection, **settings)


def geometry_nodes(obj):
    """Give it a modifier, and return the tree, its geometry input and its geometry output."""
    tree = bpy.data.node_groups.new("Nodes", "GeometryNodeTree")
    for side in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")
    obj.modifiers.new("Nodes", "NODES").node_group = tree
    given, result = map(tree.nodes.new, ("NodeGroupInput", "NodeGroupOutput"))
    return tree, given.outputs[0], result.inputs[0]


def scatter(obj, prototype):
    """Instance an object on each vertex, and return the tree and the node that does it."""
    tree, given, result = geometry_nodes(obj)
    info, node = map(tree.nodes.new, ("GeometryNodeObjectInfo", "GeometryNodeInstanceOnPoints"))
    info.inputs["Object"].default_value, info.inputs["As Instance"].default_value = prototype, True
    tree.links.new(given, node.inputs["Points"])
    tree.links.new(info.outputs["Geometry"], node.inputs["Instance"])
    tree.links.new(node.outputs[0], result)
    return tree, node


def painted(obj, name="paint"):
    """Give it a material, and return the tree and its Principled BSDF."""
    obj.data.materials.append(material := compat.new_node_material(name))
    return material.node_tree, material.node_tree.nodes["Principled BSDF"]


def path(name="path"):
    curve = bpy.data.curves.new(name, "CURVE")
    curve.dimensions, curve.use_path, curve.path_duration = "3D", True, 12
    (spline := curve.splines.new("NURBS")).points.add(3)
    spline.points.foreach_set("co", [0, 0, 0, 1, 2, 1, 0, 1, 3, -2, 1, 1, 5, 0, 2, 1])
    spline.use_endpoint_u = True
    return added(name, curve)
