"""What an operator or a command asks for. Each is made once, there, and handed down whole."""

from dataclasses import dataclass, replace
from pathlib import Path

from .options import (
    DEFAULT_TEXTURE_BUDGET,
    BuildOptions,
    CacheOptions,
    ExportOptions,
    PackOptions,
    ReadOptions,
)


@dataclass(frozen=True)
class CacheRequest:
    """Build the cache of a model file."""

    source: Path
    target: Path
    reading: ReadOptions = ReadOptions()
    caching: CacheOptions = CacheOptions()

    def __post_init__(self) -> None:
        _limit_decoding(self)


@dataclass(frozen=True)
class MergeRequest:
    """Build one cache of several model files."""

    sources: tuple[Path, ...]
    target: Path
    reading: ReadOptions = ReadOptions()
    caching: CacheOptions = CacheOptions()

    def __post_init__(self) -> None:
        _limit_decoding(self)


@dataclass(frozen=True)
class ImportRequest:
    """Bring a model file, or a cache, into the open scene."""

    path: Path
    reading: ReadOptions = ReadOptions()
    building: BuildOptions = BuildOptions()
    caching: CacheOptions = CacheOptions()
    triangle_budget: int = 0  # 0 is full detail
    write_cache: bool = False  # even if there is a fresh one
    fallback_folder: Path | None = None  # for the cache, where the file's own is read-only
    point_budget: int = 0  # 0 is every point
    merged: tuple[Path, ...] = ()  # files or folders to open through one cache; `path` holds them
    texture_budget: float = DEFAULT_TEXTURE_BUDGET  # for what opens from a cache; 0 is full size
    is_cache: bool = False  # `path` is a .pgeo, to be opened by itself

    def __post_init__(self) -> None:
        _limit_decoding(self)

    @property
    def has_budget(self) -> bool:
        return bool(self.triangle_budget or self.point_budget)

    @property
    def uses_cache(self) -> bool:
        return bool(self.has_budget or self.write_cache or self.merged)


@dataclass(frozen=True)
class ExportRequest:
    """Write the open scene, or a part of it, to a cache."""

    path: Path
    scope: ExportOptions
    caching: CacheOptions


@dataclass(frozen=True)
class PackRequest:
    """Write a model file, or a cache, as a packed model."""

    source: Path
    target: Path
    reading: ReadOptions = ReadOptions()
    packing: PackOptions = PackOptions()


@dataclass(frozen=True)
class ModelExportRequest:
    """Write the open scene, or a part of it, as a packed model."""

    path: Path
    scope: ExportOptions
    packing: PackOptions


def _limit_decoding(request: CacheRequest | MergeRequest | ImportRequest) -> None:
    """The user gives one number of threads, for the whole job."""
    if threads := request.caching.threads:
        object.__setattr__(request, "reading", replace(request.reading, threads=threads))
