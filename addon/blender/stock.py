"""The adapter round Blender's own glTF importer. Only its public operator is used."""

import json
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import quote

import bpy
import numpy as np

from ..errors import UserError
from ..gltf.container import pack_glb
from ..gltf.materials import textures_of
from ..model.scene import Image, Json, Material, Texture
from .images import EarlierImages
from .scratch import scratch_scene
from .transaction import undone_on_failure

ADDON = "io_scene_gltf2"
_TRIANGLE = np.eye(3, dtype=np.float32).tobytes()


class Failure(UserError):
    """The stock importer raised an exception."""


def is_enabled() -> bool:
    return "gltf" in dir(bpy.ops.import_scene)


def import_file(path: Path) -> None:
    if not is_enabled():
        raise UserError("it needs Blender's own glTF add-on, which is disabled in the preferences.")
    operators: Any = bpy.ops.import_scene
    try:
        operators.gltf(filepath=str(path))
    except RuntimeError as error:
        reason = [
            line for line in str(error).splitlines() if line and not line.startswith("Location")
        ]
        raise Failure(f"Blender's own glTF importer failed: {reason[-1]}") from None


def build_materials(materials: list[Material], textures: list[Texture]) -> list[Any]:
    """Import a file of one triangle for each material, and keep nothing but the materials."""
    with tempfile.TemporaryDirectory() as folder, undone_on_failure(), scratch_scene() as scene:
        stub = Path(folder, "materials.glb")
        stub.write_bytes(_stub(materials, textures, earlier := EarlierImages()))
        collection = bpy.context.collection
        import_file(stub)
        obj = scene.objects[0]
        built = list(obj.data.materials)
        made = [c for c in scene.collection.children_recursive if c != collection]
        bpy.data.batch_remove([obj, obj.data, *made])
        earlier.share()
    return built


def _stub(materials: list[Material], textures: list[Texture], earlier: EarlierImages) -> bytes:
    binary = bytearray(_TRIANGLE)
    views: list[Json] = [{"buffer": 0, "byteLength": len(binary)}]
    used = {info["index"] for material in materials for _, info in textures_of(material.definition)}
    images: list[Json] = []
    numbers: dict[Image, int] = {}
    for image in dict.fromkeys(filter(None, (textures[index].image for index in sorted(used)))):
        source = image.load()
        if source is None:
            continue
        numbers[image] = len(images)
        source = earlier.bypass(source) if isinstance(source, Path) else source
        if isinstance(source, Path):
            images.append({"name": image.name, "uri": quote(source.absolute().as_posix(), "/:")})
        else:
            images.append({"name": image.name, "bufferView": len(views), "mimeType": "image/png"})
            views.append({"buffer": 0, "byteOffset": len(binary), "byteLength": len(source)})
            binary += source

    primitives = [
        {"attributes": {"POSITION": 0} | ({"COLOR_0": 0} if m.colored else {}), "material": index}
        for index, m in enumerate(materials)
    ]
    document = {
        "asset": {"version": "2.0"},
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": primitives}],
        "materials": [m.definition | {"name": m.name, "extras": None} for m in materials],
        "textures": [
            {"sampler": index, "source": numbers.get(texture.image) if texture.image else None}
            for index, texture in enumerate(textures)
        ],
        "samplers": [texture.sampler for texture in textures],
        "images": images,
        "accessors": [{"bufferView": 0, "componentType": 5126, "count": 3, "type": "VEC3"}],
        "bufferViews": views,
        "buffers": [{"byteLength": len(binary)}],
    }
    return pack_glb(json.dumps(document).encode(), bytes(binary))
