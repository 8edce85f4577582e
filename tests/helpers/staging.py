"""Small sets for renders, in which too little detail is plain to see."""

import bpy
import numpy as np
from mathutils import Vector

import looking
from shapes import grid
from support import one_mesh
from twins import given_to_engine


def lattice(cells=100):
    """A wavy square metre round the origin, lying flat, with ragged holes in it."""
    uv, faces = grid(cells)
    is_solid = np.sin(40 * uv[faces].mean(axis=1)).prod(axis=1) < 0.3
    heights = 0.04 * np.sin(7 * uv[:, 0]) * np.cos(9 * uv[:, 1])
    return one_mesh({"POSITION": np.insert(uv - 0.5, 1, heights, axis=1)}, faces[is_solid, ::-1])


def add(data, at, to=None, name=None):
    """A new object, whose -Z points at `to`, or else down."""
    obj = bpy.data.objects.new(name or data.name, data)
    obj.location = at
    if to is not None:
        obj.rotation_euler = (Vector(at) - Vector(to)).to_track_quat("Z", "Y").to_euler()
    bpy.context.scene.collection.objects.link(obj)
    return obj


def camera(at, to=None, name="Camera", **settings):
    lens = bpy.data.cameras.new(name)
    for setting, value in settings.items():
        setattr(lens, setting, value)
    bpy.context.scene.camera = add(lens, at, to)
    return bpy.context.scene.camera


def lamp(kind, at=(0, 0, 9), to=None, **settings):
    light = bpy.data.lights.new("Lamp", kind)
    for setting, value in ({"angle": 0, "energy": 3} if kind == "SUN" else {}).items():
        setattr(light, setting, value)
    for setting, value in settings.items():
        setattr(light, setting, value)
    return add(light, at, to)


def plane(size, at, to=None):
    """A square that faces up, or else away from `to`."""
    mesh = bpy.data.meshes.new("Plane")
    corners = size / 2 * np.array([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)])
    mesh.from_pydata(corners.tolist(), [], [(0, 1, 2, 3)])
    return add(mesh, at, to)


def ball(radius, at):
    bpy.ops.mesh.primitive_uv_sphere_add(radius=radius, location=at, segments=48, ring_count=24)
    bpy.ops.object.shade_smooth()
    return bpy.context.object


def feed(node, socket, kind, **inputs):
    """Link a new shader node to an input, and return it. Names of inputs have _ for a space."""
    source = node.id_data.nodes.new(f"ShaderNode{kind}")
    node.id_data.links.new(source.outputs[0], node.inputs[socket])
    for name, value in inputs.items():
        source.inputs[name.replace("_", " ")].default_value = value
    return source


def output_of(block):
    if bpy.app.version < (5, 0):
        block.use_nodes = True
    return block.node_tree.get_output_node("ALL")


def shade(obj, kind, **inputs):
    """Give an object a material of one shader, and return that node."""
    obj.data.materials.clear()
    obj.data.materials.append(material := bpy.data.materials.new(kind))
    return feed(output_of(material), "Surface", kind, **inputs)


def world():
    """Give the scene a black world, and return its Background node."""
    bpy.context.scene.world = bpy.data.worlds.new("World")
    return feed(output_of(bpy.context.scene.world), "Surface", "Background", Color=(0, 0, 0, 1))


def prepare(size=96, engine="CYCLES"):
    """Settings under which two renders of the same scene have the same noise."""
    scene = bpy.context.scene
    if engine == "EEVEE":
        engine = "BLENDER_EEVEE_NEXT" if bpy.app.version < (5, 0) else "BLENDER_EEVEE"
    scene.render.engine, scene.view_settings.view_transform = engine, "Standard"
    scene.render.resolution_x = scene.render.resolution_y = size
    cycles = scene.cycles
    cycles.samples, cycles.diffuse_bounces, scene.eevee.taa_render_samples = 4, 0, 1
    cycles.use_denoising = cycles.use_adaptive_sampling = cycles.use_light_tree = False
    return scene


def pictures(folder):
    """Render into a new folder, and return each view's pixels."""
    bpy.context.scene.render.filepath = str(folder / "frame")
    bpy.ops.render.render(write_still=True)
    return np.array(
        [looking.pixels(bpy.data.images.load(str(p))) for p in sorted(folder.iterdir())]
    )


def wrong_share(truth, shot):
    """Of the pixels in the worst view, those that are off by over a tenth."""
    return (abs(truth - shot).max(axis=-1) > 0.1).mean(axis=(1, 2)).max()


def frames_triangles(**options):
    """Render with no picture, and return for each frame the triangles of each object."""

    def face_counts(depsgraph):
        return {obj.name: len(obj.data.polygons) for obj in depsgraph.objects if obj.type == "MESH"}

    return given_to_engine(face_counts, **options)
