"""How large an error can look in a rendered frame, by whatever way its light takes.

A coarse grid of rays is traced from each eye, and on to the lights, through glass and off mirrors.
Every stretch of those paths is a *beam*, with a *footprint*: the length that shows as one pixel.
A sphere needs the finest footprint of any beam that reaches it, whether or not anything in it was
hit, since the obstacles are only a coarse copy of the scene.
"""

from collections.abc import Sequence
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from ..common.arrays import Array
from ..native import beam_kernels
from .eyes import Eye, finest_footprints
from .obstacles import Obstacles
from .select import Forest, Placed, Urgency

_RAYS = 240 * 135  # for all the eyes together
_UNSEEN = 16  # how much larger an error may be where no beam reaches
_LAMP_BEAMS, _GLOW_BEAMS = 4, 1  # from one surface, to all the lamps and to all that glows
_TOO_MANY = 8  # lights for each of those beams, so that some shadows would be missed
# The angles by which a footprint grows towards an even sky, and towards one that may have a sun in
# it. They are well below the blur of such light, as a closed hole darkens even a blurred shadow.
_SOFT_BLUR, _SHARP_BLUR = 0.012, 0.003
_PENUMBRA_SHARE = 0.1  # of a light's radius, by which its shadows may be off
_PLAIN_SIDE = 90  # pixels, in the square frame that has a leniency of 1
_STRICTEST, _MOST_LENIENT = 0.5, 5.2  # the second is reached at 1080p
_CHEAP = 500_000  # triangles, which are not worth saving

Ambient = Literal["NONE", "SOFT", "SHARP"]  # the light that comes from all round


class Light(NamedTuple):
    """What casts shadows. A sun has a direction for its place, and angles for its radii."""

    kind: Literal["SUN", "LAMP", "GLOW"]
    place: Sequence[float]
    least_radius: float
    largest_radius: float
    is_blocked: bool = True  # by all that hides, and not just by some objects


class Sight(NamedTuple):
    """What one frame needs. Its functions give the most pixels that a length spans in a sphere."""

    pixels: Urgency  # of geometry
    image_pixels: Urgency  # of textures, whose detail does not show in soft light
    tolerance: float  # the `pixels` that a group's error may span before it is opened


def _without_bound(errors: Array, centres: Array, radii: Array) -> Array:
    return np.full(len(errors), np.inf)


EVERYTHING = Sight(_without_bound, _without_bound, 0)


def trace(
    eyes: list[Eye], obstacles: Obstacles, lights: list[Light], ambient: Ambient
) -> tuple[Urgency, Urgency]:
    """Return the `pixels` and `image_pixels` of a frame, whose main picture is the first eye's."""
    origin, leniency = eyes[0].matrix[:3, 3], _leniency(eyes[0])  # float32 is finest at the origin
    table = _light_table(lights, origin, leniency)
    if np.diff(table["chances"], prepend=0).min(initial=1) < 1 / _TOO_MANY:
        ambient = "SHARP"
    trees = []
    if tables := obstacles.tables(origin, table):
        rays = _rays_of(eyes, origin)
        blur = {"NONE": np.inf, "SOFT": _SOFT_BLUR, "SHARP": _SHARP_BLUR}[ambient]
        beams, are_ambient = beam_kernels.trace(
            rays, tables, blur / leniency, _SHARP_BLUR / leniency
        )
        trees = [beam_kernels.sort(beams[mask]) for mask in (~are_ambient, are_ambient)]

    def pixels(trees: list[Array], errors: Array, centres: Array, radii: Array) -> Array:
        footprints = _UNSEEN * finest_footprints(eyes, centres, radii)
        with np.errstate(over="ignore"):
            for tree in trees:
                footprints = beam_kernels.finest_footprints(
                    tree, centres - origin, radii, footprints
                )
            spans: Array = errors / np.fmax(footprints, 1e-20)
        return spans

    return partial(pixels, trees), partial(pixels, trees[:1] if ambient == "SOFT" else trees)


def tolerance(pixel_error: float, eye: Eye, meshes: list[Placed], pixels: Urgency) -> float:
    """Return the pixels that a stated error may span, for the user's `pixel_error`.

    The stated error is several times the visible one, once intricacy.py has raised those of leaves
    and the like. Still, a frame is strict for as long as that is cheap, and lenient only beyond.
    """
    leniency = _leniency(eye)
    if any(mesh.graph.points().any() for mesh in meshes):  # their error is the gap that is seen
        leniency = min(leniency, 1)
    forest = Forest([mesh.most_urgent(pixels) for mesh in meshes])
    return min(
        forest.threshold_for(pixels, _CHEAP, pixel_error * _STRICTEST), pixel_error * leniency
    )


def _rays_of(eyes: list[Eye], origin: Array) -> Array:
    """Share out the rays. The main picture keeps half, however many others there are."""
    main, *others = eyes
    for_others = _RAYS // 2 if others else 0
    rays = [eye.rays(1 + for_others // len(others), origin) for eye in others]
    return np.concatenate([main.rays(_RAYS - for_others, origin), *rays])


def _leniency(eye: Eye) -> float:
    """Errors show along outlines, whose share of the pixels falls as the frame grows."""
    side = np.sqrt(eye.pixel_counts().prod())
    return float(np.clip((side / _PLAIN_SIDE) ** 0.6, _STRICTEST, _MOST_LENIENT))


def _light_table(lights: list[Light], origin: Array, leniency: float) -> Array:
    table = np.zeros(len(lights), beam_kernels.LIGHT)
    if not lights:
        return table
    kinds, places, least, table["extent"], table["is_blocked"] = map(
        np.array, zip(*lights, strict=True)
    )
    table["is_sun"] = is_sun = kinds == "SUN"
    table["place"] = np.where(is_sun[:, None], places, places - origin)
    softness = _PENUMBRA_SHARE * least
    table["softness"] = np.where(is_sun, softness.clip(max=_SOFT_BLUR), softness) / leniency
    chances = np.ones(len(lights))
    for kind, beams in (("SUN", _LAMP_BEAMS), ("LAMP", _LAMP_BEAMS), ("GLOW", _GLOW_BEAMS)):
        chances[kinds == kind] = beams / max(beams, int((kinds == kind).sum()))
    table["chances"] = chances.cumsum()
    return table
