"""Scenes that are hard to simplify in the ways that real ones are."""

import numpy as np

from glb import Array, Glb
from meshopt_gltf.formats.gltf.ktx2 import encode_png
from shapes import Random, colors, grid, noise, torus, unit

_TRIANGLES = 500_000
_QUADS = 500  # a side


def mural(glb: Glb, rng: Random) -> None:
    """A scanned painted wall: almost flat, with all its detail in vertex colours."""
    uv, faces = grid(_QUADS)
    position = np.column_stack([uv * 2, np.zeros(len(uv))])
    position[:, 2] = 0.002 * noise(rng, position, 3)
    paint = 0.05 + 0.85 * (colors(rng, position * 0.6) > 0.5)
    arrays = {"POSITION": position, "NORMAL": np.tile([0.0, 0, 1], (len(uv), 1)), "COLOR_0": paint}
    glb.node("mural", mesh=glb.mesh("mural", arrays, faces, material=glb.material("paint")))


def atlas(glb: Glb, rng: Random) -> None:
    """Photogrammetry: one surface, with its texture cut into thousands of ragged islands."""
    arrays, faces = torus(rng, _TRIANGLES, 6)
    span, margin, texels = 8, 4, 24  # an island's quads, those round it, and its pixels
    across, at = _QUADS // span + 2, arrays["TEXCOORD_0"] * _QUADS
    centres = np.pad(at[faces].mean(axis=1), ((0, 0), (0, 1)))
    warp = np.column_stack([noise(rng, centres / 9, 2) for _ in "uv"]).clip(-0.6, 0.6)
    homes = ((centres[:, :2] + 3 * warp) // span).clip(0, across - 1).astype(int)
    keys, corners = np.unique((homes @ (across, 1))[:, None] * len(at) + faces, return_inverse=True)
    island, vertex = np.divmod(keys, len(at))

    def cells(numbers: Array) -> Array:
        return np.column_stack(np.divmod(numbers, across))

    slots, origins = rng.permutation(across**2), cells(np.arange(across**2)) * span - margin
    uv = (cells(slots)[island] + (at[vertex] - origins[island]) / (span + 2 * margin)) / across
    pixels = np.stack(np.meshgrid(*[np.arange(across * texels) + 0.5] * 2), -1) / texels
    owners = np.argsort(slots)[pixels.astype(int) @ (across, 1)]
    quads = np.round(origins[owners] + pixels % 1 * (span + 2 * margin)).astype(int) % _QUADS
    photo = (2 * colors(rng, arrays["POSITION"]) - 0.5).clip(0, 1)[quads @ (_QUADS + 1, 1)]
    texture = glb.texture("photo", encode_png((photo * 255).astype(np.uint8)))
    material = glb.material("photo", base={"index": texture})
    arrays = {name: values[vertex] for name, values in arrays.items()} | {"TEXCOORD_0": uv}
    glb.node("atlas", mesh=glb.mesh("atlas", arrays, corners, material=material))


def facets(glb: Glb, rng: Random) -> None:
    """What an STL becomes: every triangle has its own three vertices and one normal."""
    arrays, faces = torus(rng, _TRIANGLES, 4)
    corners = arrays["POSITION"][faces]
    normals = unit(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]))
    arrays = {"POSITION": corners.reshape(-1, 3), "NORMAL": normals.repeat(3, axis=0)}
    clay = glb.material("clay", (0.6,) * 3)
    glb.node("facets", mesh=glb.mesh("facets", arrays, np.arange(faces.size), material=clay))


def tiles(glb: Glb, rng: Random) -> None:
    """One closed surface saved as 64 meshes that meet exactly, as scan software splits it."""
    arrays, faces = torus(rng, _TRIANGLES, 6)
    tile = (arrays.pop("TEXCOORD_0")[faces].mean(axis=1) * 8).astype(int) @ (8, 1)
    stone = glb.material("stone", (0.6,) * 3)
    for number in range(64):
        used, local = np.unique(faces[tile == number], return_inverse=True)
        own = {name: values[used] for name, values in arrays.items()}
        glb.node(f"tile_{number}", mesh=glb.mesh(f"tile_{number}", own, local, material=stone))


def foliage(glb: Glb, rng: Random, count: int = 100_000) -> None:
    """A crown of separate leaves, which thins out if leaves are merely dropped."""
    centres = unit(rng.normal(size=(count, 3))) * rng.uniform(0.3, 1, (count, 1)) ** (1 / 3)
    u = unit(rng.normal(size=(count, 3)))
    v = unit(np.cross(u, rng.normal(size=(count, 3))))
    position = centres[:, None] + 2.2 / count**0.5 * np.stack([u, v, -u, -v], axis=1)
    faces = np.arange(count)[:, None] * 4 + (0, 1, 2, 0, 2, 3)
    leaf = glb.material("leaf", (0.1, 0.5, 0.1), doubleSided=True)
    arrays = {"POSITION": position.reshape(-1, 3), "NORMAL": unit(centres).repeat(4, axis=0)}
    glb.node("foliage", mesh=glb.mesh("foliage", arrays, faces, material=leaf))


def parts(glb: Glb, rng: Random, count: int = 5000) -> None:
    """A CAD assembly of different small meshes."""
    metals = [glb.material(f"metal_{number}", rng.rand(3)) for number in range(8)]
    for number in range(count):
        shape = torus(rng, rng.randint(32, 200), 1, rng.uniform(0.5, 1.2, 3))
        mesh = glb.mesh(f"part_{number}", *shape, material=metals[number % 8])
        glb.node(f"part_{number}", mesh=mesh, translation=[number % 72 * 3, number // 72 * 3, 0])


def sheet_frames(count: int, gap: float, quads: int = 10) -> Glb:
    """Make the frames of a simulated sheet with a fixed rim. With no `gap`, all share that rim."""
    glb, rng, (uv, faces) = Glb(), Random(0), grid(quads)
    is_inside = ((uv > 0) & (uv < 1)).all(axis=1)
    for frame in range(count):
        height = 0.1 * np.sin(5 * uv).prod(axis=1) + 0.05 * rng.rand(len(uv)) * is_inside
        points = np.column_stack([uv[:, 0], height + gap * frame, uv[:, 1]])
        glb.node(name := f"frame_{frame}", mesh=glb.mesh(name, {"POSITION": points}, faces))
    return glb


HARD_SCENES = {build.__name__: build for build in (mural, atlas, facets, tiles, foliage, parts)}
