"""Whether a cache's companion has changed: for certain, or at a glance for a panel."""

from contextlib import suppress
from dataclasses import replace

from ...common.requests import ImportRequest
from ...model.scene import Scene
from ...pgeo import Cache
from ...pgeo.companion import Freshness
from ...pipeline.locate_cache import find_fresh
from .session import Version, session, version_of


def cache_of(scene: Scene, request: ImportRequest) -> Cache | None:
    """A fresh cache of the model that was read, unless the request is to write a new one.

    It is stale too if the model has files that were missing then, such as a tileset's late tiles.
    """
    if request.write_cache:
        return None
    cache = find_fresh(request.path, request.reading, request.fallback_folder)
    return cache if cache and cache.companion.lists(scene.files[1:]) else None


def check(cache: Cache) -> Freshness:
    """This may read all of the companion."""
    found = cache.companion.freshness()
    with suppress(OSError):
        session.checked[cache.path] = _versions(cache), found
    return found


def at_a_glance(cache: Cache) -> Freshness | None:
    """From sizes and times alone. None if only the content can tell, and no check has read it."""
    try:
        versions = _versions(cache)
    except OSError:
        return "missing"
    pairs = list(zip(versions[1:], cache.companion.fingerprints, strict=True))
    if any(size != then.size for (size, _), then in pairs):
        return "changed"
    if all(modified == then.modified for (_, modified), then in pairs):
        return "fresh" if pairs else "none"
    checked, found = session.checked.get(cache.path, (None, None))
    return found if checked == versions else None


def _versions(cache: Cache) -> list[Version]:
    """Of the cache, and then of each of its companion's files."""
    companion = cache.companion
    paths = [replace(companion, fingerprints=(each,)).path for each in companion.fingerprints]
    if not all(paths):
        raise FileNotFoundError
    return [version_of(path) for path in (cache.path, *paths) if path]
