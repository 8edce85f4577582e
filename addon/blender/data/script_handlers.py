"""Tell the application handlers of other scripts and add-ons from this one's."""

from collections.abc import Callable, Iterable
from typing import TypeVar

Handler = TypeVar("Handler", bound=Callable[..., object])
_PACKAGE = __name__.partition(".blender.")[0]


def of_other_scripts(handlers: Iterable[Handler]) -> list[Handler]:
    return [h for h in handlers if not str(getattr(h, "__module__", "")).startswith(_PACKAGE)]
