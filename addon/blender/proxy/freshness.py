"""Say whether a cache's sources have changed: for certain, or at a glance for a panel."""

from ...common.requests import ImportRequest
from ...model.scene import Scene
from ...pgeo import Cache
from ...pgeo.companion import Freshness
from ...pipeline.locate_cache import find_fresh


def cache_of(scene: Scene, request: ImportRequest) -> Cache | None:
    """Return a fresh cache of the model that was read, unless the request is to write a new one.

    It is stale too if it lacks one of the model's files, which a cache of 1.0 cannot tell itself.
    """
    if request.write_cache:
        return None
    cache = find_fresh(request.path, request.reading, request.fallback_folder)
    return cache if cache and cache.companion.lists(scene.files[1:]) else None


def check(cache: Cache) -> Freshness:
    """Look at each source file's stamp, and read a file if that has changed or is unreliable."""
    return cache.companion.freshness()


def check_again(cache: Cache) -> Freshness:
    """Repeat a check within one task, without reading again the files that have no change time."""
    return at_a_glance(cache) or check(cache)


def at_a_glance(cache: Cache) -> Freshness | None:
    """Read no source file. Return None if only the content can tell, and no check has read it."""
    return cache.companion.freshness_at_a_glance()
