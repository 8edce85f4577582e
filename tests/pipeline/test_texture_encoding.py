"""Smaller textures look as the originals do from further away."""

import io

import numpy as np
import pytest
from PIL import Image

from meshopt_gltf.cli.program import main
from packing import Packed, pack
from support import ASSETS, TRIANGLE, one_mesh

STRIPES = np.indices((64, 128))[1] % 2  # a pixel wide


def model(tmp_path, pixels, role="baseColorTexture", **material):
    if isinstance(pixels, np.ndarray):
        Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
        pixels = file.getvalue()
    glb = one_mesh({"TEXCOORD_0": TRIANGLE[:, :2]}, material=0)
    info = {"index": glb.texture("image", pixels)}
    glb.material("Paint", **material, **{"base" if role == "baseColorTexture" else role: info})
    return glb.write(tmp_path / "in.glb")


def image_in(packed):
    (file,) = packed.images()
    return Image.open(io.BytesIO(file))


@pytest.mark.parametrize(("role", "grey"), [("baseColorTexture", 188), ("occlusionTexture", 128)])
def test_colours_are_averaged_as_light_and_data_as_numbers(tmp_path, role, grey):
    image = image_in(pack(model(tmp_path, (STRIPES * 255).astype("u1"), role), texture_size=16))
    assert (image.format, image.size) == ("PNG", (16, 8))
    assert image.getpixel((8, 4)) == pytest.approx((grey,) * 3, abs=1)


@pytest.mark.parametrize("kind", ["KEEP", "WEBP", "JPEG"])
@pytest.mark.parametrize(
    ("mode", "expected"), [("BLEND", (255, 0, 0, 128)), ("OPAQUE", (188, 188, 0))]
)
def test_alpha_counts_only_where_the_material_reads_it(tmp_path, kind, mode, expected):
    pixels = np.array([(0, 255, 0, 0), (255, 0, 0, 255)], "u1")[STRIPES]
    packed = pack(model(tmp_path, pixels, alphaMode=mode), texture_size=16, texture_format=kind)
    assert image_in(packed).getpixel((8, 4)) == pytest.approx(expected, abs=6)


def test_crisp_masks_are_not_mixed_across_channels(tmp_path):
    pixels = np.array([(255, 40, 0), (0, 200, 255)], "u1")[STRIPES]
    packed = pack(model(tmp_path, pixels, "occlusionTexture"), texture_format="WEBP")
    assert (np.asarray(image_in(packed)) == pixels).all()


def test_sixteen_bits_are_not_clipped(tmp_path):
    source = model(tmp_path, np.full((8, 8), 2**14, "u2"), "occlusionTexture")
    assert image_in(pack(source, texture_size=4)).getpixel((0, 0)) == (64, 64, 64)


@pytest.mark.parametrize("name", ["quadrants.jpg", "quadrants.png", "quadrants-etc1s.ktx2"])
def test_an_image_that_is_small_enough_stays_as_it_is(tmp_path, name):
    file = (ASSETS / "images" / name).read_bytes()
    assert pack(model(tmp_path, file), texture_size=4096).images() == [file]


def test_the_command_writes_a_valid_file(tmp_path, viewer):
    source, target = model(tmp_path, (STRIPES * 255).astype("u1")), tmp_path / "out.glb"
    assert (
        main(
            [
                "pack",
                str(source),
                "-o",
                str(target),
                "--texture-size",
                "32",
                "--texture-format",
                "webp",
            ]
        )
        == 0
    )
    assert (image_in(Packed(target)).format, image_in(Packed(target)).size) == ("WEBP", (32, 16))
    assert viewer.answer(target)["errors"] == []


def test_the_operator(load, tmp_path):
    import bpy

    load(model(tmp_path, (STRIPES * 255).astype("u1")))
    bpy.ops.export_scene.meshopt_gltf(
        filepath=str(target := tmp_path / "out.glb"), texture_size=32, texture_format="JPEG"
    )
    assert (image_in(Packed(target)).format, image_in(Packed(target)).size) == ("JPEG", (32, 16))
