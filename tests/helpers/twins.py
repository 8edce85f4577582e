"""Take the same steps on a full import and on a proxy, with the ingredients of artists' scenes.

`write_land` covers x from 0 to 1 and y from -1 to 0.
"""

import bpy
import numpy as np
from mathutils import Vector

import looking
from glb import Glb

SIDE = 48
TRIANGLES = 2 * SIDE**2


def write_land(path, seed=0, color_sets=0):
    """Rough hills, with UVs and an attribute `_CLASS` that the simplifier ignores."""
    rng, steps = np.random.RandomState(seed), np.linspace(0, 1, SIDE + 1)
    uv = np.stack(np.meshgrid(steps, steps, indexing="ij"), -1).reshape(-1, 2)
    heights = 0.06 * np.sin(uv * (7, 9) + rng.rand(2) * 6).prod(1) + 0.012 * np.sin(uv @ (41, 29))
    first = (np.arange(SIDE)[:, None] * (SIDE + 1) + np.arange(SIDE)).reshape(-1, 1)
    faces = first + np.array([0, 1, SIDE + 2, 0, SIDE + 2, SIDE + 1])
    arrays = {
        "POSITION": np.insert(uv, 1, heights, axis=1).astype("f4"),
        "TEXCOORD_0": (uv + 0.02 * np.sin(40 * uv[:, ::-1])).astype("f4"),
        "_CLASS": (np.sin(30 * uv).prod(1, keepdims=True) > 0).astype("f4"),
    }
    for number in range(color_sets):
        arrays[f"COLOR_{number}"] = np.insert(uv, number, 0.5, axis=1).astype("f4")
    glb = Glb()
    glb.node("Land", mesh=glb.mesh("Land", arrays, faces.reshape(-1, 3)))
    return glb.write(path)


def open_land(path, budget=0):
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.import_scene.meshopt_gltf(filepath=str(path), triangle_budget=budget)
    return bpy.data.objects["Land"]


def both(path, steps):
    """What `steps(land)` returns for a full import, and then for a proxy."""
    return [steps(open_land(path, budget)) for budget in (0, 100)]


def add(name, data=None, at=(0, 0, 0)):
    obj = bpy.data.objects.new(name, data)
    obj.location = at
    bpy.context.scene.collection.objects.link(obj)
    return obj


def add_grid(at, size=0.6, cuts=8):
    bpy.ops.mesh.primitive_grid_add(
        x_subdivisions=cuts, y_subdivisions=cuts, size=size, location=at
    )
    return bpy.context.object


def aim(obj, to=(0.5, -0.5, 0)):
    obj.rotation_euler = (obj.location - Vector(to)).to_track_quat("Z", "Y").to_euler()
    return obj


def stage(folder, eye=(0.5, -1.7, 0.8), size=64):
    """A camera and two suns, so that pictures have almost no noise."""
    scene = looking.prepare_render(folder / "frame.png", size)
    scene.camera = aim(add("Camera", bpy.data.cameras.new("Camera"), eye))
    for place in ((2, -2, 2), (-1, -1, 0.4)):
        sun = bpy.data.lights.new("Sun", "SUN")
        sun.energy, sun.angle, sun.use_shadow = 1.8, 0, False
        aim(add("Sun", sun, place))
    scene.world, scene.cycles.max_bounces, scene.cycles.use_light_tree = None, 0, False
    scene.cycles.samples, scene.cycles.use_adaptive_sampling = 8, False
    return scene


def photograph():
    """Premultiplied RGBA."""
    bpy.ops.render.render(write_still=True)
    image = bpy.data.images.load(bpy.context.scene.render.filepath)
    pixels = looking.pixels(image)
    bpy.data.images.remove(image)
    pixels[..., :3] *= pixels[..., 3:]
    return pixels


def wrong(truth, picture):
    """The share of covered pixels that are off by over a tenth."""
    return (abs(truth - picture).max(axis=-1) > 0.1).sum() / max(1, (truth[..., 3] > 0).sum())


def given_to_engine(read, **options):
    """What `read(depsgraph)` returns for each frame that a render engine is handed."""
    found, render = [], bpy.context.scene.render

    class Witness(bpy.types.RenderEngine):
        bl_idname = bl_label = "WITNESS"

        def render(self, depsgraph):
            found.append(read(depsgraph))

    bpy.utils.register_class(Witness)
    engine, render.engine = render.engine, "WITNESS"
    try:
        bpy.ops.render.render(**options)
    finally:
        render.engine = engine
        bpy.utils.unregister_class(Witness)
    return found


