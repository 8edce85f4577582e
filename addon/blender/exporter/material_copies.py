"""Temporary copies of materials, to be changed before Blender's exporter translates them."""

from pathlib import Path
from typing import cast

import bpy

from ...common.errors import UserError
from .. import compat
from .shader_graph import nodes_in

Parts = dict[bpy.types.ID, bpy.types.ID]  # the copy of each
_TOKEN = "<UDIM>"


class MaterialCopies:
    """`close` removes all that it made."""

    def __init__(self) -> None:
        self.missing_files: list[Path] = []  # of tiles
        self._made: list[bpy.types.ID] = []
        self._stand_ins: dict[bpy.types.Image, bpy.types.Image] = {}
        self._tiles: dict[bpy.types.Image, dict[int, bpy.types.Image]] = {}

    def close(self) -> None:
        if self._made:  # even removing nothing has Blender evaluate the whole scene again
            bpy.data.batch_remove(self._made)

    def copy(self, source: bpy.types.Material) -> tuple[bpy.types.Material, Parts]:
        """Return a copy with its own node groups and no animation, and the copy of each part."""
        self._made.append(copy := source.copy())
        copy.animation_data_clear()
        parts: Parts = {source: copy}
        if source.node_tree:
            parts[source.node_tree] = copy.node_tree
            self._detach(copy.node_tree, parts)
        return copy, parts

    def _detach(self, tree: bpy.types.NodeTree, parts: Parts) -> None:
        tree.animation_data_clear()
        for node in tree.nodes:
            if isinstance(node, bpy.types.ShaderNodeGroup) and (group := node.node_tree):
                if group not in parts:
                    copy = parts[group] = group.copy()
                    self._made.append(copy)
                    self._detach(copy, parts)
                node.node_tree = cast(bpy.types.ShaderNodeTree, parts[group])

    def stand_in_for(self, image: bpy.types.Image) -> bpy.types.Image:
        """Return an image of one pixel."""
        if image not in self._stand_ins:
            self._stand_ins[image] = bpy.data.images.new("Meshopt glTF stand-in", 1, 1, alpha=True)
            self._made.append(self._stand_ins[image])
        return self._stand_ins[image]

    def for_tile(self, source: bpy.types.Material, number: int, folder: Path) -> bpy.types.Material:
        """Return a copy that repeats one tile of each UDIM image. `folder` is for their files."""
        copy, _ = self.copy(source)
        for node in tiled_nodes(copy):
            if node.image not in self._tiles:
                self._tiles[node.image] = self._tiles_of(node.image, folder / str(len(self._tiles)))
            node.image, node.extension = self._tiles[node.image].get(number), "REPEAT"
        return copy

    def _tiles_of(self, image: bpy.types.Image, folder: Path) -> dict[int, bpy.types.Image]:
        tiles = {}
        for number, path in self._tile_files(image, folder).items():
            if path.is_file():
                self._made.append(tile := bpy.data.images.load(str(path)))
                if space := image.colorspace_settings.name:  # which is empty until it is loaded
                    tile.colorspace_settings.name = space
                tile.alpha_mode, tiles[number] = image.alpha_mode, tile
            else:
                self.missing_files.append(path)
        return tiles

    def _tile_files(self, image: bpy.types.Image, folder: Path) -> dict[int, Path]:
        """Return the file of each tile, which is written to `folder` if it has none."""
        folder.mkdir()
        pattern = bpy.path.abspath(image.filepath_raw, library=image.library)
        is_generated = any(getattr(tile, "is_generated_tile", False) for tile in image.tiles)
        if image.is_dirty or is_generated or not (pattern or image.packed_files):
            pattern = str(folder / f"{bpy.path.clean_name(image.name)}.{_TOKEN}.png")
            self._save(image, pattern)
        elif image.packed_files:
            pattern = str(folder / Path(pattern).name)
            for packed in image.packed_files:
                _tile_path(pattern, packed.tile_number).write_bytes(packed.packed_file.data)
        return {tile.number: _tile_path(pattern, tile.number) for tile in image.tiles}

    def _save(self, image: bpy.types.Image, pattern: str) -> None:
        if not image.is_dirty:
            self._made.append(copy := image.copy())
            copy.file_format = "PNG"
            copy.save(filepath=pattern)
        elif compat.SAVES_IMAGE_COPIES:
            image.save(filepath=pattern, save_copy=True)
        else:
            raise UserError(f"the UDIM image {image.name!r} has unsaved changes. Save or pack it.")


def _tile_path(pattern: str, number: int) -> Path:
    row, column = divmod(number - 1001, 10)
    return Path(
        pattern.replace(_TOKEN, str(number)).replace("<UVTILE>", f"u{column + 1}_v{row + 1}")
    )


def tiled_nodes(material: bpy.types.Material) -> list[bpy.types.ShaderNodeTexImage]:
    images = (
        n for n in nodes_in(material.node_tree) if isinstance(n, bpy.types.ShaderNodeTexImage)
    )
    return [
        node
        for node in images
        if node.image and node.image.source == "TILED" and any(s.is_linked for s in node.outputs)
    ]
