"""Decide whether a new cache may replace a file. Every build asks here, whatever started it.

A cache may be the only copy of its meshes, and nothing lists the .blend files that rely on it. So
it is replaced only where it is known that nothing is lost.
"""

import functools
import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from ..common.checksums import checksum_of
from ..common.errors import UserError
from ..common.files import identity
from ..common.sources import SourceFile
from ..pgeo import Cache
from ..pgeo.companion import Companion, Fingerprint, relative
from ..pgeo.layout import HEADER_BYTES


class OpenScene(NamedTuple):
    """What a Blender scene that is being written can vouch for."""

    exported_names: Collection[str]  # of its meshes; none if it does not keep them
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
    given = _Given(at_hand.sources)
    for source in cache.sources:
        if not source.fingerprints:
            return "the cache that is there has no source file"
        source = source.trusting(*at_hand.sources[:1])
        if given.includes(source.path):
            reason = _missing_part(source)
        else:
            reason = _other(source, given, is_users_choice)
        if reason:
            return f"the cache that is there {reason}"
    return None


class _Given:
    """The files that the new cache is built from, indexed for a site of thousands."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self._files = {path: path.stat() for path in paths if os.path.isfile(path)}
        self._identities = set(map(identity, self._files))
        self._by_checksum = functools.cache(self._read_those_of_size)

    def includes(self, path: Path | None) -> bool:
        return bool(path and os.path.isfile(path) and identity(path) in self._identities)

    def copies_of(self, fingerprint: Fingerprint) -> list[Path]:
        return self._by_checksum(fingerprint.size).get(fingerprint.checksum, [])

    def _read_those_of_size(self, size: int) -> dict[int, list[Path]]:
        found: dict[int, list[Path]] = {}
        for path in (path for path, status in self._files.items() if status.st_size == size):
            found.setdefault(checksum_of(SourceFile(path)), []).append(path)
        return found


def _is_held_by(scene: OpenScene, cache: Cache) -> bool:
    """Say whether the scene has all of the cache's meshes, or is what it was exported from.

    A script that exports without saving leaves only the meshes' names to go by. A .blend that has
    changed since its export may have swapped its meshes for proxies of them.
    """
    if all(mesh.digest in scene.whole_digests for mesh in cache.meshes):
        return True
    has_namesakes = all(mesh.name in scene.exported_names for mesh in cache.meshes)
    return cache.is_export and (
        scene.wrote_target or (has_namesakes and cache.companion.freshness() in ("none", "fresh"))
    )


def _missing_part(source: Companion) -> str | None:
    """A model that has changed may have dropped a file. One that has not still needs them all."""
    missing = source.first_missing()
    if missing and source.first_file().freshness() == "fresh":
        return f"holds {missing}, which is missing"
    return None


def _other(source: Companion, given: _Given, is_users_choice: bool) -> str | None:
    """Judge a source that the new cache is not built from. A .blend may never have been saved."""
    if source.reading and source.path and os.path.exists(source.path):
        if is_users_choice and source.freshness() == "fresh" and not source.first_missing():
            return None  # that model can build it again
    elif source.reading:
        copies = given.copies_of(source.fingerprints[0])
        if any(_has_all_parts(copy, source) for copy in copies):
            return None  # the model has moved
    return f"was made from {source.fingerprints[0].path}"


def _has_all_parts(path: Path, source: Companion) -> bool:
    """Say whether a copy of the model has all the files round it that the original had."""
    parts = (each for each in (*source.fingerprints[1:], *source.references) if each.size)
    original = source.path
    return all(
        original and part and os.path.isfile(path.parent / relative(part, original.parent))
        for part in map(source.located, parts)
    )