def places(depsgraph):
    """Where every mesh is drawn."""
    drawn = (item for item in depsgraph.object_instances if item.object.type == "MESH")
    return np.array(sorted(item.matrix_world.translation[:] for item in drawn))


class Nodes:
    """A new Geometry Nodes modifier."""

    def __init__(self, owner=None):
        self.owner = owner or add("Nodes", bpy.data.meshes.new("Nodes"))
        self.tree = self.new_group()
        self.modifier = self.owner.modifiers.new("Nodes", "NODES")
        self.modifier.node_group = self.tree
        self.given = self.tree.nodes["Group Input"].outputs[0]

    @staticmethod
    def new_group():
        tree = bpy.data.node_groups.new("Nodes", "GeometryNodeTree")
        for side in ("INPUT", "OUTPUT"):
            tree.interface.new_socket("Geometry", in_out=side, socket_type="NodeSocketGeometry")
            tree.nodes.new(f"NodeGroup{side.title()}")
        return tree

    def node(self, kind, first=None, output=0, **inputs):
        node = self.tree.nodes.new(f"GeometryNode{kind}")
        if first is not None:
            self._set(node.inputs[0], first)
        for name, value in inputs.items():
            self._set(node.inputs[name.replace("_", " ")], value)
        return node.outputs[output]

    def _set(self, socket, value):
        if isinstance(value, bpy.types.NodeSocket):
            self.tree.links.new(value, socket)
        else:
            socket.default_value = value

    def object(self, obj, as_instance=False):
        return self.node("ObjectInfo", obj, "Geometry", As_Instance=as_instance)

    def scatter(self, surface):
        points = self.node("DistributePointsOnFaces", surface, Density=60)
        blade = self.node("MeshCube", (0.03, 0.03, 0.15))
        return self.node("InstanceOnPoints", points, Instance=blade)

    def finish(self, *results):
        joined = self.node("JoinGeometry")
        for result in results:
            self.tree.links.new(result, joined.node.inputs[0])
        self.tree.links.new(joined, self.tree.nodes["Group Output"].inputs[0])
        return self.owner


def shade(obj, kind, output=0):
    """Give an object a material that emits a node's output. Returns the node."""
    material = bpy.data.materials.new("Shade")
    if bpy.app.version < (5, 0):
        material.use_nodes = True
    tree = material.node_tree
    node, emission = tree.nodes.new(f"ShaderNode{kind}"), tree.nodes.new("ShaderNodeEmission")
    tree.links.new(node.outputs[output], emission.inputs[0])
    tree.links.new(emission.outputs[0], tree.nodes["Material Output"].inputs[0])
    obj.data.materials.clear()
    obj.data.materials.append(material)
    return node


def put_away(obj):
    """Move an object into a collection that is in no scene."""
    collection = bpy.data.collections.new("Assets")
    for former in obj.users_collection:
        former.objects.unlink(obj)
    collection.objects.link(obj)
    return collection


# Ways in which the land is only drawn.


def bare(land):
    pass


def duplicated(land):
    add("Twin", land.data, (0.2, 0.3, 0.25))


def collection_instance(land):
    empty = add("Instance")
    empty.instance_type, empty.instance_collection = "COLLECTION", put_away(land)


def hidden_prototype(land):
    land.hide_render, nodes = True, Nodes()
    nodes.finish(nodes.object(land, as_instance=True))


def instanced_mesh(land):
    land.hide_render, nodes = True, Nodes()
    nodes.finish(nodes.node("InstanceOnPoints", nodes.node("Points"), Instance=nodes.object(land)))


def excluded_collection(land):
    bpy.context.scene.collection.children.link(assets := put_away(land))
    bpy.context.view_layer.layer_collection.children[assets.name].exclude = True
    nodes = Nodes()
    nodes.finish(nodes.node("CollectionInfo", assets))


def modifier_input(land):
    """The collection is an input of the modifier, and passes through a group."""
    nodes, group = Nodes(), Nodes.new_group()
    group.links.new(group.nodes[0].outputs[0], group.nodes[1].inputs[0])
    socket = nodes.tree.interface.new_socket("Assets", socket_type="NodeSocketCollection")
    call = nodes.tree.nodes.new("GeometryNodeGroup")
    call.node_tree = group
    instances = nodes.node("CollectionInfo", nodes.tree.nodes["Group Input"].outputs["Assets"])
    nodes.tree.links.new(instances, call.inputs[0])
    nodes.finish(call.outputs[0])
    if hasattr(nodes.modifier, "properties"):
        getattr(nodes.modifier.properties.inputs, socket.identifier).value = put_away(land)
    else:
        nodes.modifier[socket.identifier] = put_away(land)


