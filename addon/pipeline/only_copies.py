"""Decide whether a new cache may replace a file. Every build asks here, whatever started it.

A cache may be the only copy of its meshes, and nothing lists the .blend files that rely on it. So
it is replaced only where it is known that nothing is lost.
"""

import os
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..common.checksums import checksum_of
from ..common.errors import UserError
from ..common.files import same_file
from ..common.sources import SourceFile
from ..pgeo import Cache
from ..pgeo.companion import Companion
from ..pgeo.layout import HEADER_BYTES


class OpenScene(NamedTuple):
    """What a Blender scene that is being written can vouch for."""

    mesh_names: Collection[str]
    whole_digests: Collection[int] = ()  # of the caches' meshes that it holds at full detail
    wrote_target: bool = False  # the file to replace is its own last export


class AtHand(NamedTuple):
    """What a new cache is built from."""

    sources: Sequence[Path]  # the models, or the .blend
    scene: OpenScene | None = None


def check_replaceable(path: Path, at_hand: AtHand) -> None:
    """Refuse to write a cache at a path that the user gave, if that could lose anything."""
    if reason := _what_would_be_lost(path, at_hand, is_users_choice=True):
        raise UserError(
            f"{path.name}: {reason}, so writing over it could lose the only copy. Choose another "
            "name, or confirm the loss with Overwrite Only Copy (overwrite=True, --overwrite)."
        )


def is_free_for(path: Path, sources: Sequence[Path]) -> bool:
    """Say whether a name that we chose is unused, or has a cache that these models build again."""
    return not _what_would_be_lost(path, AtHand(sources), is_users_choice=False)


def _what_would_be_lost(path: Path, at_hand: AtHand, is_users_choice: bool) -> str | None:
    try:
        if path.is_file() and path.stat().st_size < HEADER_BYTES:
            return None  # a placeholder, too short to hold anything
        cache = Cache(path)
    except FileNotFoundError:
        return None
    except (OSError, UserError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        return f"the file that is there cannot be read ({str(cause).rstrip('.')})"
    if at_hand.scene and _is_held_by(at_hand.scene, cache):
        return None
    given = defaultdict(list)  # by size, so that a site of many files needs few comparisons
    for model in filter(os.path.isfile, at_hand.sources):
        given[model.stat().st_size].append(model)
    for source in cache.sources:
        if not source.fingerprints:
            return "the cache that is there has no source file"
        source = source.trusting(*at_hand.sources[:1])
        if _is_among(source.path, given):
            reason = _missing_part(source)
        else:
            reason = _other(source, given[source.fingerprints[0].size], is_users_choice)
        if reason:
            return f"the cache that is there {reason}"
    return None


def _is_among(path: Path | None, by_size: Mapping[int, list[Path]]) -> bool:
    if not (path and os.path.isfile(path)):
        return False
    return any(same_file(path, other) for other in by_size.get(path.stat().st_size, ()))


def _is_held_by(scene: OpenScene, cache: Cache) -> bool:
    """Say whether the scene has all of the cache's meshes, or is what it was exported from."""
    if all(mesh.digest in scene.whole_digests for mesh in cache.meshes):
        return True
    is_update = scene.wrote_target or all(mesh.name in scene.mesh_names for mesh in cache.meshes)
    return cache.is_export and is_update


def _missing_part(source: Companion) -> str | None:
    """A model that has changed may have dropped a file. One that has not still needs them all."""
    missing = source.first_missing()
    if missing and source.first_file().freshness() == "fresh":
        return f"holds {missing}, which is missing"
    return None


def _other(source: Companion, lookalikes: list[Path], is_users_choice: bool) -> str | None:
    """Judge a source that the new cache is not built from. A .blend may never have been saved."""
    if source.reading and source.path and os.path.exists(source.path):
        if is_users_choice and source.freshness() == "fresh" and not source.first_missing():
            return None  # that model can build it again
    elif source.reading and any(_has_moved_to(path, source) for path in lookalikes):
        return None
    return f"was made from {source.fingerprints[0].path}"


def _has_moved_to(path: Path, source: Companion) -> bool:
    """Say whether the model is now at `path`, unchanged, with all its files round it."""
    model = source.fingerprints[0]
    try:
        if checksum_of(SourceFile(path)) != model.checksum:
            return False
    except (OSError, UserError):
        return False
    parts = (each.path for each in (*source.fingerprints[1:], *source.references) if each.size)
    folder = Path(model.path).parent
    return all(os.path.isfile(path.parent / os.path.relpath(part, folder)) for part in parts)
