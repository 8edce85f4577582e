"""Save only the proxies, whatever detail is loaded."""

from pathlib import Path

import bpy

from ...data.cached_meshes import any_cached, any_detail, is_cached, is_from_library, original_of
from ...data.saved_properties import link_of
from ...proxy import provenance
from .. import notices, overrides
from ..overrides import Purpose
from ..plan import Plan
from . import follower, image_files, interface_lock


def begin(blend: Path) -> None:
    follower.clear()
    provenance.remember()
    if any_detail():
        image_files.mend_unpacked()
        with notices.reporting() as report:
            overrides.push(Purpose.SAVE, Plan(), report)  # to plan from the file's own data
            _bring_links_up_to_date(blend)
            overrides.push(Purpose.SAVE, _plan(), report)
    interface_lock.release()


def end() -> None:
    overrides.pop(Purpose.SAVE)
    interface_lock.update()


def _bring_links_up_to_date(blend: Path) -> None:
    from ...proxy import external_files, links, routine

    for mesh in _local_meshes():
        routine.absorb(mesh)  # while the cache has the levels to tell it by
        links.prepare_to_save(mesh, blend)
    if any_cached():
        external_files.update()


def _plan() -> Plan:
    """Plan every proxy. A mesh whose cache is lost is saved with the detail that it holds."""
    from ...data.gltf.image_origins import sized_images
    from ...proxy import cached
    from ..plan import cuts, images

    refined = {mesh for mesh in _local_meshes() if link_of(mesh).shown != link_of(mesh).proxy}
    meshes, _ = cached.look_up(obj for obj in bpy.data.objects if obj.data in refined)
    return Plan(
        {mesh: mesh.proxy() for mesh in cuts.unedited(meshes)},
        images.proxies(sized_images(bpy.data.images)),
        without_substitutes=any(map(original_of, bpy.data.meshes)),
    )


def _local_meshes() -> list[bpy.types.Mesh]:
    return [m for m in bpy.data.meshes if m.users and is_cached(m) and not is_from_library(m)]
