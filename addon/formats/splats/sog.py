"""PlayCanvas's SOG: lossless WebP images with a pixel for each splat, and their meta.json.

They lie in a folder or in a zip archive. Version 2 looks bytes up in codebooks, and version 1
spreads them evenly over a range.
"""

import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from ...common.arrays import Array
from ...common.errors import UserError
from ...common.named_files import NamedFiles
from ...common.records import Record
from ...common.sources import SourceFile
from ...model import harmonics
from .capture import Block, Capture, from_smallest_three, sigmoid, stretches

META = "meta.json"
ZIP_MAGIC = b"PK"

_MOST_META_BYTES = 1 << 22
_SPARE_PIXELS = 1 << 20  # that an image may have beyond twice its splats; a whole palette fits
_MOST_PIXEL_BYTES = 5  # of an image's file
_PALETTE_COLUMNS = 64
_FIRST_ROTATION_TAG = 252
_FILE_COUNTS = {"means": 2, "quats": 1, "scales": 1, "sh0": 1, "shN": 2}


class _Folder:
    """The files beside a meta.json."""

    def __init__(self, meta: SourceFile, named: NamedFiles) -> None:
        self.files, self._named = {META: meta}, named

    def require(self, name: str) -> None:
        path = self.files[META].path.parent / name
        self._named.check(path)
        if not path.is_file():
            raise UserError(f"its image {name} is missing.")
        self.files.setdefault(name, SourceFile(path))

    def read(self, name: str, limit: int) -> bytes:
        _check_size(name, len(self.files[name]), limit)
        return self.files[name][:]


class _Archive:
    """The files in a .sog. Nothing is unpacked to disk."""

    def __init__(self, file: SourceFile) -> None:
        self.files = {META: file}
        with self._opened() as archive:
            paths = {PurePosixPath(name): name for name in archive.namelist()}
        if not (metas := [path for path in paths if path.name == META]):
            raise UserError(f"the archive has no {META}, so it is not a SOG file.")
        self._paths, self._folder = paths, min(metas, key=lambda path: len(path.parts)).parent

    def require(self, name: str) -> None:
        if self._folder / name not in self._paths:
            raise UserError(f"its image {name} is not in the archive.")

    def read(self, name: str, limit: int) -> bytes:
        with self._opened() as archive:
            entry = archive.getinfo(self._paths[self._folder / name])
            _check_size(name, entry.file_size, limit)
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise UserError(f"{name} is neither stored nor deflated in the archive.")
            with archive.open(entry) as stream:
                return stream.read(entry.file_size + 1)  # unlike read(), this bounds the inflating

    @contextmanager
    def _opened(self) -> Iterator[zipfile.ZipFile]:
        with self.files[META].opened() as raw:
            try:
                yield zipfile.ZipFile(raw)
            except UserError:
                raise
            except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
                raise UserError(
                    f"its zip archive is damaged ({error}). The download may be incomplete."
                ) from None


