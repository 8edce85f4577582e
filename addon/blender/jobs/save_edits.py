"""Write proxies to a new cache, without what was erased, and with their separated parts.

A proxy's full detail goes from its cache to the new one, and never through Blender. It stays in
its cache's coordinates, so that the levels of a mesh that has not changed can be copied.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import bpy
import numpy as np

from ...common.arrays import Array
from ...common.errors import Report, UserError, errors_name_file
from ...common.files import same_file
from ...common.jobs import Job
from ...common.requests import ExportRequest
from ...lod.erasures import Erasure
from ...model.geometry import FLAT, Attribute, Geometry
from ...model.scene import Mesh, Node, Scene, Slot
from ...model.transform import Transform, compose, decompose, is_invertible, is_sheared
from ...pgeo import Cache
from ...pgeo.paged_mesh import PagedMesh
from ...pipeline import rejoin
from ...pipeline.build_cache import Origin, cache_scene
from ...pipeline.like_attributes import has_compatible_attributes
from ..data.cached_meshes import is_cached, mesh_objects, mesh_of
from ..data.site_origin import put_back
from ..detail.plan import Plan, cuts
from ..detail.purposes import exports
from ..exporter.evaluation import attach
from ..exporter.scene_reader import Sources, read_scene
from ..proxy import cached, erasures, links, routine, slots
from ..proxy.cached import CachedMesh
from .export_cache import check_nothing_is_lost, open_scene
from .full_detail import FullDetail


@dataclass
class _Stream:
    """Loads a proxy's edited full detail, whatever becomes of the open file."""

    paged: PagedMesh
    places: list[slots.Place]
    shading: str
    to_mesh: Array  # from the cache's coordinates
    separations: dict[str, Erasure]  # by the key that their parts have
    parts: list[rejoin.Part] = field(default_factory=list)

    @property
    def keeps_attributes(self) -> bool:
        in_order = all(place.slot == index for index, place in enumerate(self.places))
        return in_order and not self.shading

    def load(self) -> Geometry:
        if not self.paged.erasures:
            return self._restyled(self.paged.load(self.paged.graph.everything()))
        rest = self.paged.extract()
        self._restyled(rest.geometry)
        return rejoin.rejoined(self.paged, rest, self.parts)

    def _restyled(self, geometry: Geometry) -> Geometry:
        slots.renumber(geometry, self.places)
        if self.shading:
            geometry.attributes.pop(FLAT, None)
        if self.shading == "FLAT" and geometry.face_count:
            flags = np.ones((geometry.face_count, 1), bool)
            geometry.attributes[FLAT] = Attribute("BOOLEAN", "FACE", flags)
        return geometry


def save_edits(
    context: bpy.types.Context,
    objects: list[bpy.types.Object],
    request: ExportRequest,
    report: Report,
) -> Job[Cache]:
    """Write the objects to a cache. It has read all of the open scene before it first yields."""
    with errors_name_file(request.path):
        meshes = [mesh_of(obj) for obj in mesh_objects(objects)]
        _check_target(request, meshes)
        _note_missing_pieces(context, objects, report)
        scene, streams = _read(context, objects, request, report)
        origin = Origin(
            open_scene=open_scene(context, request.path, meshes),
            sources={mesh: each.paged for mesh, each in streams.items() if each.keeps_attributes},
        )
        return (yield from cache_scene(scene, request.path, request.caching, report, origin))


def _check_target(request: ExportRequest, meshes: list[bpy.types.Mesh]) -> None:
    in_use = links.locate_all(m for m in bpy.data.meshes if m.users and is_cached(m))
    if any(same_file(path, request.path) for path in in_use.values()):
        raise UserError("proxies in this file use it, and would lose it. Choose another name.")
    check_nothing_is_lost(request, meshes)


def _note_missing_pieces(
    context: bpy.types.Context, objects: list[bpy.types.Object], report: Report
) -> None:
    """Name the parts and the proxies that are not selected, although their other halves are."""

    def keys_of(obj: bpy.types.Object) -> set[str]:
        entries = (
            erasures.entries_of(mesh_of(obj))
            if obj.type == "MESH" and is_cached(mesh_of(obj))
            else []
        )
        return {erasures.part_key(obj), *(entry.part for entry in entries)} - {""}

    keys, chosen = set[str]().union(*map(keys_of, objects)), set(objects)
    for obj in context.scene.objects if keys else ():
        if obj not in chosen and keys & keys_of(obj):
            report.note("Left out, because they are not selected", obj.name)


def _read(
    context: bpy.types.Context,
    objects: list[bpy.types.Object],
    request: ExportRequest,
    report: Report,
) -> tuple[Scene, dict[Mesh, _Stream]]:
    sources: Sources = {}
    streamed, plan = _plan(objects, report)
    with (
        exports.shown(plan, report),
        read_scene(context, objects, request.scope, report, sources) as scene,
    ):
        streams, keys = {}, {}
        for mesh in scene.users():
            obj, data = sources[mesh]
            if data in streamed:
                streams[mesh] = _stream(mesh, streamed[data], report)
            else:
                mesh.load, keys[mesh] = _constant(mesh.load()), erasures.part_key(obj)
    _return_parts(scene, streams, keys)
    for mesh, nodes in scene.users().items():
        if stream := streams.get(mesh):
            is_gone = not stream.parts and stream.paged.erasures and stream.paged.is_empty()
            for node in nodes:
                node.mesh = None if is_gone else mesh
                _place(scene, node, stream.to_mesh)
    if not scene.users():
        raise UserError("all of the selection has been erased.")
    scene.sort()
    put_back(context.scene, scene)
    return replace(scene, files=[]), streams  # the cache is an only copy, with no source to age


