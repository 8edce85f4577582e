"""Find the cache of each mesh. Nothing here changes the open file."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass

import bpy

from ...common.arrays import Array
from ...common.errors import Report, UserError
from ...lod import select
from ...lod.graph import Graph
from ...lod.intricacy import with_intricate_errors
from ...pgeo import Cache, version_1
from ...pgeo.paged_mesh import PagedMesh, Size
from ..data.cached_meshes import is_cached, own_mesh
from ..data.saved_properties import CacheLink, link_of
from . import caches, links


@dataclass(eq=False)
class CachedMesh:
    """A mesh whose cache has been found, with the objects that are to share one cut of it."""

    data: bpy.types.Mesh
    cache: Cache
    objects: list[bpy.types.Object]

    @property
    def link(self) -> CacheLink:
        return link_of(self.data)

    @property
    def paged(self) -> PagedMesh:
        return links.paged_mesh(self.data, self.cache)

    @property
    def graph(self) -> Graph:
        return self.paged.graph

    def full_size(self) -> Size:
        """Count the triangles and the points that full detail would load."""
        return self.paged.full_size()

    def proxy(self) -> Array:
        """Return the cut that is saved, and that Back to Proxy returns to."""
        return links.unpack_cut(self.link.proxy, self.cache, self.link.number)

    def shown(self) -> Array:
        """Return the cut that the mesh holds."""
        return links.unpack_cut(self.link.shown or self.link.proxy, self.cache, self.link.number)

    def holds(self, cut: Array) -> bool:
        return links.holds_cut(self.data, self.cache, cut)

    def for_render(self) -> "CachedMesh":
        """Return the mesh with errors and a coarsest cut that a render can rely on."""
        return _RenderedMesh(self.data, self.cache, self.objects)


class _RenderedMesh(CachedMesh):
    @functools.cached_property
    def graph(self) -> Graph:
        paged = self.paged
        graph = paged.graph
        if self.cache.is_outdated:
            graph = version_1.with_estimated_measures(graph)
        graph = with_intricate_errors(graph)
        return paged.with_edge_errors(graph) if paged.erasures else graph

    def proxy(self) -> Array:
        """Open the whole border of any separated part, as the band that would close it shows."""
        cut = super().proxy()
        if not self.paged.seam:
            return cut
        return select.without_cracks([self.graph], [cut | self.paged.seam_groups])[0]


def look_up(objects: Iterable[bpy.types.Object]) -> tuple[list[CachedMesh], list[str]]:
    """Return the objects' cached meshes, and what is wrong with each cache that cannot serve."""
    users: dict[bpy.types.Mesh, list[bpy.types.Object]] = {}
    for obj in objects:
        if obj.type == "MESH" and is_cached(mesh := own_mesh(obj)):
            users.setdefault(mesh, []).append(obj)

    found, problems = [], dict[str, None]()
    opened: dict[tuple[str, str, bpy.types.Library | None], Cache] = {}
    for mesh, its_objects in users.items():
        link = link_of(mesh)
        try:
            if (key := (link.path, link.relative_path, mesh.library)) not in opened:
                opened[key] = caches.open_cache(links.locate(mesh))
            if not links.has_same_source(mesh, opened[key]):
                name = opened[key].path.name
                raise UserError(
                    f"{name}: the cache now holds other geometry. Use Relink to switch to it."
                )
            found.append(CachedMesh(mesh, opened[key], its_objects))
        except UserError as error:
            problems[str(error)] = None
    return found, list(problems)


def find(objects: Iterable[bpy.types.Object], report: Report) -> list[CachedMesh]:
    """Return the objects' cached meshes. A lost cache is a warning, or an error if all are lost."""
    found, problems = look_up(objects)
    if problems and not found:
        raise UserError("\n".join(problems))
    for problem in problems:
        report.warn(problem)
    return found
