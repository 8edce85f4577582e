"""A scene's materials and images, into a cache and out of it."""

import functools
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from ..common.errors import Report, UserError
from ..common.files import link_target
from ..common.jobs import Job
from ..common.named_files import NamedFiles
from ..common.records import REQUIRED, Json, Record
from ..common.sources import SourceFile
from ..formats.gltf.images import checked_image, image_bytes, image_name
from ..formats.gltf.material_document import read_materials, write_materials
from ..formats.gltf.materials import COLOR_TEXTURES, textures_of
from ..model.formulas import formula_json, read_formula
from ..model.scene import Image, Material, Mesh, Scene, Slot, Texture, TintFactor
from ..pgeo import Cache, hierarchy
from ..pgeo.companion import Companion, relative
from ..pgeo.images import ImageFile
from ..pgeo.writer import Writer
from .encoding.images import Original
from .texture_budget import load_within

# The textures that glTF defines as sRGB. All others hold data, such as normals.
# Gives each image file's sizes, in order.
Scaler = Callable[[Iterable[Original]], Generator[list[ImageFile], None, None]]


def embed_materials(
    writer: Writer, textures: list[Texture], folder: Path, scale: Scaler
) -> Job[None]:
    """`folder` is the cache's."""
    if not any(material.definition for material in writer.materials):
        return  # there are none, or they come from version 1, which has only their names
    document, images = write_materials(list(writer.materials), textures)
    for material, record in zip(writer.materials, document["materials"], strict=True):
        record["attributes"] = material.attributes
        if material.tint:
            record["tint"] = [
                {"steps": formula_json(formula), "is_alpha": is_alpha}
                for formula, is_alpha in material.tint
            ]
    companions = []
    colors = {
        textures[reference["index"]].image
        for material in writer.materials
        for role, reference in textures_of(material.definition)
        if role in COLOR_TEXTURES
    }

    def original(image: Image, record: Json) -> Original:
        source = image.load()
        if isinstance(source, Path):
            record["uri"] = quote(relative(link_target(source), link_target(folder)), "/:")
        files = [SourceFile(source)] if isinstance(source, Path) and source.is_file() else []
        data = image_bytes(source) or b""
        companions.append(Companion.of(files, folder, None))
        return Original(data, image in colors)

    with closing(scale(map(original, images, document["images"]))) as scaled:
        for number, sizes in enumerate(scaled):
            writer.add_image(sizes, companions[number])
            yield number / len(images)
    writer.add_material_document(document)


def embedded_materials(
    cache: Cache, report: Report, texture_budget: float | None = None
) -> tuple[dict[Material, Material], list[Texture]]:
    """Each of `cache.materials` with its definition; none if the cache has only their names.

    Given a budget, the images know their sizes, and load those that fit it.
    """
    if not (root := cache.material_document()):
        return {}, []

    named = cache.named_files()
    images = [
        Image(image_name(record), functools.partial(_load, cache, named, number, record, report))
        for number, record in enumerate(root.children("images", "image"))
    ]
    if texture_budget is not None:
        load_within(images, cache, texture_budget)
    definitions, textures = read_materials(root, lambda number, _: images[number])
    if len(definitions) != len(cache.materials):
        raise UserError(f"it defines {len(definitions)} of its {len(cache.materials)} materials.")
    records = root.children("materials", "material")
    return {
        material: replace(
            material, definition=definition, attributes=_attribute_names(record), tint=_tint(record)
        )
        for material, definition, record in zip(cache.materials, definitions, records, strict=True)
    }, textures


def take_images(scene: Scene, cache: Cache, texture_budget: float) -> None:
    """Make a model's images load from its fresh cache, in sizes that fit the budget."""
    _, images = write_materials(hierarchy.materials_of(scene), scene.textures)
    load_within(images, cache, texture_budget)


def scene_with_materials(cache: Cache, report: Report) -> tuple[Scene, list[Mesh]]:
    """`Cache.scene`, with its materials defined as far as the cache holds them."""
    scene, meshes = cache.scene()
    defined, scene.textures = embedded_materials(cache, report)
    for mesh in meshes if defined else ():
        mesh.slots = tuple(Slot(slot.material and defined[slot.material]) for slot in mesh.slots)
    return scene, meshes


def _tint(material: Record) -> tuple[TintFactor, ...] | None:
    factors = (
        TintFactor(read_formula(record, "steps"), record.flag("is_alpha"))
        for record in material.children("tint", "tint factor")
    )
    return tuple(factors) or None


def _attribute_names(material: Record) -> dict[str, str]:
    names = material.child("attributes")
    return {usual: names.text(usual, REQUIRED) for usual in names.data}


def _load(
    cache: Cache, named: NamedFiles, number: int, record: Record, report: Report
) -> bytes | Path | None:
    """Prefer the image's own file, which may have been painted on, if that may be read."""
    folder = cache.companion.folder
    outside = checked_image(record, None, folder, named, Report()) if "uri" in record else None
    if isinstance(outside, Path) and outside.is_file():
        return outside
    try:
        embedded = cache.image(number)
    except UserError as error:
        report.warn(f"Texture {image_name(record)!r} is damaged in the cache: {error}")
        return None
    if embedded or "uri" in record:
        return checked_image(record, embedded, folder, named, report)
    return None
