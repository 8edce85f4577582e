"""A camera's picture, and the coarse grid of rays that stands in for its pixels."""

from typing import NamedTuple

import numpy as np

from ..common.arrays import Array
from ..native.beam_kernels import RAY

Pair = tuple[float, float]


class Eye(NamedTuple):
    """One picture. It looks down its -Z, and its frame is a rectangle of (x, y) coordinates.

    Those are tangents in a perspective, lengths if it is orthographic, and a longitude and a
    latitude in a panorama.
    """

    kind: str  # "PERSP", "ORTHO" or "PANO"
    matrix: Array  # from the camera to the world
    low: Pair
    high: Pair
    pixel: Pair  # the size of one, in the frame's coordinates
    clipping: Pair
    aperture: float = 0  # the radius of the lens
    focus: float = np.inf  # the distance at which rays through the lens meet

    def pixel_counts(self) -> Array:
        counts: Array = (np.subtract(self.high, self.low) / self.pixel).clip(min=1)
        return counts

    def footprints(self, centres: Array, radii: Array) -> Array:
        """Return the length that would fill a pixel in each sphere, if the eye turned to it."""
        if self.kind == "ORTHO":
            return np.full(len(radii), min(self.pixel))
        offsets = centres - self.matrix[:3, 3]
        distances = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
        lengths: Array = min(self.pixel) * np.fmax(distances - radii, self.clipping[0])
        return lengths

    def rays(self, most: int, origin: Array) -> Array:
        """Return about `most` rays or one for each pixel, with `origin` as the world's.

        Each is somewhere in its cell of a grid, so that no fence or grating can hide from them all,
        and is there again in every frame.
        """
        pixels, random = self.pixel_counts(), np.random.RandomState(0)
        spacing = max(1.0, float(np.sqrt(pixels.prod() / most)))
        counts = np.ceil(pixels / spacing).astype(int)
        cells = np.indices(counts.tolist()).reshape(2, -1).T
        in_cells = random.random_sample(cells.shape)
        shares = (cells + in_cells) / counts
        places = self.low + shares * np.subtract(self.high, self.low)
        turns = np.exp(2j * np.pi * random.random_sample(len(cells)))
        on_lens = self.aperture * np.sqrt(random.random_sample(len(cells))) * turns

        rays = np.zeros(len(cells), RAY)
        origins, directions, stretches = self._through(places, on_lens)
        rays["origin"], rays["direction"] = origins + (self.matrix[:3, 3] - origin), directions
        for name, step in zip(("across", "up"), np.diag(self.pixel), strict=True):
            next_origins, next_directions, _ = self._through(places + step, on_lens)
            rays[name]["origin"] = next_origins - origins
            rays[name]["direction"] = next_directions - directions
        if self.kind == "PANO":  # pixels crowd together at the poles, but show no more there
            rays["across"]["direction"] /= np.abs(np.cos(places[:, 1:])).clip(min=0.01)
        rays["start"], rays["end"] = np.outer(self.clipping, stretches)
        rays["spacing"], rays["cell_start"] = spacing, -in_cells * pixels / counts
        return rays

    def _through(self, places: Array, on_lens: Array) -> tuple[Array, Array, Array]:
        """Return the rays' offsets from the eye, their directions, and their length for a depth."""
        (x, y), zeros = places.T, np.zeros(len(places))
        origins = np.column_stack([on_lens.real, on_lens.imag, zeros])
        bend = origins / self.focus
        if self.kind == "PANO":
            directions = np.column_stack([np.sin(x) * np.cos(y), np.sin(y), -np.cos(x) * np.cos(y)])
        elif self.kind == "ORTHO":
            directions = np.column_stack([zeros, zeros, zeros - 1])
            origins[:, :2] += places
        else:
            directions = np.column_stack([x, y, zeros - 1])
        origins, directions = (
            np.einsum("ij,nj->ni", self.matrix[:3, :3], each)
            for each in (origins, directions - bend)
        )
        lengths = np.sqrt(np.einsum("ij,ij->i", directions, directions))
        return origins, directions / lengths[:, None], lengths


def finest_footprints(eyes: list[Eye], centres: Array, radii: Array) -> Array:
    """Return the least length that would fill a pixel in each sphere, if the eyes turned to it."""
    lengths: Array = np.min([eye.footprints(centres, radii) for eye in eyes], axis=0)
    return lengths
