"""The kernels that average an image agree with Pillow's filters."""

import numpy as np
import pytest
from PIL import Image, ImageFilter

from meshopt_gltf.native import image_kernels
from shapes import Random

TABLE = np.linspace(0, 1, 256, dtype=np.float32) ** 2
TAPS = np.outer((0.1, 0.8, 0.1), (0.1, 0.8, 0.1)).ravel().tolist()


def band_of(shape):
    return Random(0).randint(0, 256, shape).astype(np.uint8)


@pytest.mark.parametrize("shape", [(1, 70), (70, 1), (2, 2), (33, 47), (64, 66)])
@pytest.mark.parametrize("side", [2, 4])
@pytest.mark.parametrize("interpolates", [False, True])
def test_cell_means(shape, side, interpolates):
    image = Image.fromarray(band := band_of(shape))
    if interpolates:
        image = image.filter(ImageFilter.Kernel((3, 3), TAPS))
    expected = np.asarray(image.point(TABLE.tolist(), "F").reduce(side))
    found = image_kernels.cell_means(band, TABLE, side, interpolates)
    assert found == pytest.approx(
        expected, abs=4e-3 if interpolates else 1e-6
    )  # halves round apart
    assert found.mean() == pytest.approx(expected.mean(), abs=2e-4)


def test_halving_averages_light():
    band = band_of((34, 50))
    encoded = np.rint(255 * np.linspace(0, 1, 65536) ** 0.5).astype(np.uint8)
    expected = 255 * TABLE[band].reshape(17, 2, 25, 2).mean(axis=(1, 3)) ** 0.5
    assert image_kernels.halved_as_light(band, TABLE, encoded) == pytest.approx(expected, abs=0.55)
