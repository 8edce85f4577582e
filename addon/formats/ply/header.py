"""The header, which says what records follow it."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from ...common import files
from ...common.errors import UserError
from ...common.records import clean_text
from ...common.sources import SourceFile

MAX_BYTES = 1 << 20
MAX_PROPERTIES = 1024

_BYTE_ORDERS = {"ascii": None, "binary_little_endian": "<", "binary_big_endian": ">"}
_TYPES = {
    name: np.dtype(code)
    for code, names in {
        "i1": ("char", "int8"),
        "u1": ("uchar", "uint8"),
        "i2": ("short", "int16"),
        "u2": ("ushort", "uint16"),
        "i4": ("int", "int32"),
        "u4": ("uint", "uint32"),
        "i8": ("int64",),
        "u8": ("uint64",),
        "f4": ("float", "float32"),
        "f8": ("double", "float64"),
    }.items()
    for name in names
}
_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*ply[ \t]*(\r\n|\r|\n)", re.IGNORECASE)


class Property(NamedTuple):
    name: str
    type: np.dtype[np.generic]
    size_type: np.dtype[np.generic] | None = None  # set for a list, whose length comes first


class Element(NamedTuple):
    name: str
    length: int  # in records
    properties: list[Property]

    @property
    def names(self) -> set[str]:
        return {prop.name for prop in self.properties}


class Header(NamedTuple):
    encoding: str
    elements: list[Element]
    comments: list[str]
    size: int  # in bytes
    lines: int

    @property
    def byte_order(self) -> str | None:
        """None for text."""
        return _BYTE_ORDERS[self.encoding]

    def element(self, name: str) -> Element:
        """An empty one if the file has none of that name."""
        found = (element for element in self.elements if element.name == name)
        return max(found, key=lambda element: element.length, default=Element(name, 0, []))


def read_header(file: SourceFile) -> Header:
    start = file[:MAX_BYTES]
    if not (first := _START.match(start)):
        raise UserError(
            files.identify_wrong_download(start[:256])
            or "this is not a PLY file: it does not start with the line 'ply'."
        )
    # Binary data may begin with a line feed, so a carriage return is final if it was so above.
    ending = rb"\r" if first[1] == b"\r" else rb"\r?\n"
    if not (last := re.search(rb"[\r\n][ \t]*end_header[ \t]*(?:%b|\Z)" % ending, start)):
        raise UserError("the PLY header has no end_header line. The download may be incomplete.")
    lines = start[: last.end()].splitlines()
    header = Header("", [], [], last.end(), len(lines))
    above = len(first[0].splitlines())
    for number, line in enumerate(lines[above:-1], above + 1):
        header = _with_line(header, clean_text(line.decode(errors="replace")).strip(), number)
    if not header.encoding:
        raise UserError("the PLY header has no format line.")
    if sum(len(element.properties) for element in header.elements) > MAX_PROPERTIES:
        raise UserError(f"the PLY header has more than {MAX_PROPERTIES:,} properties.")
    _check_names("elements", [element.name for element in header.elements if element.length])
    for element in header.elements:
        _check_names(f"{element.name} properties", [prop.name for prop in element.properties])
    return header


def _check_names(what: str, names: list[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise UserError(f"the PLY header has two {what} named {repeated[0][:40]!r}.")


def _with_line(header: Header, line: str, number: int) -> Header:
    elements = header.elements
    match line.split():
        case ["format", encoding, *_] if encoding in _BYTE_ORDERS:
            if header.encoding not in ("", encoding):
                raise UserError(f"the PLY header says both {header.encoding} and {encoding}.")
            return header._replace(encoding=encoding)
        case ["element", name, length] if length.isdecimal() and len(length) < 19:
            elements.append(Element(name.lower(), int(length), []))
        case ["property", "list", size, item, name] if (
            elements and item in _TYPES and size in _TYPES and _TYPES[size].kind != "f"
        ):
            elements[-1].properties.append(Property(name, _TYPES[item], _TYPES[size]))
        case ["property", kind, *words] if elements and words and kind in _TYPES:
            elements[-1].properties.append(Property(" ".join(words), _TYPES[kind]))
        case ["format" | "element" | "property", *_]:
            raise UserError(f"line {number} of the PLY header is not valid: {line[:80]!r}.")
        case ["comment", *_]:
            header.comments.append(line.removeprefix("comment").strip())
    return header
