"""Take back the files of a collection's exporter whose button could not be refused.

Blender's built-in exporters give one sign, just before they open their files, and cannot be stopped
then. So the files that they would replace are set aside, and return once the export is over.
"""

import glob
import uuid
from collections.abc import Iterator
from pathlib import Path

import bpy

from .. import overrides
from ..overrides import Purpose

_DEFAULT_SUFFIXES = {
    "WM_OT_alembic_export": ".abc",
    "WM_OT_obj_export": ".obj",
    "WM_OT_ply_export": ".ply",
    "WM_OT_stl_export": ".stl",
    "WM_OT_usd_export": ".usd",
}


def take_back(depsgraph: bpy.types.Depsgraph) -> None:
    """Undo the export that has evaluated this graph, and any other of the same objects."""
    exported = {obj.original for obj in depsgraph.objects}
    for collection in bpy.data.collections:
        if collection.exporters and exported.issubset(collection.all_objects):
            for folder, pattern in _targets(collection):
                _set_aside(folder, pattern)


def _targets(collection: bpy.types.Collection) -> Iterator[tuple[Path, str]]:
    """Yield the folder and the pattern of each file, or series of files, that may be written."""
    for options in (exporter.export_properties for exporter in collection.exporters):
        if not (suffix := _DEFAULT_SUFFIXES.get(type(options).__name__)):
            continue
        name = getattr(options, "filepath", "") or f"//{collection.name}{suffix}"
        path = Path(bpy.path.abspath(name))
        is_series = any(getattr(options, each, False) for each in ("use_batch", "export_animation"))
        stem = glob.escape(path.stem) + ("*" if is_series else "")
        yield path.parent, stem + path.suffix
        if suffix == ".obj":
            yield path.parent, stem + ".mtl"


def _set_aside(folder: Path, pattern: str) -> None:
    """Move the files into a folder of their own, where a user finds them if Blender crashes."""
    aside = folder / f"before_export_{uuid.uuid4().hex[:8]}"
    for path in list(folder.glob(pattern)):
        aside.mkdir(exist_ok=True)
        path.rename(aside / path.name)

    def put_back() -> None:
        for written in list(folder.glob(pattern)):
            written.unlink()
        if aside.exists():
            for path in list(aside.iterdir()):
                path.rename(folder / path.name)
            aside.rmdir()

    overrides.on_pop(Purpose.UNANNOUNCED_EXPORT, put_back)
