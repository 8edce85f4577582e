"""Count the files that a dialog has chosen, quickly enough to do it whenever the dialog draws."""

import functools
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ..common.errors import UserError, errors_name_file
from ..common.stamps import Stamp
from ..common.totals import Totals, sum_quickly
from ..formats.registry import CACHE, format_of

_Version = tuple[Path, Stamp]


class Counted(NamedTuple):
    totals: Totals
    problems: tuple[str, ...]  # one for each file that could not be counted


def count_files(paths: Iterable[Path]) -> Counted | None:
    """None if none of them is a file, as while a name is being typed."""
    versions = []
    for path in paths:
        with suppress(OSError, ValueError):
            if path.is_file():
                versions.append((path, Stamp.at(path)))
    return _count_all(tuple(versions)) if versions else None


@functools.lru_cache(maxsize=8)
def _count_all(versions: tuple[_Version, ...]) -> Counted:
    problems: list[str] = []

    def count(version: _Version) -> Totals:
        counted = _count_one(version)
        problems.extend(counted.problems)
        return counted.totals

    return Counted(sum_quickly(versions, count), tuple(sorted(problems)))


@functools.lru_cache(maxsize=4096)
def _count_one(version: _Version) -> Counted:
    try:
        with errors_name_file(version[0]):
            return Counted(_read_totals(version[0]), ())
    except UserError as error:
        return Counted(Totals(), (str(error),))


def _read_totals(path: Path) -> Totals:
    if format_of(path) is CACHE:
        from ..pgeo import Cache
        from .cache_summary import totals_of

        return totals_of(Cache(path))
    return format_of(path).totals(path)
