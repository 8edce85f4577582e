"""List the files that Blender's own importers read along with a model, before they do."""

import re
import sys
from pathlib import Path

from ..common.errors import UserError
from ..common.files import leads_to_another_share
from ..common.sources import SourceFile
from .usd_layers import named_layers

_LIBRARY = re.compile(rb"mtllib[ \t]+([^\r\n\0]+)")
_BLOCK = 1 << 18


def material_libraries(path: Path, quickly: bool) -> list[Path]:
    """List the MTL files that Blender's importer read for an OBJ's cache of an earlier release."""
    file, names, rest = SourceFile(path), [], b""
    for start in range(0, 1 if quickly else len(file), _BLOCK):
        text = re.sub(rb"\\[ \t\r]*\n", b" ", rest + file[start : start + _BLOCK])
        end = len(text) if start + _BLOCK >= len(file) else text.rfind(b"\n") + 1
        names += _LIBRARY.findall(text, 0, end)
        rest = text[end:][-_BLOCK:]
    found = []
    for stored in names:
        name = stored.decode(errors="surrogateescape").strip().strip('"').replace("\\", "/")
        if leads_to_another_share(name, path):
            raise UserError(f"{name!r} is not a local file, and nothing is fetched from a network.")
        # Blender puts even an absolute name after the OBJ's folder.
        found += [path.parent / name, path.parent / name.lstrip("/")]
    return list(dict.fromkeys([*found, path.with_suffix(".mtl")]))


def usd_layers(path: Path, quickly: bool) -> list[Path]:
    """List the sublayers, references and payloads of a USD file, at any depth."""
    try:
        from pxr import Tf, UsdUtils
    except ImportError:  # it comes with Blender, but not with the `bpy` module of 4.2
        return named_layers(path)
    if sys.platform == "win32":
        named_layers(path)  # which refuses a layer on another share, before USD visits it
    try:
        layers, _, missing = UsdUtils.ComputeAllDependencies(str(path.absolute()))
    except Tf.ErrorException:
        raise UserError("Blender's own importer cannot open it or one of its layers.") from None
    names = [*(layer.realPath for layer in layers), *missing]
    # A layer inside a package is written as `package.usdz[layer.usdc]`.
    found = (path.parent / re.sub(r"(?i)(?<=\.usdz)\[.*\]$", "", name) for name in names if name)
    return list(dict.fromkeys(found))
