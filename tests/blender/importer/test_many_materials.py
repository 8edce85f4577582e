"""The short cuts for many materials give what one run of the stock importer does."""

import io

import bpy
import pytest
from PIL import Image

from glb import Glb
from meshopt_gltf.blender.data.gltf.material_digests import Digests
from meshopt_gltf.blender.data.gltf.material_origins import unedited_source
from meshopt_gltf.blender.importer.materials import copies, rich, stock
from support import TRIANGLE

COUNT = 6
COUNTS_USERS = bpy.app.version >= (4, 5)  # 4.2 counts the images of a copied material twice


def street(folder, colour, normal=None, tint=lambda n: 1, shade=lambda n: n, files=(), more=None):
    """`colour` and `normal` give each material's image by number, and `shade` an image's pixels.

    `more` gives its other fields.
    """
    glb, textures = Glb(), {}

    def texture(number):
        if number not in textures:
            Image.new("RGB", (2, 2), (shade(number), 0, 0)).save(file := io.BytesIO(), "PNG")
            if number in files:
                (folder / f"{number}.png").write_bytes(file.getvalue())
                source = glb.add("images", {"name": f"Photo {number}", "uri": f"{number}.png"})
                textures[number] = glb.add("textures", {"source": source})
            else:
                textures[number] = glb.texture(f"Photo {number}", file.getvalue())
        return {"index": textures[number]}

    for n in range(COUNT):
        fields = {"normalTexture": texture(normal(n))} if normal else {}
        fields |= more(n) if more else {}
        base = colour and texture(colour(n))
        material = glb.material(f"Wall {-n % 4}", (tint(n),) * 3, base, **fields)
        arrays = {"POSITION": TRIANGLE, "TEXCOORD_0": TRIANGLE[:, :2]}
        glb.node(f"House {n}", mesh=glb.mesh(f"House {n}", arrays, material=material))
    return glb


def contents():
    worn = [obj.data.materials[0] for obj in bpy.data.objects]
    return (
        [(material.name.split(".")[0], Digests().of(material)) for material in worn],
        [(material.name, material.users) for material in bpy.data.materials],
        [(image.name, COUNTS_USERS and image.users, image.size[:]) for image in bpy.data.images],
    )


def one_each(number):
    return number


def glows(number):
    return {"emissiveFactor": [(1 + number) / 10, 0, 0]}


def is_unlit(number):
    return {"extensions": {"KHR_materials_unlit": {}}}


STREETS = {  # and the sizes of the batches that the stock importer is given
    "one image each": ({"colour": one_each}, [1]),
    "two images each": ({"colour": one_each, "normal": lambda n: 10 + n}, [1]),
    "a shared normal map": ({"colour": one_each, "normal": lambda n: 10}, [1]),
    "only shared images": ({"colour": lambda n: n // 3}, [2]),
    "one image in two roles": ({"colour": one_each, "normal": one_each}, [1]),
    "two equal files": (
        {"colour": one_each, "normal": lambda n: 10 + n, "shade": lambda n: n % 10},
        [1, 2, 2, 1],
    ),
    "a tint each": ({"colour": one_each, "tint": lambda n: (5 + 3 * n) % 10 / 10}, [1]),
    "tints and white": ({"colour": one_each, "tint": lambda n: (1 + n % 3) / 3}, [2]),
    "tints and shared images": ({"colour": lambda n: n % 2, "tint": lambda n: n / 10}, [2]),
    "tints on no texture": ({"colour": None, "normal": one_each, "tint": lambda n: n / 5.5}, [1]),
    "unlit tints": ({"colour": one_each, "tint": lambda n: 0.8 - n / 10, "more": is_unlit}, [1]),
    "tints and files": ({"colour": one_each, "tint": lambda n: n / 10, "files": (2, 3)}, [1, 2]),
    "a glow each": ({"colour": one_each, "more": glows}, [2, 2, 2]),
    "glows and shared images": ({"colour": lambda n: n % 2, "more": glows}, [3, 3]),
    "files": ({"colour": one_each, "files": (2, 3, 4)}, [1, 2, 1]),
    "files and a shared image": ({"colour": one_each, "normal": lambda n: 10, "files": (2,)}, [2]),
}


@pytest.mark.parametrize("name", STREETS)
def test_copies_and_batches_change_nothing(load, tmp_path, monkeypatch, name):
    (layout, expected), batches = STREETS[name], []

    def counting(materials, *rest, build=stock.build_materials):
        batches.append(len(materials))
        return build(materials, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(rich, "_BATCH", 2)
        patch.setattr(stock, "build_materials", counting)
        window = bpy.context.window
        assert "Warning" not in load(street(tmp_path, **layout))
    assert (batches, bpy.context.window) == (expected, window)
    assert all(unedited_source(material, Digests()) for material in bpy.data.materials)
    found = contents()

    bpy.ops.wm.read_homefile(use_empty=True)
    monkeypatch.setattr(copies, "templates_for", lambda *_: {})
    load(street(tmp_path, **layout))
    assert found == contents()


def test_a_failure_in_a_later_batch_leaves_nothing(load, tmp_path, monkeypatch):
    def failing(materials, *rest, build=stock.build_materials):
        if len(bpy.data.images) > 2:
            raise MemoryError
        return build(materials, *rest)

    monkeypatch.setattr(rich, "_BATCH", 2)
    monkeypatch.setattr(stock, "build_materials", failing)
    with pytest.raises(RuntimeError, match="memory"):
        load(street(tmp_path, one_each, more=glows))
    assert not (bpy.data.materials or bpy.data.images or bpy.data.objects)


def test_a_scripts_own_context_is_kept(load, tmp_path, monkeypatch):
    monkeypatch.setattr(rich, "_BATCH", 2)
    other = bpy.data.scenes.new("Other")
    place = {"scene": other, "view_layer": other.view_layers[0], "collection": other.collection}
    with bpy.context.temp_override(**place):
        load(street(tmp_path, one_each, more=lambda n: glows(n % 4)))
        assert (bpy.context.scene, bpy.context.blend_data) == (other, bpy.data)
    assert (len(other.objects), len(bpy.context.scene.objects)) == (COUNT, 0)
