"""The files that a cache was built from, and whether they have changed since."""

import functools
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Literal, NamedTuple, Self, get_args

from ..common import files
from ..common.checksums import checksum_of, known_checksum
from ..common.errors import UserError
from ..common.named_files import NamedFiles
from ..common.options import ReadOptions, UpAxis
from ..common.records import REQUIRED, Json, Record
from ..common.sources import SourceChanged, SourceFile
from ..common.stamps import Stamp

Freshness = Literal["fresh", "changed", "missing", "none"]
_READING = ("unpack", "weld", "lenient", "up_axis")


class Fingerprint(NamedTuple):
    """A file as a build found it. One that the build could not read has only its path."""

    path: str  # from the cache's folder, with forward slashes
    size: int = 0
    modified: int = 0  # this and the last two are the rest of its `Stamp`
    checksum: int = 0
    touched: int | None = 0  # None in the caches of 1.0
    inode: int = 0

    @classmethod
    def of(cls, file: SourceFile, path: str) -> Self:
        size, modified, touched, inode = (max(0, number) for number in file.stamp)
        return cls(path, size, modified, file.checksum(), touched, inode)

    @classmethod
    def parse(cls, record: Record) -> Self:
        size, modified, checksum = map(record.integer, ("size", "modified", "checksum"))
        touched = record.integer("touched") if "touched" in record else None
        path, inode = record.text("path", REQUIRED), record.integer("inode", 0)
        return cls(path, size, modified, checksum, touched, inode)

    def json(self) -> Json:
        return self._asdict() | {"touched": self.touched or 0}


