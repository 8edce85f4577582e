"""The link from a Blender mesh to its cache. All of it is saved in the mesh's `paged_geometry`."""

import base64
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import cast

import bpy
import numpy as np

from ...common.arrays import Array
from ...common.errors import UserError
from ...common.options import Normals
from ...common.records import clean_text
from ...lod import select
from ...lod.erasures import Erasure
from ...model.geometry import Attribute, Geometry
from ...pgeo import Cache
from ...pgeo.assembly import LEVEL
from ...pgeo.companion import relative
from ...pgeo.paged_mesh import PagedMesh
from ...pipeline.cache_summary import points_in
from ..data.cached_meshes import LEVEL_COLORS, triangle_count
from ..data.saved_properties import link_of
from . import caches, erasures, migration, provenance, slots, stamps

# From the source's own triangles to the coarsest; the cycle repeats after eight levels.
_PALETTE = np.array(
    [
        *([215, 48, 39], [252, 141, 89], [254, 224, 80], [145, 207, 96]),
        *([26, 152, 120], [69, 160, 220], [70, 80, 200], [160, 90, 200]),
    ]
)


def over_budget(drawn: int, budget: int) -> str:
    return (
        f"Even the coarsest proxy has {drawn:,} triangles, which is over the budget of {budget:,}."
    )


def attach(mesh: bpy.types.Mesh, cache: Cache, number: int, cut: Array, normals: Normals) -> None:
    """Record that the mesh holds this cut, and make that its proxy."""
    point_to(mesh, cache, number)
    note_shown(mesh, cut, slots.in_order(mesh))
    make_proxy(mesh)
    link_of(mesh).normals, link_of(mesh).fast_by_choice = normals, normals == "FAST"


def normals_of(mesh: bpy.types.Mesh) -> Normals:
    """Return the kind of normals that the mesh gets when it next loads detail."""
    link = link_of(mesh)
    normals: Normals = "AUTOMATIC" if migration.had_fast_by_default(link) else link.normals
    return normals


def make_proxy(mesh: bpy.types.Mesh) -> None:
    """Make what the mesh shows its proxy."""
    link = link_of(mesh)
    link.proxy, link.proxy_triangles = link.shown, triangle_count(mesh)
    link.proxy_vertices = len(mesh.vertices)


def note_shown(mesh: bpy.types.Mesh, cut: Array, places: list[slots.Place]) -> None:
    """Record that the mesh has just been filled with this cut."""
    link = link_of(mesh)
    link.shown, link.reduced = pack_cut(cut), not cut.all()
    slots.record(mesh, places)
    stamps.renew(mesh)


def detach(mesh: bpy.types.Mesh) -> None:
    """All that it keeps is where it came from, which decides what an export may replace."""
    origin = link_of(mesh).digest, provenance.is_partial(mesh)
    if LEVEL_COLORS in mesh.attributes:
        mesh.attributes.remove(mesh.attributes[LEVEL_COLORS])
        if mesh.color_attributes:
            mesh.color_attributes.active_color_index = 0
    mesh.property_unset("paged_geometry")
    link_of(mesh).digest, link_of(mesh).reduced = origin


def point_to(mesh: bpy.types.Mesh, cache: Cache, number: int) -> None:
    link, path = link_of(mesh), os.path.normpath(cache.path.absolute())
    if path != clean_text(path):
        raise UserError("the cache's path is not UTF-8, so a .blend cannot hold it. Rename it.")
    link.path, link.relative_path = path, ""
    link.number, link.digest = number, digest(cache, number)
    link.source_digest = cache.meshes[number].source_digest
    link.source_name = cache.labels[number]
    link.source_slots = json.dumps(cache.slot_labels(number))
    link.source_triangles = cache.meshes[number].triangles
    link.source_points = points_in(cache, number)


def switch_to_rebuilt(mesh: bpy.types.Mesh, cache: Cache, proxy: Array) -> None:
    """Link a mesh to new levels of the same geometry, in which its old cuts mean nothing."""
    link = link_of(mesh)
    link.reduced = provenance.is_reduced(mesh)
    point_to(mesh, cache, link.number)
    link.proxy, link.shown = pack_cut(proxy), ""


def paged_mesh(mesh: bpy.types.Mesh, cache: Cache, number: int | None = None) -> PagedMesh:
    """Return what loads the mesh's geometry. `number` is for a cache that it is to switch to."""
    boxes = tuple(Erasure(e.to_box, e.outside, e.has_seam) for e in erasures.entries_of(mesh))
    number = link_of(mesh).number if number is None else number
    return caches.paged_mesh(cache, number, boxes) if boxes else PagedMesh(cache, number)


def local_copy(mesh: bpy.types.Mesh) -> bpy.types.Mesh:
    """Copy a proxy. The copy of an override would be one too, so its reference is copied."""
    source = mesh
    while source.override_library:
        source = cast(bpy.types.Mesh, source.override_library.reference)
    copy = source.copy()
    for index, material in enumerate(mesh.materials if source != mesh else ()):
        copy.materials[index] = material
    link = link_of(copy)
    link.path, link.relative_path, link.original = str(locate_on_disk(mesh)), "", None
    copy.use_fake_user = False
    return copy


def digest(cache: Cache, number: int) -> str:
    return f"{cache.meshes[number].digest:08x}"


