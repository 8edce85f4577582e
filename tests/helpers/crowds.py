"""Ways of drawing many copies of a ring, from near the camera to far away."""

import bpy
import numpy as np

import looking
import twins
from meshopt_gltf.blender import compat
from meshopt_gltf.blender.data import geometry_nodes, view_modifier
from twins import Nodes, add, put_away

EYE = (0, -4, 1)
PLACES = [(0, 0, 0), *((3 * (n % 5 - 2) * (1 + n // 5), 12 * 1.17**n, 0) for n in range(24))]


def points(name="Host"):
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(PLACES, [], [])
    mesh.attributes.new("tint", "FLOAT", "POINT").data.foreach_set("value", np.linspace(0, 1, 25))
    return add(name, mesh)


def on_points(nodes, instance, **inputs):
    return nodes.node("InstanceOnPoints", nodes.given, Instance=instance, **inputs)


def with_neighbours(ring):
    """A collection in which other things come before and after the ring, by order and by name."""
    assets = put_away(ring)
    assets.instance_offset, ring.location = (0.1, 0, 0), (0, 0.2, 0)
    assets.children.link(inner := bpy.data.collections.new("Ring 2"))
    inner.objects.link(ring.copy())
    for name in ("Ring.007", "Pebble", "Ring-a"):
        (pebble := twins.add_grid((0, 0, 1), 0.3, 1)).name = name
        pebble.users_collection[0].objects.unlink(pebble)
        assets.objects.link(pebble)
    return assets


def linked_duplicates(ring):
    for place in PLACES[1:]:
        add("Copy", ring.data, place)


def collection_instances(ring):
    assets = with_neighbours(ring)
    for place in PLACES:
        empty = add("Empty", at=place)
        empty.instance_type, empty.instance_collection = "COLLECTION", assets


def nested_collections(ring):
    inner = add("Inner", at=(0.1, 0, 0))
    inner.instance_type, inner.instance_collection = "COLLECTION", put_away(ring)
    collection_instances(inner)


def our_instancer(ring):
    put_away(ring)
    host = points()
    host.data.attributes.new("scale", "FLOAT_VECTOR", "POINT").data.foreach_set("vector", [1] * 75)
    geometry_nodes.Modifiers().add_instancer(host, ring)


def scattered_collection(ring):
    nodes = Nodes(points())
    nodes.finish(on_points(nodes, nodes.node("CollectionInfo", with_neighbours(ring))), nodes.given)


def picked_children(ring):
    nodes = Nodes(points())
    children = nodes.node("CollectionInfo", with_neighbours(ring), Separate_Children=True)
    nodes.finish(on_points(nodes, children, Pick_Instance=True), on_points(nodes, children))


def scattered_geometry(ring):
    put_away(ring)
    nodes = Nodes(points())
    nodes.finish(on_points(nodes, nodes.object(ring)))


def on_points_with_ids(nodes, ring):
    ids = nodes.tree.nodes.new("FunctionNodeRandomValue")
    ids.data_type = "INT"
    ids.inputs["Min"].default_value, ids.inputs["Max"].default_value = -(10**9), 10**9
    numbered = nodes.node("SetID", nodes.given, ID=ids.outputs["Value"])
    assets = nodes.node("CollectionInfo", put_away(ring))
    return nodes.node("InstanceOnPoints", numbered, Instance=assets)


def beside_points(ring):
    """The instances have IDs of their own, and the object draws points too."""
    nodes = Nodes(points())
    nodes.finish(on_points_with_ids(nodes, ring), nodes.node("Points"))


def repeated_ids(ring):
    nodes = Nodes(points())
    instances = on_points_with_ids(nodes, ring)
    nodes.finish(instances, nodes.node("TranslateInstances", instances, Translation=(0, 9, 1)))


def through_a_group(ring):
    """The collection is an input of the modifier, which a group within its group instances."""
    nodes, inner = Nodes(points()), Nodes()
    for each in (inner, nodes):
        each.tree.interface.new_socket("Assets", socket_type="NodeSocketCollection")
    assets = inner.node("CollectionInfo", inner.given.node.outputs["Assets"])
    bpy.data.objects.remove(inner.finish(on_points(inner, assets)))
    call = nodes.tree.nodes.new("GeometryNodeGroup")
    call.node_tree = inner.tree
    for name in ("Geometry", "Assets"):
        nodes.tree.links.new(nodes.given.node.outputs[name], call.inputs[name])
    nodes.finish(call.outputs[0])
    compat.set_modifier_input(nodes.modifier, "Assets", put_away(ring))


def particles(ring):
    """Two systems, each with a hair at every place. The second picks from a collection."""
    corners = np.array(PLACES)[:, None] + [(0, 0, 0), (0.01, 0, 0), (0, 0.01, 0)]
    mesh = bpy.data.meshes.new("Emitter")
    mesh.from_pydata(corners.reshape(-1, 3) / 2, [], np.arange(75).reshape(-1, 3).tolist())
    (emitter := add("Emitter", mesh)).scale = 2, 2, 2
    emitter.show_instancer_for_render = emitter.show_instancer_for_viewport = False
    for _ in range(2):
        twins.add_hair(emitter, ring, count=len(PLACES), size=0.25)
        settings = emitter.particle_systems[-1].settings
        settings.use_even_distribution, settings.use_emit_random, settings.userjit = False, False, 1
    settings.render_type, settings.instance_collection = "COLLECTION", with_neighbours(ring)


SORTED = [
    *(linked_duplicates, collection_instances, nested_collections, our_instancer),
    *(scattered_collection, picked_children, scattered_geometry, beside_points, repeated_ids),
    *(through_a_group, particles),
]


def identities(depsgraph):
    """All that a shader or motion blur can know of each thing that is drawn, but for its shape."""
    found = [
        (
            (item.parent.name, item.random_id, item.persistent_id[:]) if item.parent else (),
            (item.object.type, item.object.original.color[:], item.object.pass_index),
            [slot.material and slot.material.name for slot in item.object.material_slots],
            (np.round(item.matrix_world, 2) + 0).tolist(),
        )
        for item in depsgraph.object_instances
    ]
    return sorted(found, key=lambda identity: identity[0])


def triangles_by_distance(depsgraph):
    """The triangles that are drawn at each place, from the nearest to the farthest."""
    found = {}
    for item in depsgraph.object_instances:
        count = looking.count(item.object) if item.object.type == "MESH" else 0
        if count > 2 and view_modifier.BOUNDS not in item.object.data.attributes:
            place = np.linalg.norm(np.subtract(PLACES, item.matrix_world.translation), axis=1)
            found[place.argmin()] = found.get(place.argmin(), 0) + count
    return [found[place] for place in sorted(found)]