def _plan(
    objects: list[bpy.types.Object], report: Report
) -> tuple[dict[bpy.types.Mesh, CachedMesh], Plan]:
    """Return the meshes that can come straight from their caches, and plan the others' detail."""
    found, _ = cached.look_up(mesh_objects(objects))
    for mesh in found:
        routine.absorb(mesh.data)
    plan = FullDetail(objects, report).plan(_is_inside_out)
    direct = (m for m in cuts.unedited(found) if not _is_inside_out(m.data))
    return {mesh.data: mesh for mesh in direct}, plan


def _is_inside_out(mesh: bpy.types.Mesh) -> bool:
    """Tell whether its faces were turned over otherwise than a mirrored object turns them."""
    work = routine.Routine.of(mesh)
    return bool(work.flipped != (np.linalg.det(work.matrix()) < 0))


def _constant(geometry: Geometry) -> Callable[[], Geometry]:
    return lambda: geometry


def _stream(mesh: Mesh, proxy: CachedMesh, report: Report) -> _Stream:
    """Make a mesh of the scene load from the proxy's cache."""
    paged, places = proxy.paged, slots.current(proxy.data)
    if any(place.slot is None for place in places):
        report.note("Gave the first material to the faces of a removed slot in", mesh.name)
    pairs = zip(erasures.entries_of(proxy.data), paged.erasures, strict=True)
    separations = {entry.part: erasure for entry, erasure in pairs if entry.part}
    stream = _Stream(
        paged, places, proxy.link.shading, routine.cache_to_mesh(proxy.data), separations
    )
    mesh.load, mesh.triangle_count = stream.load, paged.full_size().triangles
    if (slot := proxy.cache.meshes[paged.number].point_slot) is not None:
        mesh.point_slot = (places[slot].slot or 0) if slot < len(places) else 0
    return stream


def _return_parts(scene: Scene, streams: dict[Mesh, _Stream], keys: dict[Mesh, str]) -> None:
    """Hand each part that is still in its place to the mesh that it was separated from."""
    worlds, users, returned = scene.world_matrices(), scene.users(), set()
    single = {
        m: nodes[0] for m, nodes in users.items() if len(nodes) == 1 and not nodes[0].instances
    }
    owners = {key: mesh for mesh in single if mesh in streams for key in streams[mesh].separations}
    for part, key in keys.items():
        if part not in single or not (mesh := owners.get(key)):
            continue
        stream, world, part_world = streams[mesh], worlds[single[mesh]], worlds[single[part]]
        if not (is_invertible(part_world) and is_invertible(world @ stream.to_mesh)):
            continue
        geometry = part.load().transformed(np.linalg.solve(world @ stream.to_mesh, part_world))
        is_in_place = np.array_equal(world, part_world) or rejoin.touches_seam(
            stream.paged, geometry
        )
        if is_in_place and has_compatible_attributes(stream.paged, geometry):
            _share_slots(mesh, part, geometry)
            stream.parts.append(rejoin.Part(geometry, stream.separations[key]))
            mesh.triangle_count += part.triangle_count
            single[part].mesh = None
            returned.add(single[part])
    scene.keep_only(set(scene.nodes) - returned)


def _share_slots(mesh: Mesh, part: Mesh, geometry: Geometry) -> None:
    """Renumber a part's faces for the mesh's slots, which gain the materials that they lack."""
    if part.slots == mesh.slots:
        return
    known, places = [*mesh.slots] or [Slot(None)], []
    for index, slot in enumerate(part.slots or [Slot(None)]):
        known += [] if slot in known else [slot]
        places.append(
            slots.Place(index if known[index : index + 1] == [slot] else known.index(slot), "")
        )
    mesh.slots = tuple(known)
    slots.renumber(geometry, places)


def _place(scene: Scene, node: Node, to_mesh: Array) -> None:
    """Have a node draw its mesh under a further matrix, which its children do not get."""
    if not (mesh := node.mesh) or np.array_equal(to_mesh, np.eye(4)):
        return
    many = node.instances
    if many or any(other.parent is node for other in scene.nodes):
        copies = compose(many.translation, many.rotation, many.scale) if many else np.eye(4)[None]
        node.mesh = node.instances = None
        holder = Node(mesh.name, node)
        scene.nodes += [holder, *attach(holder, mesh, copies @ to_mesh)]
    elif is_sheared(local := node.transform.matrix() @ to_mesh):
        before = np.eye(4) if node.parent_inverse is None else node.parent_inverse
        node.transform, node.parent_inverse = Transform(), before @ local
    else:
        node.transform = Transform.of(*decompose(local))
