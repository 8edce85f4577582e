"""Find and parse the MTL files of an OBJ."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ...common.errors import Report, UserError
from ...common.named_files import NamedFiles
from ...common.sources import SourceFile
from ..scans.images import locate
from .text import BYTE_ORDER_MARK, as_text

MAX_BYTES = 1 << 28
_NUMBER = r"[-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?"
# What may come between a map's keyword and its file, whose name is all the rest.
_OPTION = re.compile(
    rf"-(?:(?P<name>[ost]|mm|bm|boost|texres)(?P<numbers>(?:\s+{_NUMBER}(?=\s)){{1,3}})"
    r"|(?P<switch>blend[uv]|cc|clamp|imfchan|type)\s+(?P<word>\S+))\s+",
    re.IGNORECASE,
)


class Map(NamedTuple):
    """A texture statement."""

    name: str  # of its file
    options: dict[str, str]


class Entry(NamedTuple):
    """A `newmtl`, with its statements by their keywords in lower case."""

    folder: Path
    statements: dict[str, str]

    def numbers(self, keyword: str) -> list[float]:
        return numbers_in(self.statements.get(keyword, ""))

    def map(self, *keywords: str) -> Map | None:
        """Return the texture of the first of these keywords that it has."""
        if not (rest := next(filter(None, map(self.statements.get, keywords)), "")):
            return None
        options = {}
        while option := _OPTION.match(rest):
            options[(option["name"] or option["switch"]).lower()] = (
                option["numbers"] or option["word"]
            )
            rest = rest[option.end() :]
        return Map(rest.strip('"'), options)


def numbers_in(text: str) -> list[float]:
    """Return the finite numbers that a statement has before any comment."""
    words = (w for w in text.partition("#")[0].split() if re.fullmatch(_NUMBER, w, re.IGNORECASE))
    return [number for word in words if abs(number := float(word.replace(",", "."))) < 1e30]


def read_libraries(
    model: Path, arguments: Iterable[str], named: NamedFiles, report: Report
) -> tuple[dict[str, Entry], dict[Path, SourceFile]]:
    """Return the materials by name, and their files. `arguments` are those of each `mtllib`.

    As in Blender, a library of the model's own name is read too.
    """
    listed = [path for argument in dict.fromkeys(arguments) for path in _paths(argument, model)]
    entries: dict[str, Entry] = {}
    sources = {}
    for path in dict.fromkeys([*listed, locate(f"./{model.stem}.mtl", model.parent)]):
        named.check(path)
        if os.path.isfile(path):
            sources[path] = SourceFile(path)
            entries = _parse(sources[path]) | entries
        elif path in listed:
            report.note("Missing material libraries", path.name)
    return entries, sources


def _paths(argument: str, model: Path) -> list[Path]:
    """Return the files of an `mtllib`: one whose name may have spaces, or else several."""
    try:
        whole = locate(argument.strip('"'), model.parent)
        names = re.findall(r'"([^"]+)"|(\S.*?\.mtl)(?=\s|$)', argument, re.IGNORECASE)
        if os.path.isfile(whole) or not names:
            return [whole] if argument else []
        return [locate(quoted or plain, model.parent) for quoted, plain in names]
    except UserError as error:
        raise UserError(str(error).replace("its name", "its material library", 1)) from None


def _parse(file: SourceFile) -> dict[str, Entry]:
    if len(file) > MAX_BYTES:
        raise UserError(f"its material library {file.path.name} has over {MAX_BYTES:,} bytes.")
    entries: dict[str, Entry] = {}
    statements: dict[str, str] = {}
    for line in file[:].removeprefix(BYTE_ORDER_MARK).splitlines():
        keyword, *rest = re.sub(rb"[\0-\x1f]", b" ", line).split(None, 1) or [b""]
        argument = as_text(b"".join(rest).strip())
        if keyword.lower() == b"newmtl":
            entries.setdefault(argument, Entry(file.path.parent, statements := {}))
        else:
            statements[as_text(keyword).lower()] = argument
    return entries