def _check_size(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise UserError(f"{name} takes {size:,} bytes, and its limit here is {limit:,}.")


class _Codes(NamedTuple):
    """What each of a byte's 256 values stands for, with a column for each channel."""

    scales: Array
    constants: Array
    opacities: Array
    harmonics: Array


def open_sog(file: SourceFile, named: NamedFiles) -> Capture:
    """Read and check the description of a .sog, or a meta.json by itself."""
    store = _Archive(file) if file[:2] == ZIP_MAGIC else _Folder(file, named)
    meta = Record.parse(store.read(META, _MOST_META_BYTES), META)
    if "means" not in meta:
        meta.fail("it does not describe SOG splats: means is missing.")
    version = meta.choice("version", (1, 2), 1)
    count = meta.integer("count") if version == 2 else _first_of_shape(meta.child("means"))
    images = {part: _images(meta, part) for part in _FILE_COUNTS if part != "shN" or part in meta}
    for name in (name for names in images.values() for name in names):
        store.require(name)
    codes, degree = _codebooks(meta) if version == 2 else _ranges(meta), _degree(meta, version)
    low, high = (np.array(meta.child("means").numbers(end, 3)) for end in ("mins", "maxs"))

    def blocks() -> Iterator[Block]:
        fine, coarse, rotations, scales, colors = (
            _pixels(store, name, count).reshape(-1, 4)
            for part in ("means", "quats", "scales", "sh0")
            for name in images[part]
        )
        palette, labels = np.zeros((1, 0, 3), np.float32), np.zeros(count, np.uint16)
        if degree:
            palette = _palette(_pixels(store, images["shN"][0], 0), degree, codes)
            labels = _pixels(store, images["shN"][1], count).view("<u2").reshape(-1, 2)[:, 0]
            if (highest := labels[:count].max()) >= len(palette):
                raise UserError(f"a splat uses harmonics {highest}, of {len(palette)} in all.")
        for rows in stretches(count):
            shares = (coarse[rows, :3] * 256.0 + fine[rows, :3]) / 65535
            with np.errstate(over="ignore", invalid="ignore"):
                logarithms = low + (high - low) * shares
                positions = np.copysign(np.expm1(np.abs(logarithms)), logarithms)
            yield Block(
                positions,
                np.take_along_axis(codes.scales, scales[rows, :3], axis=0),
                _rotations(rotations[rows]),
                np.take_along_axis(codes.constants, colors[rows, :3], axis=0),
                codes.opacities[colors[rows, 3]],
                palette[labels[rows]],
            )

    sources, references = list(store.files.values()), list(named.paths)
    return Capture(f"SOG {version}", count, degree, blocks, sources, references=references)


def _first_of_shape(record: Record) -> int:
    return next(iter(record.indices("shape", 2**63)), 0)


def _images(meta: Record, part: str) -> list[str]:
    names = meta.child(part).texts("files")
    if len(names) != _FILE_COUNTS[part]:
        meta.child(part).fail(f"it lists {len(names)} files, and needs {_FILE_COUNTS[part]}.")
    return names


def _degree(meta: Record, version: int) -> int:
    if "shN" not in meta:
        return 0
    bands = meta.child("shN")
    if version == 2 and "bands" in bands:
        return bands.choice("bands", range(4))
    # Without the number, the shape tells: (splats, coefficients, 3) or (splats, values).
    values = int(np.prod(bands.indices("shape", 2**31)[1:3])) if "shape" in bands else 45
    degrees = {3 * harmonics.count_up_to(degree): degree for degree in range(4)}
    if values not in degrees:
        bands.fail(f"its {values} values for each splat are not whole bands of harmonics.")
    return degrees[values]


def _codebooks(meta: Record) -> _Codes:
    def codebook(part: str) -> Array:
        record = meta.child(part)
        if part not in meta:
            return np.zeros((256, 3), np.float32)
        if isinstance(entries := record.data.get("codebook"), list):  # JSON has no NaN but null
            record = Record({"codebook": [entry or 0 for entry in entries]}, record.where)
        return np.array(record.numbers("codebook", 256), np.float32)[:, None].repeat(3, axis=1)

    opacities = np.arange(256, dtype=np.float32) / 255
    return _Codes(codebook("scales"), codebook("sh0"), opacities, codebook("shN"))


def _ranges(meta: Record) -> _Codes:
    def steps(part: str, channels: int) -> Array:
        low, high = (meta.child(part).numbers(end, channels) for end in ("mins", "maxs"))
        return np.linspace(low, high, 256, dtype=np.float32)

    colors, bands = steps("sh0", 4), meta.child("shN")
    ends = (bands.number("mins"), bands.number("maxs")) if "shN" in meta else (0, 0)
    harmonic = np.linspace([ends[0]] * 3, [ends[1]] * 3, 256, dtype=np.float32)
    return _Codes(steps("scales", 3), colors[:, :3], sigmoid(colors[:, 3]), harmonic)


def _pixels(store: _Folder | _Archive, name: str, splats: int) -> Array:
    """Decode an image as (rows, columns, 4) bytes, unless it is far larger than its splats need."""
    from PIL import Image

    most = 2 * splats + _SPARE_PIXELS
    data = store.read(name, _MOST_PIXEL_BYTES * most)
    try:
        with Image.open(io.BytesIO(data), formats=("WEBP", "PNG")) as image:
            if not splats <= (found := image.width * image.height) <= most:
                raise UserError(f"{name} has {found:,} pixels, and needs {splats:,} to {most:,}.")
            return np.array(image.convert("RGBA"))
    except UserError:
        raise
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        raise UserError(f"{name} is damaged, or is not a WebP image.") from None


def _palette(pixels: Array, degree: int, codes: _Codes) -> Array:
    """Return the (entries, coefficients, 3) harmonics among which each splat's label chooses."""
    coefficients = harmonics.count_up_to(degree)
    if pixels.shape[1] != (needed := _PALETTE_COLUMNS * coefficients):
        raise UserError(
            f"its palette of harmonics is {pixels.shape[1]} pixels wide, and not {needed}."
        )
    values = np.take_along_axis(codes.harmonics, pixels.reshape(-1, 4)[:, :3], axis=0)
    return values.reshape(-1, coefficients, 3)


def _rotations(pixels: Array) -> Array:
    """Decode quaternions. Alpha says which component is left out, or else that there are none."""
    tags = pixels[:, 3]
    rotations = from_smallest_three(pixels[:, :3] / np.float32(127.5) - 1, tags & 3)
    rotations[tags < _FIRST_ROTATION_TAG] = (1, 0, 0, 0)
    return rotations
