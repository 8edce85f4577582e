"""Change the geometry inside meshes, so that all that refers to them stays as it is."""

import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from typing import NamedTuple

import bpy

from ...common.arrays import Array
from ...common.errors import Report
from ...common.lookahead import map_ahead
from ...common.options import thread_count
from ...model.geometry import Geometry
from ...pgeo import Cache
from ...pgeo.paged_mesh import PagedMesh
from ..data import mesh_writer, snapshots
from ..data.cached_meshes import LEVEL_COLORS, mesh_of
from ..data.saved_properties import link_of
from ..importer.materials.companion import find_materials
from . import edits, links, routine, slots, stamps

_MOST_LOADERS = 4  # Blender takes meshes no faster than so many threads decode them
_WORTH_A_THREAD = 10_000  # vertices in a mesh's open groups


class Order(NamedTuple):
    """A cut to load, in terms that any thread may use."""

    mesh: PagedMesh
    cut: Array

    def load(self) -> Geometry:
        geometry = self.mesh.load(self.cut)
        if geometry.face_count:
            geometry.edges = geometry.all_edges()
        return geometry

    def vertex_count(self) -> int:
        return int(self.mesh.graph.groups["vertices"][self.cut].sum(dtype="i8"))


@contextmanager
def loading(orders: list[Order]) -> Iterator[Iterator[Geometry]]:
    """Their geometry in turn. Threads decode the next few large ones while Blender takes one.

    A small one would spend longer passing the interpreter's lock to and fro than decoding.
    """
    is_ahead = [len(orders) > 1 and order.vertex_count() >= _WORTH_A_THREAD for order in orders]
    large = itertools.compress(orders, is_ahead)
    threads = min(_MOST_LOADERS, max(1, thread_count() - 1))
    with (
        ThreadPoolExecutor(threads) as pool,
        closing(map_ahead(pool.map, Order.load, large, 2 * threads)) as ahead,
    ):
        yield (
            next(ahead) if is_large else order.mesh.load(order.cut)
            for order, is_large in zip(orders, is_ahead, strict=True)
        )


class Swaps:
    """Changes to meshes, which can be taken back without the cache."""

    def __init__(self, edited: set[bpy.types.Mesh]) -> None:
        self._undo, self._edited = ExitStack(), edited
        self.overwritten: list[bpy.types.Object] = []  # an object of each edited mesh that changed

    def on_failure(self, undo: Callable[[], object]) -> None:
        self._undo.callback(undo)

    def take_back(self) -> None:
        self._undo.close()

    def protect(self, obj: bpy.types.Object) -> None:
        """Call this before anything about the object's mesh changes."""
        mesh, link = mesh_of(obj), link_of(mesh_of(obj))
        is_edited, slot_count = mesh in self._edited, len(mesh.materials)
        restore = snapshots.of_everything(obj) if is_edited else snapshots.of_arrays(mesh)
        saved = {name: getattr(link, name) for name in link.keys()}  # noqa: SIM118 - not iterable

        def undo() -> None:
            while len(mesh.materials) > slot_count:
                mesh.materials.pop()
            restore()
            mesh.property_unset("paged_geometry")
            for name, value in saved.items():
                setattr(link_of(mesh), name, value)
            if not is_edited:
                stamps.renew(mesh)  # before 4.5, custom normals have been rounded again

        self.on_failure(undo)
        if is_edited:
            self.overwritten.append(obj)


@contextmanager
def all_or_none(edited: set[bpy.types.Mesh]) -> Iterator[Swaps]:
    """`edited` has the meshes whose edits the user has agreed to lose."""
    swaps = Swaps(edited)
    try:
        yield swaps
    except BaseException:
        swaps.take_back()
        raise
    for obj in swaps.overwritten:
        _discard_deformation(obj)


def _discard_deformation(obj: bpy.types.Object) -> None:
    """What was made for the old vertices. This comes last, because it cannot be taken back."""
    if obj.vertex_groups:
        obj.vertex_groups.clear()
    if mesh_of(obj).shape_keys:
        obj.shape_key_clear()
    if edits.has_animated_elements(mesh_of(obj)):
        mesh_of(obj).animation_data_clear()


def replace(
    mesh: bpy.types.Mesh, cache: Cache, geometry: Geometry, cut: Array, report: Report
) -> None:
    """Make a protected mesh show a cut, whose geometry has been loaded."""
    link, places = link_of(mesh), slots.current(mesh)
    for index in slots.missing(places, geometry):
        name = places[index].material
        places[index] = slots.Place(len(mesh.materials), name)
        mesh.materials.append(
            bpy.data.materials.get(name) or _source_material(cache, link.number, index, report)
        )
    slots.renumber(geometry, places)
    refill(mesh, geometry)
    links.note_shown(mesh, cut, places)


def refill(mesh: bpy.types.Mesh, geometry: Geometry) -> None:
    """The user's choice of active attributes is carried over."""
    chosen = mesh_writer.active_attributes(mesh) | mesh_writer.tool_attributes(mesh)
    kept = {role: name for role, name in chosen.items() if name in geometry.attributes}
    geometry.active = geometry.active | kept
    if LEVEL_COLORS in geometry.attributes:
        geometry.active["color"] = LEVEL_COLORS
    mesh_writer.clear(mesh)
    routine.fill(mesh, geometry, mesh)


def _source_material(
    cache: Cache, number: int, index: int, report: Report
) -> bpy.types.Material | None:
    slots_in_cache = cache.meshes[number].slots
    if index >= len(slots_in_cache) or slots_in_cache[index] < 0:
        return None
    material = cache.materials[slots_in_cache[index]]
    return find_materials(cache, [material], report)[material]
