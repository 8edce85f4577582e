"""Tell Blender's materials apart by all that they hold, and not by their names."""

import functools
import hashlib
import re
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

import bpy
import numpy as np

from ... import compat
from .image_origins import SizedImage

Part = TypeVar("Part", bound=bpy.types.ID)
# What changes as a material is looked at, and leaves it the same.
_INTERFACE = {
    *("rna_type", "select", "frame_current", "active_item", "active_index", "animation_data"),
    *("preview_render_type", "use_preview_world", "paint_active_slot", "paint_clone_slot"),
    *("texture_paint_images", "texture_paint_slots", "paired_output"),
    *(["use_nodes"] if compat.VERSION >= (5, 0) else []),  # always on, and a warning to read
}
_DIGEST = re.compile("(?<=')([0-9a-f]{32})(?=')")
_GENERATED = ("generated_type", "generated_width", "generated_height", "generated_color")


class Digests:
    """Remembers each datablock that it has seen, so none may change while it is in use."""

    def __init__(self) -> None:
        self._known: dict[bpy.types.ID, str] = {}
        self._pieces = functools.cache(lambda block: _DIGEST.split(repr(self._content(block))))

    def of(self, block: bpy.types.ID) -> str:
        if block not in self._known:
            self._known[block] = digest_of(repr(self._content(block)))
        return self._known[block]

    def note_copy(
        self, copy: bpy.types.ID, original: bpy.types.ID, parts: Mapping[Part, Part]
    ) -> None:
        """Work out a copy's digest without reading it. `parts` maps the original's to its own."""
        swaps = {self.of(old): self.of(new) for old, new in parts.items()}
        pieces = self._pieces(original)
        self._known[copy] = digest_of("".join(swaps.get(piece, piece) for piece in pieces))

    def _content(self, block: bpy.types.ID) -> object:
        if isinstance(block, bpy.types.Material):
            return self._settings(block, bpy.types.ID)
        if isinstance(block, bpy.types.NodeTree):
            nodes = {node.name: self._node(node) for node in block.nodes if node.type != "FRAME"}
            return sorted(nodes.items()), sorted(map(_link, block.links))
        if isinstance(block, bpy.types.Image):
            return block.source, block.colorspace_settings.name, block.alpha_mode, _pixels(block)
        return block.as_string() if isinstance(block, bpy.types.Text) else block.name

    def _node(self, node: bpy.types.Node) -> object:
        sockets = (*node.inputs, *node.outputs)
        values = [self._value(getattr(socket, "default_value", None)) for socket in sockets]
        return node.bl_idname, node.mute, values, self._settings(node, bpy.types.Node)

    def _settings(self, owner: object, base: type | None = None) -> list[object]:
        kind: type = type(owner)
        return [self._value(getattr(owner, name)) for name in _setting_names(kind, base)]

    def _value(self, value: object) -> object:
        if value is None or isinstance(value, float | int | str):
            return value
        if isinstance(value, bpy.types.ID):
            return self.of(value)
        if isinstance(value, bpy.types.Node):
            return value.name
        if isinstance(value, bpy.types.bpy_struct):
            return self._settings(value)
        if isinstance(value, set):
            return sorted(value)
        return [self._value(item) for item in value[:]]  # type: ignore[index]


def digest_of(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=16).hexdigest()


@functools.cache
def _setting_names(kind: type[bpy.types.Struct], base: type[bpy.types.Struct] | None) -> list[str]:
    """Blender's own properties of a type, less those of `base`. An add-on's come and go."""
    skipped = _INTERFACE.union(base.bl_rna.properties.keys() if base else ())
    return [
        own.identifier
        for own in kind.bl_rna.properties
        if own.identifier not in skipped and not own.is_runtime
        if own.type in ("POINTER", "COLLECTION") or not own.is_readonly
    ]


def _link(link: bpy.types.NodeLink) -> tuple[str, str, str, str, bool]:
    start, end = link.from_socket.identifier, link.to_socket.identifier
    return link.from_node.name, start, link.to_node.name, end, link.is_muted


def image_path(image: bpy.types.Image) -> Path:
    return Path(bpy.path.abspath(image.filepath, library=image.library))


def _pixels(image: bpy.types.Image) -> object:
    """The same for a file whether it is packed or not, wherever it lies, and at any size."""
    if sized := SizedImage.of(image):
        return [sized.sizes[0].checksum]
    if image.is_dirty:
        pixels = np.empty(len(image.pixels), np.float32)  # type: ignore[arg-type]
        image.pixels.foreach_get(pixels)
        return len(pixels), zlib.crc32(pixels.data)
    if image.packed_files:
        return [zlib.crc32(tile.packed_file.data) for tile in image.packed_files]
    if image.source == "GENERATED":
        return [np.array(getattr(image, name)).tolist() for name in _GENERATED]
    path = image_path(image)
    try:
        is_still = image.source == "FILE" and path.is_file()
        return [zlib.crc32(path.read_bytes())] if is_still else str(path.resolve())
    except OSError:
        return str(path)