def particle_object(land):
    put_away(land)
    add_hair(add_grid((0.2, -0.3, -0.2), 0.2), land, count=2, size=0.6)


def transform_target(land):
    cube = add_grid((0, 0, 0), 0.2)
    cube.constraints.new("COPY_ROTATION").target = land
    cube.modifiers.new("Mirror", "MIRROR").mirror_object = cube.parent = land


def add_hair(emitter, instanced, count, size):
    emitter.modifiers.new("Hair", "PARTICLE_SYSTEM")
    settings = emitter.particle_systems[-1].settings
    settings.type, settings.count, settings.hair_length = "HAIR", count, 1
    settings.render_type, settings.instance_object = "OBJECT", instanced
    settings.particle_size = size


# Ways in which its surface is read.


def realized(land):
    nodes = Nodes()
    nodes.finish(nodes.node("RealizeInstances", nodes.node("CollectionInfo", put_away(land))))


def realized_by_a_later_modifier(land):
    land.hide_render, first = True, Nodes()
    second = Nodes(first.finish(first.object(land, as_instance=True)))
    second.finish(second.node("RealizeInstances", second.given))


def realized_through_an_instancer(land):
    collection_instance(land)
    (empty := bpy.data.objects["Instance"]).hide_render = True
    nodes = Nodes()
    nodes.finish(nodes.node("RealizeInstances", nodes.object(empty)))


def scattered_on(land):
    nodes = Nodes()
    nodes.finish(nodes.scatter(nodes.object(land)))


def own_scatter(land):
    nodes = Nodes(land)
    nodes.finish(nodes.scatter(nodes.given), nodes.given)


def hairy(land):
    add_hair(land, add_grid((0, 50, 0), 1, 1), count=40, size=0.08)


def shrinkwrapped(land):
    wrap = add_grid((0.5, -0.5, 0.3)).modifiers.new("Wrap", "SHRINKWRAP")
    wrap.target, wrap.offset = land, 0.01


def constrained(land):
    add_grid((0.4, -0.6, 0.3), 0.1).constraints.new("SHRINKWRAP").target = land


def displaced(land):
    modifier = land.modifiers.new("Displace", "DISPLACE")
    modifier.texture, modifier.strength = bpy.data.textures.new("Clouds", "CLOUDS"), 0.1
    modifier.texture.noise_scale = 0.06


def face_instances(land):
    land.instance_type = "VERTS"
    add_grid((0, 0, 0.02), 0.004, 1).parent = land


def material_displacement(land):
    noise = shade(land, "TexNoise")
    tree, noise.inputs["Scale"].default_value = noise.id_data, 12
    tree.links.new(tree.nodes.new("ShaderNodeNewGeometry").outputs["Position"], noise.inputs[0])
    push = tree.nodes.new("ShaderNodeDisplacement")
    push.inputs["Scale"].default_value = 0.2
    tree.links.new(noise.outputs[0], push.inputs["Height"])
    tree.links.new(push.outputs[0], tree.nodes["Material Output"].inputs["Displacement"])
    land.data.materials[0].displacement_method = "DISPLACEMENT"


def ignored_attribute(land):
    shade(land, "Attribute").attribute_name = "_CLASS"


def texture_added_later(land):
    """The source's material has no texture, so its UVs were not kept."""
    shade(land, "TexImage").image = image = bpy.data.images.new("Grid", 256, 256)
    image.generated_type = "COLOR_GRID"


def generated_coordinates(land):
    shade(land, "TexChecker").inputs["Scale"].default_value = 6


def wireframe(land):
    shade(land, "Wireframe")


ONLY_DRAWN = [
    *(bare, duplicated, collection_instance, hidden_prototype, instanced_mesh),
    *(excluded_collection, modifier_input, particle_object, transform_target),
]
READ = [
    *(realized, realized_by_a_later_modifier, realized_through_an_instancer, scattered_on),
    *(own_scatter, hairy, shrinkwrapped, constrained, displaced, face_instances),
]
SHADED = [
    *(material_displacement, ignored_attribute, texture_added_later, generated_coordinates),
    wireframe,
]


def click(name, **options):
    """Run an operator as the interface does, unseen by whatever wraps `bpy.ops`."""
    import _bpy

    if hasattr(_bpy.ops, "create_function"):
        return _bpy.ops.create_function(*name.split("."))(**options)
    return _bpy.ops.call(name, options)
