"""The smaller sizes of images, and which of them a budget takes."""

import io
import random

import numpy as np
import pytest
from PIL import Image

from meshopt_gltf.formats.gltf.images import media_type
from meshopt_gltf.model.scene import ImageSize
from meshopt_gltf.pgeo.images import ImageFile
from meshopt_gltf.pipeline import image_sizes
from meshopt_gltf.pipeline.image_sizes import sizes_of
from meshopt_gltf.pipeline.texture_budget import level_for, levels_within
from support import ASSETS


def saved(image, kind="PNG", **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def decoded(data):
    return np.array(Image.open(io.BytesIO(data)).convert("RGBA"), int)


def squares(side):
    return [ImageSize(side >> n, side >> n, n) for n in range(side.bit_length() - 6)]


@pytest.mark.parametrize(
    ("mode", "color", "kind", "options"),
    [
        ("RGB", (128, 128, 255), "JPEG", {}),
        ("L", 90, "JPEG", {}),
        ("RGBA", (200, 100, 50, 0), "PNG", {}),  # a colour that alpha hides is still a colour
        ("LA", (90, 30), "PNG", {}),
        ("1", 1, "PNG", {}),
        ("P", (10, 200, 30), "PNG", {"transparency": 0}),
        ("RGB", (1, 2, 3), "PNG", {"transparency": (1, 2, 3)}),
        ("RGBA", (200, 100, 50, 99), "WEBP", {"lossless": True}),
    ],
)
@pytest.mark.parametrize("is_color", [False, True])
def test_each_size_is_half_the_last_and_keeps_every_channel(mode, color, kind, options, is_color):
    file = saved(Image.new(mode, (301, 130), color), kind, **options)
    sizes = sizes_of(file, is_color)
    assert [size[1:3] for size in sizes] == [(301, 130), (151, 65), (76, 33), (38, 17)]
    assert sizes[0].data == file
    for data, width, height, _ in sizes:
        assert decoded(data).shape == (height, width, 4)
        assert abs(decoded(data) - decoded(file)[0, 0]).max() <= (2 if kind == "JPEG" else 0)


def test_a_texel_is_the_mean_of_four():
    pixels = np.random.default_rng(0).integers(0, 256, (128, 128, 4), np.uint8)
    _, half = sizes_of(saved(Image.fromarray(pixels)))
    assert abs(decoded(half.data) - pixels.reshape(64, 2, 64, 2, 4).mean((1, 3))).max() <= 0.5


def test_colours_are_averaged_as_light_and_alpha_is_not():
    checker = (np.indices((128, 128)).sum(0) % 2 * 255).astype(np.uint8)
    _, half = sizes_of(saved(Image.fromarray(np.dstack([checker] * 4))), is_color=True)
    assert (decoded(half.data) == (188, 188, 188, 128)).all()  # 188 is sRGB for half the light


def test_the_loss_of_data_is_its_error_in_the_worst_region():
    pixels = np.full((256, 256, 4), 128, np.uint8)
    pixels[:128, :128, 1] = 128 - 51 + 102 * (np.indices((128, 128)).sum(0) % 2)
    for size in sizes_of(saved(Image.fromarray(pixels)))[1:]:
        assert size.loss == pytest.approx((1, 1, 51 / 255, 0), abs=0.005)


def test_one_faint_texel_makes_alpha_vary():
    pixels = np.full((256, 256, 4), 128, np.uint8)
    pixels[9, 9, 3] = 127
    assert all(size.loss.alpha > 0 for size in sizes_of(saved(Image.fromarray(pixels)), True))


def test_a_small_patch_that_changes_in_brightness_is_measured():
    pixels = np.full((1024, 1024), 128, np.uint8)
    pixels[:96, :96] = np.indices((96, 96)).sum(0) % 2 * 255
    loss = sizes_of(saved(Image.fromarray(pixels)), is_color=True)[1].loss
    assert loss.brightness < 0.01 and loss.local_brightness > 0.1


def test_two_images_that_shrink_to_the_same_pixels_stay_apart():
    checker = (np.indices((128, 128)).sum(0) % 2 * 255).astype(np.uint8)
    one, other = (sizes_of(saved(Image.fromarray(p)))[1].data for p in (checker, ~checker))
    assert (decoded(one) == decoded(other)).all() and one != other


def test_ktx2_is_halved_into_what_blender_reads(monkeypatch):
    monkeypatch.setattr(image_sizes, "SMALLEST_SIDE", 4)
    sizes = sizes_of((ASSETS / "images/quadrants-uastc.ktx2").read_bytes())
    truth = Image.open(ASSETS / "images/quadrants.png").convert("RGBA").reduce(2)
    assert media_type(sizes[0].data) == "image/ktx2"
    assert abs(decoded(sizes[1].data) - np.array(truth)).mean() < 4


@pytest.mark.parametrize(
    ("mode", "side", "kind"), [("I;16", 256, "PNG"), ("CMYK", 256, "JPEG"), ("RGB", 64, "PNG")]
)
def test_some_keep_their_one_size(mode, side, kind):
    file = saved(Image.new(mode, (side, side)), kind)
    assert sizes_of(file) == [ImageFile(file, side, side)]


@pytest.mark.parametrize("kind", ["PNG", "JPEG", "WEBP"])
def test_a_damaged_image_is_kept_as_it_is(kind, rounds):
    file, chance = saved(Image.radial_gradient("L").resize((96, 96)), kind), random.Random(0)
    for _ in range(rounds(40)):
        damaged = bytearray(file)
        damaged[chance.randrange(len(file))] ^= 1 << chance.randrange(8)
        assert sizes_of(bytes(damaged))[0].data == damaged


def test_a_budget_halves_the_largest_first():
    images = [squares(512), squares(2048), squares(1024)]  # 1, 16 and 4 MB
    assert levels_within(images, 0) == levels_within(images, 21) == [0, 0, 0]
    assert levels_within(images, 20) == [0, 1, 0]
    assert levels_within(images, 3) == [0, 2, 1]
    assert levels_within(images, 0.001) == [3, 5, 4]


def test_the_level_for_a_size_on_the_screen():
    spans = (0, 64, 65, 512, 513, float("inf"))
    assert [level_for(squares(1024), pixels) for pixels in spans] == [4, 4, 3, 1, 0, 0]
