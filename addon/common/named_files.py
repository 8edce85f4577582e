"""Decide which files a model may pull in. A downloaded one can name any file of the user's.

A path is judged by where it really leads, so neither `..` nor a symbolic link gets round the rule.
docs/importing.md states it for users.
"""

import functools
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from .errors import UserError
from .files import link_target
from .sources import SourceFile

# `../textures/wall.png` and `../Pictures/passport.png` differ in nothing but the folder's name.
_ASSET_FOLDER = re.compile(
    r"(.*[\W_])?(tex|textures?|materials?|meshes|tiles|tilesets?)([\W_\d].*)?"
    r"|maps|mtl|(source)?images?|imgs?|assets|resources|shared|common"
    r"|bin|buffers|data|geometry|models|subtrees|layers|payloads",
    re.IGNORECASE,
)
_HERE = "."
_LEVELS_UP = 2  # at which an asset folder may lie
_PERSONAL_FOLDERS = {"images", "data", "shared"}  # when they lie directly in the home folder
_BUFFER_SUFFIXES = {".bin", ".glbin", ".glbuf"}  # those that glTF gives them
_PRIVATE_SUFFIXES = {  # that Python's table of media types lacks
    *(".blend", ".cfg", ".conf", ".db", ".docx", ".env", ".ini", ".kdbx", ".key", ".log", ".md"),
    *(".ods", ".odt", ".pem", ".pptx", ".sqlite", ".toml", ".xlsx", ".yaml", ".yml"),
}


class NotAllowed(UserError):
    """A file that a model names and may not read."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(
            f"{path} was not read, because {reason}. If you trust the model, give "
            f"{path.parent} as Allow Folder (allow_folder, --allow-folder)."
        )


class NamedFiles:
    """The files that the user's chosen `models` name, and whether each may be read."""

    def __init__(self, models: Iterable[Path], allowed: Iterable[Path] = ()) -> None:
        self._models, self._allowed = tuple(models), tuple(map(link_target, allowed))
        self.paths: dict[Path, None] = {}  # in order; missing and refused ones too

    def note(self, path: Path) -> None:
        """Record a file on which the model depends."""
        self.paths[path] = None

    def check(self, path: Path) -> None:
        """Record a file whose content will show its kind, and refuse it if it lies elsewhere."""
        self.note(path)
        # Blender, unlike the system, cancels each `..` before it follows any link.
        for target in {link_target(path), link_target(Path(os.path.normpath(path)))}:
            if os.path.exists(target) and not self.allows(target):
                raise NotAllowed(target, "it is not among the model's own files")

    def check_buffer(self, path: Path) -> None:
        """Check a file that is read as raw bytes, where only its name can show its kind."""
        self.check(path)
        target = link_target(path)
        if target.suffix.lower() in _BUFFER_SUFFIXES or self._is_allowed_by_user(target):
            return
        is_inside = any(_HERE in self._ways_down.get(folder, ()) for folder in target.parents)
        if os.path.isfile(target) and (_is_document(target) or not is_inside):
            raise NotAllowed(target, "its name is not that of a buffer")

    def open(self, path: Path) -> SourceFile:
        """Open a file that has been checked. A format with archives may find it in one."""
        return SourceFile(path)

    def allows(self, path: Path) -> bool:
        """Say whether the path leads to a place where the models' own files can lie."""
        target = link_target(path)
        if self._is_allowed_by_user(target) or _HERE in self._ways_down.get(target, ()):
            return True
        starts = (folder for folder in target.parents if folder in self._ways_down)
        return any(self._belongs(start, target.relative_to(start).parts) for start in starts)

    def _belongs(self, start: Path, way: tuple[str, ...]) -> bool:
        """Judge the way to a file from a model's folder, or from one above it."""
        if any(name.startswith(".") for name in way):
            return False
        to_models, home = self._ways_down[start], self._home
        if _HERE in to_models and (len(way) == 1 or not home.is_relative_to(start)):
            return True
        if len(way) == 1 or to_models == {way[0]} or home.is_relative_to(start / way[0]):
            return False
        is_personal = start == home and way[0].lower() in _PERSONAL_FOLDERS
        return bool(_ASSET_FOLDER.fullmatch(way[0])) and not is_personal

    def _is_allowed_by_user(self, target: Path) -> bool:
        return any(target.is_relative_to(folder) for folder in self._allowed)

    @functools.cached_property
    def _ways_down(self) -> dict[Path, set[str]]:
        """The models' folders and those just above, each with its next steps towards a model.

        A model that is reached through a link lies both where it seems to and where it does.
        """
        seeming = {Path(os.path.normpath(model.absolute())).parent for model in self._models}
        real = {link_target(model).parent for model in self._models}
        ways = defaultdict(set)
        for folder in seeming | real | set(map(link_target, seeming)):
            ways[link_target(folder)].add(_HERE)
            for below, above in itertools.pairwise([folder, *folder.parents[:_LEVELS_UP]]):
                ways[link_target(above)].add(below.name)
        return dict(ways)

    @functools.cached_property
    def _home(self) -> Path:
        return link_target(Path(os.path.expanduser("~")))


def _is_document(path: Path) -> bool:
    import mimetypes

    suffix = path.suffix.lower()
    kind = mimetypes.MimeTypes().types_map[True].get(suffix, "model/")  # not the system's table
    is_known = not kind.startswith(("model/", "application/octet-stream"))
    return is_known or suffix in _PRIVATE_SUFFIXES
