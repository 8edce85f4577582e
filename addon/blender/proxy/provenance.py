"""Which of the caches' meshes this file has shown as proxies. It imports nothing heavy.

What is made from a proxy cannot be told from other geometry: joining or converting it drops its
link, and the proxy itself may be long gone. So the scenes remember.
"""

import bpy

from ..data.cached_meshes import is_cached
from ..data.saved_properties import link_of, settings_of


def source_digest(mesh: bpy.types.Mesh) -> str:
    """Of the cache's mesh that it came from, if any. It outlasts Make Local."""
    return str(link_of(mesh).digest) if mesh.is_property_set("paged_geometry") else ""


def is_reduced(mesh: bpy.types.Mesh) -> bool:
    """Whether its cache last gave it less than full detail, whatever was done to it since."""
    if not source_digest(mesh):
        return False
    link = link_of(mesh)
    if link.is_property_set("reduced"):
        return bool(link.reduced)
    from . import migration

    return migration.was_reduced(link)


def is_partial(mesh: bpy.types.Mesh) -> bool:
    """Tell whether its cache has anything that it lacks: detail, or what was erased."""
    return is_reduced(mesh) or bool(source_digest(mesh) and link_of(mesh).erasures)


def lacks_detail(mesh: bpy.types.Mesh) -> bool:
    """Tell whether a mesh is a proxy, whose cache has detail that the user has not given up."""
    return is_cached(mesh) and is_reduced(mesh) and not link_of(mesh).fixed


def shown_reduced() -> set[str]:
    """The digests of all that this file shows, or has shown, at less than full detail."""
    digests = {source_digest(mesh) for mesh in bpy.data.meshes if is_partial(mesh)}
    return digests.union(*(settings_of(scene).proxied.split() for scene in bpy.data.scenes))


def remember() -> None:
    """In every scene, since any may be deleted."""
    digests = " ".join(sorted(shown_reduced()))
    for scene in bpy.data.scenes:
        if not scene.library and settings_of(scene).proxied != digests:
            settings_of(scene).proxied = digests
