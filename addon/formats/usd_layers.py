"""Find the layers that a USD file names, without USD's own library."""

import os
import re
import struct
import zipfile
from collections.abc import Iterator
from pathlib import Path

from ..common.errors import UserError
from ..common.files import leads_to_another_share
from ..common.sources import SourceFile

_IN_TEXT = re.compile(rb"@([^@\n\0]+\.usd[acz]?)(?:\[[^@\n]*\])?@", re.IGNORECASE)
_AMONG_TOKENS = re.compile(rb"(?<![^\0])([^\0\n]+\.usd[acz]?)(?:\[[^\0\n]*\])?\0", re.IGNORECASE)
_CRATE_START = struct.Struct("<8x3B5xQ")  # the version, and where the table of sections is
_SECTION = struct.Struct("<16s2Q")  # its name, start and size
_MOST_SECTIONS = 64
_LZ4_RATIO = 255  # the highest that it can reach


def named_layers(path: Path) -> list[Path]:
    """List a file and all that it may pull in as layers, at any depth. Some may not exist."""
    layers = [path]
    for layer in layers:  # the list grows as it is walked
        names = _names_in_file(SourceFile(layer)) if os.path.isfile(layer) else []
        for name in (each.decode(errors="surrogateescape") for each in names):
            if leads_to_another_share(name, path.absolute()):
                raise UserError(
                    f"{name!r} is not a local file, and nothing is fetched from a network."
                )
            if (other := Path(os.path.normpath(layer.parent / name))) not in layers:
                layers.append(other)
    return layers


def _names_in_file(file: SourceFile) -> list[bytes]:
    try:
        if file[:2] == b"PK":
            return list(_names_in_package(file))
        return _names_in_layer(file)
    except (struct.error, zipfile.BadZipFile, NotImplementedError, OverflowError):
        raise UserError(f"{file.path.name} is damaged or cut short.") from None


def _names_in_package(file: SourceFile) -> Iterator[bytes]:
    """Yield the names that lead out of a .usdz, whose members are never compressed."""
    with file.opened() as stream, zipfile.ZipFile(stream) as package:
        for member in package.infolist():
            if member.compress_type == zipfile.ZIP_STORED and ".usd" in member.filename.lower():
                yield from _names_in_layer(package.read(member))


def _names_in_layer(layer: SourceFile | bytes) -> list[bytes]:
    if layer[:5] == b"#usda":
        return _IN_TEXT.findall(layer[:])
    return _AMONG_TOKENS.findall(_tokens(layer)) if layer[:8] == b"PXR-USDC" else []


def _tokens(crate: SourceFile | bytes) -> bytes:
    """Return all the strings of a binary layer, each ended by a zero. Its paths are among them."""
    import lz4.block

    *version, table = _CRATE_START.unpack(crate[: _CRATE_START.size])
    (count,) = struct.unpack("<Q", crate[table : table + 8])
    listed = crate[table + 8 : table + 8 + min(count, _MOST_SECTIONS) * _SECTION.size]
    for name, start, size in _SECTION.iter_unpack(listed):
        if name.rstrip(b"\0") == b"TOKENS":
            section = crate[start : start + size]
            if version < [0, 4, 0]:
                return section[16:]
            # Their count and their size before and after LZ4, and a zero for "in one block".
            _, whole, packed, _ = struct.unpack_from("<3QB", section)
            try:
                room = min(whole, _LZ4_RATIO * len(section))
                return bytes(lz4.block.decompress(section[25 : 24 + packed], room))
            except lz4.block.LZ4BlockError:
                break
    raise struct.error("it has no readable tokens")
