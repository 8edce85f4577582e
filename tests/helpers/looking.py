"""Read back what is in Blender."""

import bpy
import numpy as np

from scene_sums import read
from support import open_edges


def positions(mesh):
    return read(mesh.vertices, "co", 3)


def faces(mesh):
    return [tuple(face.vertices) for face in mesh.polygons]


def count(obj):
    return len(obj.data.polygons)


def triangles(mesh):
    return read(mesh.loop_triangles, "vertices", 3, np.int32)


def uvs(mesh, index=0):
    return read(mesh.uv_layers[index].uv, "vector", 2)


def normals(mesh):
    return read(mesh.corner_normals, "vector", 3)


def world_positions(obj):
    """As evaluated."""
    obj = obj.evaluated_get(bpy.context.evaluated_depsgraph_get())
    matrix = np.array(obj.matrix_world)
    return positions(obj.data) @ matrix[:3, :3].T + matrix[:3, 3]


def drawn_triangles():
    instances = bpy.context.evaluated_depsgraph_get().object_instances
    return sum(len(i.object.data.loop_triangles) for i in instances if i.object.type == "MESH")


def drawn_corners():
    """Of every triangle that is drawn, in the world."""
    found = []
    for item in bpy.context.evaluated_depsgraph_get().object_instances:
        if item.object.type == "MESH":
            mesh, world = item.object.data, np.array(item.matrix_world)
            corners = (positions(mesh) @ world[:3, :3].T + world[:3, 3])[triangles(mesh)]
            found.append(corners[:, ::-1] if np.linalg.det(world) < 0 else corners)
    return np.vstack(found).astype("f4")


def cracks(corners):
    return open_edges(corners.reshape(-1, 3), np.arange(corners.size // 3).reshape(-1, 3))


def select(*objects):
    bpy.ops.object.select_all(action="DESELECT")
    for obj in objects:
        obj.select_set(True)
    bpy.context.view_layer.objects.active = objects[0]


def go_to(seconds):
    frame = seconds * bpy.context.scene.render.fps
    bpy.context.scene.frame_set(int(frame), subframe=frame % 1)


def datablocks():
    kinds = (p.identifier for p in bpy.data.bl_rna.properties if p.type == "COLLECTION")
    return {(kind, block.name) for kind in kinds for block in getattr(bpy.data, kind)}


def render(path, size=48, **options):
    """The (rows from the top, columns, RGBA) of a quick Cycles render in white light."""
    scene = prepare_render(path, size)
    bpy.ops.render.render(write_still=True, **options)
    return pixels(bpy.data.images.load(scene.render.filepath))


def prepare_render(path, size=48):
    scene = bpy.context.scene
    scene.render.engine, scene.cycles.samples, scene.cycles.use_denoising = "CYCLES", 8, False
    scene.render.resolution_x = scene.render.resolution_y = size
    scene.render.film_transparent, scene.view_settings.view_transform = True, "Standard"
    scene.render.filepath = str(path)
    scene.world = bpy.data.worlds.new("World")
    if bpy.app.version < (5, 0):
        scene.world.color = (1, 1, 1)
    else:
        scene.world.node_tree.nodes["Background"].inputs["Color"].default_value = (1, 1, 1, 1)
    return scene


def pixels(image):
    return np.array(image.pixels).reshape(image.size[1], image.size[0], -1)[::-1]


def add_camera(location=(0, -5, 0)):
    """It looks along +Y."""
    camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
    camera.location, camera.rotation_euler = location, (np.pi / 2, 0, 0)
    bpy.context.scene.collection.objects.link(camera)
    bpy.context.scene.camera = camera
    return camera


def thing():
    """The mesh that `support.one_mesh` imports as."""
    return bpy.data.meshes["Thing"]
