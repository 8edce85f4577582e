"""Turn what a frame draws into obstacles for rays, and find what glows among it."""

from collections.abc import Iterator

import bpy
import numpy as np

from ....common.arrays import Array
from ....lod import select
from ....lod.bounds import box_of, spheres_round
from ....lod.eyes import Eye, finest_footprints
from ....lod.obstacles import UNKNOWN, Material, Obstacles, Shape
from ....lod.sight import Light
from ....model import geometry as model
from ...data import attributes
from ...data.cached_meshes import triangle_count
from ...proxy import routine, slots
from ...proxy.cached import CachedMesh
from .drawn import Copies, Geometry

_ORDINARY_TRIANGLES = 1_000_000  # the heaviest meshes beyond that are only boxes
_CACHED_TRIANGLES = 250_000
_CACHED_PIXELS = 4  # the error that is fine enough for an obstacle


def of_geometries(geometries: list[Geometry], eyes: list[Eye]) -> Obstacles:
    obstacles = Obstacles()
    for geometry, shape, to_mesh in (*_cached(geometries, eyes), *_ordinary(geometries)):
        copies = geometry.copies.values()
        obstacles.add(shape, [(c.matrices @ to_mesh, _surfaces(c, geometry)) for c in copies])
        if foggy := [c for c in copies if any(shading.has_volume for shading in c.shadings)]:
            obstacles.add(Shape(shape.box), [(c.matrices @ to_mesh, [Material()]) for c in foggy])
    return obstacles


def add_fog(obstacles: Obstacles, eye: Eye) -> None:
    """Add the world's volume, which shows shadows both near the eye and far from it."""
    for reach in (eye.clipping[1], eye.clipping[1] / 200):
        box = np.outer((-reach, reach), np.ones(3))
        obstacles.add(Shape(box), [(eye.matrix[None], [Material()])])


def glows(geometries: list[Geometry]) -> Iterator[Light]:
    """Yield a light for each copy that emits. Only a part of it may be what does."""
    for geometry in geometries:
        for copies in geometry.copies.values():
            if any(shading.glows for shading in copies.shadings):
                box, matrices = geometry.box, copies.matrices
                if isinstance(mesh := geometry.source, CachedMesh):
                    box, matrices = box_of(mesh.graph), matrices @ routine.cache_to_mesh(mesh.data)
                for centre, radius in zip(*spheres_round(box, matrices), strict=True):
                    yield Light("GLOW", centre, radius / 4, radius)


def _surfaces(copies: Copies, geometry: Geometry) -> list[Material]:
    """Return the materials by the slot numbers that the geometry's shape has."""
    surfaces = [shading.surface for shading in copies.shadings]
    if not isinstance(geometry.source, CachedMesh):
        return surfaces
    places = slots.current(geometry.source.data)
    return [
        UNKNOWN if slot is None else surfaces[min(slot, len(surfaces) - 1)] for slot, _ in places
    ]


def _shows_images(geometry: Geometry) -> bool:
    return any(each.surface.shows_images() for shadings in geometry.copies for each in shadings)


def _ordinary(geometries: list[Geometry]) -> Iterator[tuple[Geometry, Shape, Array]]:
    """Yield the shapes of all but the reducible meshes."""
    counts = [
        (triangle_count(each.source) if isinstance(each.source, bpy.types.Mesh) else np.inf, each)
        for each in geometries
        if not isinstance(each.source, CachedMesh)
    ]
    left: float = _ORDINARY_TRIANGLES
    for count, geometry in sorted(counts, key=lambda pair: pair[0]):
        if (left := left - count) < 0:
            yield geometry, Shape(geometry.box), np.eye(4)
        elif count and isinstance(mesh := geometry.source, bpy.types.Mesh):
            yield geometry, _shape_of_mesh(mesh, _shows_images(geometry)), np.eye(4)


def _shape_of_mesh(mesh: bpy.types.Mesh, with_normals: bool) -> Shape:
    corners = attributes.read_field(mesh.loop_triangles, "loops", "I", 3)
    vertices = attributes.read_field(mesh.loops, "vertex_index", "I", 1).ravel()[corners]
    indices: Array | int = 0
    if model.MATERIAL in mesh.attributes:
        faces = attributes.read_field(mesh.loop_triangle_polygons, "value", "i4", 1).ravel()
        indices = attributes.read(mesh.attributes[model.MATERIAL]).ravel()[faces].clip(min=0)
    positions = attributes.read(mesh.attributes[model.POSITION])
    normals = attributes.corner_normals(mesh)[corners] if with_normals else None
    return Shape.of_triangles(positions[vertices], indices, normals)


def _cached(geometries: list[Geometry], eyes: list[Eye]) -> Iterator[tuple[Geometry, Shape, Array]]:
    """Yield the shapes of the reducible meshes, from their caches and not from what they hold."""

    def pixels(errors: Array, centres: Array, radii: Array) -> Array:
        spans: Array = errors / finest_footprints(eyes, centres, radii)
        return spans

    found = [(each, mesh) for each in geometries if isinstance(mesh := each.source, CachedMesh)]
    nearest = [each.placed(mesh).most_urgent(pixels)._replace(growth=1) for each, mesh in found]
    cuts = select.choose(nearest, pixels, _CACHED_PIXELS, _CACHED_TRIANGLES)
    for (geometry, mesh), cut in zip(found, cuts, strict=True):
        shape = _shape_of_cut(mesh, cut, _shows_images(geometry))
        yield geometry, shape or Shape(box_of(mesh.graph)), routine.cache_to_mesh(mesh.data)


def _shape_of_cut(mesh: CachedMesh, cut: Array, with_normals: bool) -> Shape | None:
    """Return None if the cut has no triangles."""
    if not mesh.graph.triangle_count(cut):
        return None
    loaded = mesh.paged.load(cut)
    if not loaded.face_count:
        return None
    corners = loaded.triangulation
    if corners is None:
        corners = np.arange(len(loaded.corners)).reshape(-1, 3)

    def at_corners(attribute: model.Attribute) -> Array:
        if attribute.domain == "FACE":
            rows = np.searchsorted(loaded.starts(), corners, "right") - 1
        else:
            rows = loaded.corners[corners] if attribute.domain == "POINT" else corners
        return attribute.values().take(rows, axis=0)

    indices, normals = (loaded.attributes.get(name) for name in (model.MATERIAL, model.NORMAL))
    return Shape.of_triangles(
        at_corners(loaded.attributes[model.POSITION]),
        at_corners(indices)[:, 0, 0].clip(min=0) if indices else 0,
        at_corners(normals) if normals and with_normals else None,
        mesh.graph.error(cut),
    )