def locate(mesh: bpy.types.Mesh) -> Path:
    """Return the path of a mesh's cache. One that is only packed is read from a temporary file."""
    path, volume = locate_on_disk(mesh), link_of(mesh).packable
    if not (volume and volume.packed_file) or _holds(path, mesh):
        return path
    unpacked = Path(bpy.app.tempdir, f"cache {volume.session_uid}", path.name)
    if not os.path.isfile(unpacked):
        unpacked.parent.mkdir(exist_ok=True)
        unpacked.write_bytes(volume.packed_file.data)
    return unpacked


def locate_on_disk(mesh: bpy.types.Mesh) -> Path:
    """A cache that moved along with the .blend wins over one at the old place.

    But an appended mesh brings another file's relative path, which may lead to an unrelated cache.
    Failing both, it is where Find Missing Files, a farm's submitter or Unpack has put it.
    """
    link, absolute = link_of(mesh), Path(link_of(mesh).path)
    blend = bpy.path.abspath(mesh.library.filepath) if mesh.library else bpy.data.filepath
    if link.relative_path and blend:
        beside = Path(os.path.normpath(Path(blend).parent / link.relative_path))
        if beside != absolute and os.path.isfile(beside):
            return absolute if _holds(absolute, mesh) and not _holds(beside, mesh) else beside
    if not os.path.isfile(absolute):
        remapped = map(path_of, filter(None, (link.file, link.packable)))
        return next(filter(os.path.isfile, remapped), absolute)
    return absolute


def path_of(file: bpy.types.CacheFile | bpy.types.Volume) -> Path:
    return Path(os.path.normpath(bpy.path.abspath(file.filepath, library=file.library)))


def locate_all(meshes: Iterable[bpy.types.Mesh]) -> dict[str, Path]:
    """Where the meshes' caches are, by the path that their links have."""
    return {path: locate(mesh) for path, mesh in {link_of(m).path: m for m in meshes}.items()}


def _holds(path: Path, mesh: bpy.types.Mesh) -> bool:
    try:
        return has_same_source(mesh, caches.open_cache(path))
    except UserError:
        return False


def prepare_to_save(mesh: bpy.types.Mesh, blend: Path) -> None:
    """Blender does not rewrite an add-on's relative paths when a file is saved elsewhere."""
    link, path = link_of(mesh), locate_on_disk(mesh)
    if os.path.isfile(path) or not link.relative_path:
        # With or without symbolic links, whichever climbs less and so survives a copy of the job.
        ways = relative(path, blend.parent), relative(path.resolve(), blend.parent.resolve())
        link.path, link.relative_path = str(path), min(ways, key=lambda way: way.count("../"))


def matches(mesh: bpy.types.Mesh, cache: Cache) -> bool:
    link = link_of(mesh)
    return bool(link.number < len(cache.meshes) and link.digest == digest(cache, link.number))


def holds_cut(mesh: bpy.types.Mesh, cache: Cache, cut: Array) -> bool:
    """Tell whether the mesh was last filled with this cut of the cache's present levels."""
    return matches(mesh, cache) and link_of(mesh).shown == pack_cut(cut)


def has_same_source(mesh: bpy.types.Mesh, cache: Cache) -> bool:
    """Whether the cache holds the mesh's full detail, though perhaps with other levels."""
    link = link_of(mesh)
    if link.number >= len(cache.meshes):
        return False
    info = cache.meshes[link.number]
    same = link.source_digest and link.source_digest == info.source_digest
    former = info.former_digest is not None and link.digest == f"{info.former_digest:08x}"
    return bool(same or former or matches(mesh, cache))


def cuts_of_same_size(numbers: dict[bpy.types.Mesh, int], cache: Cache) -> list[Array]:
    """For the cache's meshes of these numbers, cuts as large as each mesh's proxy."""
    graphs = [paged_mesh(mesh, cache, number).graph for mesh, number in numbers.items()]
    cuts = [
        select.for_budget([select.Placed(graph, np.eye(4)[None])], *proxy_size(mesh))[0]
        for mesh, graph in zip(numbers, graphs, strict=True)
    ]
    return select.without_cracks(graphs, cuts)


def proxy_size(mesh: bpy.types.Mesh) -> tuple[int, int]:
    """Its triangles and vertices. Release 1.0 kept no record of them, but saved nothing else."""
    if (link := link_of(mesh)).is_property_set("proxy_triangles"):
        return link.proxy_triangles, link.proxy_vertices
    return triangle_count(mesh), len(mesh.vertices)


def pack_cut(cut: Array) -> str:
    return base64.b64encode(np.packbits(cut).tobytes()).decode()


def unpack_cut(text: str, cache: Cache, number: int) -> Array:
    """A cut that was saved; the coarsest if it is not one of this mesh's."""
    graph = cache.graphs[number]
    cut = np.unpackbits(np.frombuffer(base64.b64decode(text), np.uint8))[: len(graph.groups)] > 0
    return cut if graph.is_cut(cut) else graph.roots()


def load(mesh: bpy.types.Mesh, cache: Cache, cut: Array, show_levels: bool) -> Geometry:
    geometry = paged_mesh(mesh, cache).load(cut, show_levels)
    if levels := geometry.attributes.pop(LEVEL, None):
        colors = np.column_stack([_PALETTE / 255, np.ones(len(_PALETTE))]).astype(np.float32)
        sizes = geometry.face_sizes()
        rows = colors[np.repeat(levels.stored.ravel() % len(colors), sizes)]
        geometry.attributes[LEVEL_COLORS] = Attribute("BYTE_COLOR", "CORNER", rows)
    return geometry
