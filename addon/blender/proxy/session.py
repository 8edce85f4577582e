"""All that the add-on holds between calls. The handlers use it, so it imports nothing heavy.

It holds no datablock, because undo and loading a file invalidate references.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from ...common.errors import UserError, errors_name_file

if TYPE_CHECKING:
    from mathutils import Matrix

    from ...pgeo import Cache
    from ..data.snapshots import Layer

Version = tuple[int, int]  # of a file: its size, and when it was modified
Purpose = Literal["view", "paint", "render", "export", "job"]


class Shown(NamedTuple):
    cut: str
    selection: "list[Layer]"


ShownCuts = dict[int, Shown]  # by the `session_uid` of the mesh


class Cameras(NamedTuple):
    """The `session_uid`s of a scene, and of its camera and then each of its markers'."""

    scene: int
    cameras: list[int]


def version_of(path: Path) -> Version:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@dataclass
class Session:
    before_render: ShownCuts = field(default_factory=dict)
    before_save: ShownCuts = field(default_factory=dict)
    before_export: ShownCuts = field(default_factory=dict)  # or bake
    images_for: Purpose | None = None  # what they have other sizes for, until it is over
    images_before_save: dict[int, int] = field(default_factory=dict)  # levels, by `session_uid`
    exporting: bool = False  # one that will say when it is done
    export_grace: int = 0  # the timer's ticks until an export from a dialog counts as done
    own_jobs: int = 0  # under way. They choose their own detail, whatever exporter they call.
    set_aside: dict[int, int] = field(default_factory=dict)  # stand-ins, during a save
    # The scenes and view layers refined for this frame. None while meshes may not change.
    refined_layers: set[tuple[str, str]] | None = None
    rendering: bool = False
    withheld: Cameras | None = None  # to stop a render
    # For the interface, from handlers, with whether each has popped up yet.
    warnings: dict[str, bool] = field(default_factory=dict)
    edited: set[int] = field(default_factory=set)  # the meshes that were, when last checked
    # By an object's `session_uid`, where it was last seen, if its mesh has few vertices.
    matrices: "dict[int, Matrix]" = field(default_factory=dict)
    _caches: "dict[Path, Cache]" = field(default_factory=dict)

    def open_cache(self, path: Path) -> "Cache":
        """Opened once for as long as the file stays the same, and the .blend stays open."""
        from ...pgeo import Cache

        with errors_name_file(path):
            if not path.is_file():
                raise UserError(f"the cache is not in {path.parent}. Use Relink to find it.")
            cache = self._caches.get(path)
            if not cache or (cache.size, cache.modified) != version_of(path):
                cache = self._caches[path] = Cache(path)
            return cache

    def keep_open(self, cache: "Cache") -> None:
        """One that an import has opened, so that the first refinement need not do it again."""
        self._caches[cache.path] = cache

    def is_open(self, path: Path) -> bool:
        return path in self._caches

    def forget_scene(self) -> None:
        """What was to be restored belongs to data that has been replaced."""
        self.before_render.clear()
        self.before_save.clear()
        self.before_export.clear()
        self.images_before_save.clear()
        self.images_for = "view"  # an undo step or an autosave may hold what a view had loaded
        self.matrices.clear()
        self.edited.clear()
        self.refined_layers = self.withheld = None
        self.rendering = self.exporting = False

    def forget_all(self) -> None:
        self.forget_scene()
        self.warnings.clear()
        self._caches.clear()


session = Session()