@dataclass(frozen=True)
class Companion:
    folder: Path  # the cache's
    fingerprints: tuple[Fingerprint, ...]  # the model or .blend, then what holds its geometry
    reading: ReadOptions | None  # how a model was read
    opened: tuple[Path, ...] = ()  # by the user, so their shares may be visited like the cache's
    mesh_count: int = 0  # of the cache's meshes that came from it; version 1 does not say
    # The other files that the model names: its textures, and whatever was missing or refused.
    references: tuple[Fingerprint, ...] = ()
    allowed: tuple[Path, ...] = ()  # the folders from which the user now lets the model read
    written: int = 0  # when the cache was
    # Its reading has no up axis. In those days an OBJ was read by Blender's importer.
    predates_up_axis: bool = False

    @classmethod
    def of(
        cls,
        sources: Iterable[SourceFile],
        folder: Path,
        reading: ReadOptions | None,
        references: Iterable[SourceFile | Path] = (),
    ) -> Self:
        """Fingerprint the files. A reference that is only a path could not be read."""

        def way_to(path: Path) -> str:
            return relative(path, files.link_target(folder))

        prints = tuple(Fingerprint.of(s, way_to(files.link_target(s.path))) for s in sources)

        def fingerprint(reference: SourceFile | Path) -> Fingerprint:
            path = reference if isinstance(reference, Path) else reference.path
            way = way_to(files.link_target(path.parent) / path.name)  # a link may be redirected
            return (
                Fingerprint(way) if isinstance(reference, Path) else Fingerprint.of(reference, way)
            )

        return cls(folder, prints, reading, references=tuple(map(fingerprint, references)))

    @classmethod
    def parse(cls, record: Record, folder: Path, written: int) -> Self:
        given = record.child("reading")
        reading = ReadOptions(given.flag("unpack"), given.flag("weld"), given.flag("lenient"))
        reading = replace(reading, up_axis=given.choice("up_axis", get_args(UpAxis), "AUTOMATIC"))
        return cls(
            folder,
            tuple(map(Fingerprint.parse, record.children("files", "companion file"))),
            reading if "reading" in record else None,
            mesh_count=record.integer("meshes", 0),
            references=tuple(map(Fingerprint.parse, record.children("references", "reference"))),
            written=written,
            predates_up_axis="up_axis" not in given,
        )

    def json(self) -> Json:
        reading = self.reading and {name: getattr(self.reading, name) for name in _READING}
        if reading and self.predates_up_axis:
            del reading["up_axis"]
        return {
            "files": [each.json() for each in self.fingerprints],
            "references": [each.json() for each in self.references],
            "reading": reading,
            "meshes": self.mesh_count,
        }

    @classmethod
    def joined(cls, sources: list[Self]) -> Self:
        """Return one companion that is fresh only if all of them are."""
        prints = tuple(each for source in sources for each in source.fingerprints)
        references = dict.fromkeys(each for source in sources for each in source.references)
        return replace(sources[0], fingerprints=prints, references=tuple(references))

    def trusting(self, *sources: Path, allowed: tuple[Path, ...] = ()) -> Self:
        """Note the models through which the user reached the cache, and the folders allowed."""
        return replace(self, opened=sources, allowed=allowed)

    @property
    def path(self) -> Path | None:
        return self.located(self.fingerprints[0]) if self.fingerprints else None

    def lists(self, paths: Iterable[Path]) -> bool:
        known, folder = {each.path for each in self.fingerprints}, files.link_target(self.folder)
        return all(relative(files.link_target(path), folder) in known for path in paths)

    def freshness(self) -> Freshness:
        """Compare the files with their fingerprints, reading those whose stamps cannot tell."""
        found = self._freshness(checksum_of)
        assert found
        return found

    def freshness_at_a_glance(self) -> Freshness | None:
        """Compare the files without reading any. Return None if only their content can tell."""
        return self._freshness(known_checksum)

    def first_file(self) -> Self:
        """Return the companion of the model or .blend alone, without the files that it names."""
        return replace(self, fingerprints=self.fingerprints[:1], references=())

    def first_missing(self) -> str | None:
        """Return the path of a file that went into the cache and is no longer there."""
        for fingerprint in (*self.fingerprints, *(each for each in self.references if each.size)):
            if not os.path.isfile(self.located(fingerprint) or ""):
                return fingerprint.path
        return None

    def located(self, fingerprint: Fingerprint) -> Path | None:
        """Return where a file should be, unless that is on a share that must not be visited."""
        return self._paths[fingerprint.path]

    @functools.cached_property
    def named_files(self) -> NamedFiles:
        """The rule for what the model may read now."""
        return NamedFiles(self.opened or filter(None, [self.path]), self.allowed)

    @functools.cached_property
    def _paths(self) -> dict[str, Path | None]:
        visited = (self.folder, *self.opened, *map(files.link_target, self.opened))
        return {
            way: None
            if files.leads_to_another_share(way, *visited)
            else Path(os.path.normpath(self.folder / way))
            for way in (each.path for each in (*self.fingerprints, *self.references))
        }

    def _freshness(self, checksum: Callable[[SourceFile], int | None]) -> Freshness | None:
        """A reference that has gone does not count: the cache's copy of it is all there is."""
        if not self.fingerprints:
            return "none"
        is_certain = True
        for fingerprint in self.fingerprints:
            if (found := self._compare(fingerprint, checksum)) in ("changed", "missing"):
                return found
            is_certain &= found is not None
        for fingerprint in self.references:
            found, path = self._compare(fingerprint, checksum), self.located(fingerprint)
            if found == "changed" and path and (fingerprint.size or self.named_files.allows(path)):
                return found
            is_certain &= found is not None
        return "fresh" if is_certain else None

    def _compare(
        self, then: Fingerprint, checksum: Callable[[SourceFile], int | None]
    ) -> Freshness | None:
        if not (path := self.located(then)):
            return "missing"
        try:
            if self._is_untouched(Stamp.at(path), then):
                return "fresh"
            if len(file := SourceFile(path)) != then.size:
                return "changed"
            now = checksum(file)
        except SourceChanged:
            return "changed"
        except (OSError, UserError):
            return "missing"
        return None if now is None else "fresh" if now == then.checksum else "changed"

    def _is_untouched(self, now: Stamp, then: Fingerprint) -> bool:
        if not now.is_reliable:
            return False
        if then.touched is None:  # the cache's own date tells when its build last saw the file
            return now[:2] == (then.size, then.modified) and now.touched < self.written
        return now == (then.size, then.modified, then.touched, then.inode)


def relative(path: PurePath, folder: PurePath) -> str:
    """The way from `folder` to `path`; the whole path where they are on different drives."""
    if path.drive.lower() != folder.drive.lower():
        return path.as_posix()
    return Path(os.path.relpath(path, folder)).as_posix()
