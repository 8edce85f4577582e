"""Render the README's picture, with Blender 5, from the scan that make_ruins.py writes."""

import argparse
import os
import tempfile
from pathlib import Path
from typing import Any

import bpy
from PIL import Image, ImageDraw, ImageFont, ImageOps

import meshopt_gltf
from meshopt_gltf.cli.terminal import muted_output
from meshopt_gltf.pipeline.file_totals import count_files

BUDGET = 1_000_000
operators: Any = bpy.ops


def add_node(tree: Any, kind: str, inputs: dict[str | int, Any], **settings: Any) -> Any:
    """Returns its first output. An input is a value, or another node's output."""
    node = tree.nodes.new(f"ShaderNode{kind}")
    for name, value in settings.items():
        setattr(node, name, value)
    for socket, value in inputs.items():
        if isinstance(value, bpy.types.NodeSocket):
            tree.links.new(value, node.inputs[socket])
        else:
            node.inputs[socket].default_value = value
    return node.outputs[0]


def sky() -> bpy.types.World:
    """Blue, paler at the horizon, with thin clouds."""
    world = bpy.data.worlds.new("Sky")
    tree: Any = world.node_tree
    direction = add_node(tree, "TexCoord", {})
    height = add_node(tree, "SeparateXYZ", {0: direction}).node.outputs["Z"]
    high = add_node(tree, "MapRange", {0: height, "From Max": 0.38})
    clear = add_node(tree, "MixRGB", {0: high, 1: (0.62, 0.72, 0.85, 1), 2: (0.1, 0.25, 0.62, 1)})
    flattened = add_node(tree, "Mapping", {0: direction, "Scale": (1, 1, 4.5)})
    wisps = add_node(tree, "TexNoise", {0: flattened, "Scale": 3, "Detail": 8, "Roughness": 0.62})
    cover = add_node(tree, "MapRange", {0: wisps, "From Min": 0.5, "From Max": 0.72})
    color = add_node(tree, "MixRGB", {0: cover, 1: clear, 2: (1.3, 1.2, 1.1, 1)})
    tree.links.new(color, tree.nodes["Background"].inputs["Color"])
    return world


def wireframe() -> bpy.types.Material:
    """The scan's colours, with the edges of its triangles drawn on them."""
    material = bpy.data.materials.new("Wireframe")
    tree: Any = material.node_tree
    edges = add_node(tree, "Wireframe", {0: 0.6}, use_pixel_size=True)
    color = add_node(tree, "VertexColor", {})
    lined = add_node(tree, "MixRGB", {0: edges, 1: color, 2: (0.015, 0.015, 0.02, 1)})
    tree.links.new(lined, tree.nodes["Principled BSDF"].inputs["Base Color"])
    tree.nodes["Principled BSDF"].inputs["Roughness"].default_value = 1
    return material


def render(caption: str) -> Image.Image:
    scene: Any = bpy.context.scene
    with tempfile.TemporaryDirectory() as folder:
        scene.render.filepath = f"{folder}/render.png"
        operators.render.render(write_still=True)
        image = Image.open(scene.render.filepath).convert("RGB")
    size = image.width // 32
    image = ImageOps.expand(image, (0, 0, 0, 2 * size), "#222")
    place, font = (image.width / 2, image.height - size), ImageFont.load_default(size)
    ImageDraw.Draw(image).text(place, caption, "white", font, anchor="mm")
    return image


def picture(source: Path, width: int, samples: int) -> Image.Image:
    operators.wm.read_homefile(use_empty=True)
    operators.import_scene.meshopt_gltf(filepath=str(source.resolve()), triangle_budget=BUDGET)
    scene: Any = bpy.context.scene
    scene.camera, scene.world = bpy.data.objects["Camera"], sky()
    scene.render.engine, scene.cycles.samples, scene.cycles.max_bounces = "CYCLES", samples, 3
    scene.render.resolution_x, scene.render.resolution_y = width, width * 2 // 3
    scene.view_settings.look = "AgX - Medium High Contrast"
    scene.cycles.filter_width = 1.1

    millions = count_files([source]).totals.drawn_triangles / 1e6
    final = render(f"What you render: the detail of all {millions:.0f} million")
    scene.paged_geometry.render_detail = "VIEWPORT"
    scene.view_layers[0].material_override = wireframe()
    proxy = render(f"What you work with: a proxy of {BUDGET:,} triangles")
    both = Image.new("RGB", (2 * width + 8, final.height), "#222")
    both.paste(proxy, (0, 0))
    both.paste(final, (width + 8, 0))
    return both


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--width", type=int, default=1000, help="of each half")
    parser.add_argument("--samples", type=int, default=32)
    arguments = parser.parse_args()
    meshopt_gltf.register()
    with muted_output():
        image = picture(arguments.source, arguments.width, arguments.samples)
    image.save(arguments.output, quality=85)
    os._exit(0)  # bpy can crash or hang while the interpreter shuts down
