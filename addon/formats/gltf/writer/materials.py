"""Materials, with what undoes each mesh's quantization folded in, and their images."""

import functools
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ....common.jobs import Job
from ....common.records import Json
from ....model.keys import scaled
from ....model.scene import Image, Material, Original, Scene, Slot, Texture, Track
from ..extensions.pointers import UV_TRANSFORM, material_value
from ..images import image_bytes, media_type
from ..material_document import strict_json, write_materials
from ..materials import VERTEX_COLORS, copied, set_transform, textures_of, transform_of
from ..primitives import set_name
from ..uv_transforms import UvTransform
from .duplicates import DistinctMaterials
from .streams import Binary
from .values import present, short

_SOURCES = {"image/webp": "EXT_texture_webp", "image/ktx2": "KHR_texture_basisu"}
_INVENTED_NAME = re.compile(r"(Material|Image)_\d+(\.\d+)?")  # by an import
_STAND_IN = ("Vertex Colors", VERTEX_COLORS)
_THICKNESS = "extensions/KHR_materials_volume/thicknessFactor"
_DEFAULTS = {
    "alphaMode": "OPAQUE",
    "alphaCutoff": 0.5,
    "doubleSided": False,
    "baseColorFactor": [1, 1, 1, 1],
    "emissiveFactor": [0, 0, 0],
    "metallicFactor": 1,
    "roughnessFactor": 1,
    "texCoord": 0,
    "strength": 1,
    "offset": [0, 0],
    "rotation": 0,
}


class UvSets(NamedTuple):
    """A primitive's, in order: each one's name, and the transform from what is stored to it."""

    grids: tuple[tuple[str, UvTransform], ...]
    default: str


def uv_maps_read(slot: Slot, names: tuple[str, ...], default: str) -> dict[str, bool]:
    """Those that the slot's textures read, and whether any reads each through a transform."""
    read: dict[str, bool] = {}
    for material in filter(None, (slot.material, *(m for m, _ in slot.variants))) if names else ():
        for _, info in textures_of(material.definition):
            name = _uv_map(material, info, names, default)
            read[name] = read.get(name, False) or transform_of(info) != UvTransform()
    return read


def _uv_map(material: Material, info: Json, names: Sequence[str], default: str) -> str:
    usual = set_name("UVMap", info["texCoord"])
    wanted = (material.attributes.get(usual, usual), default, names[0])
    return next(name for name in wanted if name in names)


class MaterialWriter:
    def __init__(self, scene: Scene) -> None:
        self._textures = scene.textures
        self._materials: list[Material] = []
        self._by_content: dict[tuple[str, Original | None], int] = {}
        self._numbers: dict[tuple[Material, UvSets, float], int] = {}
        self._animated: dict[object, set[str]] = defaultdict(set)  # the paths, by original
        for owner, path in (target for clip in scene.clips for target in clip.properties):
            self._animated[owner].add(path)
        self._copies: dict[Original | None, list[tuple[int, float]]] = defaultdict(
            list
        )  # and steps
        self._pointed: set[tuple[int, str]] = set()
        self._file = functools.cache(lambda image: image and image_bytes(image.load()))
        self._distinct = DistinctMaterials(scene.textures, self._file)
        self.shared_slot = functools.cache(self._shared_slot)

    def _shared_slot(self, slot: Slot) -> Slot:
        """Return the slot with the first of each set of identical materials."""

        def first(material: Material) -> Material:
            is_animated = material.original in self._animated
            return material if is_animated else self._distinct.first_like(material)

        variants = tuple((first(material), names) for material, names in slot.variants)
        return Slot(slot.material and first(slot.material), variants)

    def moves_uvs(self, slot: Slot) -> bool:
        materials = (slot.material, *(material for material, _ in slot.variants))
        paths = (self._animated.get(m.original, ()) for m in materials if m)
        return bool(self._animated) and any(UV_TRANSFORM in p for each in paths for p in each)

    def number(self, material: Material | None, uv_sets: UvSets, step: float) -> int | None:
        """Of the material as a primitive needs it, whose positions are in units of `step`."""
        if material is None or (material.name, material.definition) == _STAND_IN:
            return None
        if (key := (material, uv_sets, step)) not in self._numbers:
            definition = _fitted(material, uv_sets, step)
            paths = self._animated.get(material.original, ())
            unit = step / material.thickness_scale if _THICKNESS in paths else 1
            text = json.dumps([material.name, definition, unit], sort_keys=True)
            content = (text, material.original if paths else None)
            number = self._numbers[key] = self._by_content.setdefault(content, len(self._materials))
            if number == len(self._materials):
                self._materials.append(replace(material, definition=definition))
                self._copies[content[1]].append((number, unit))
        return self._numbers[key]

    def pointer_tracks(
        self, original: Original, path: str, track: Track
    ) -> Iterator[tuple[str, Track]]:
        """Yield the track for each written copy of a material that has the property."""
        for number, unit in self._copies[original]:
            definition = self._materials[number].definition
            self._drop_textures_without_image(definition)
            is_idle = path == "alphaCutoff" and definition["alphaMode"] != "MASK"
            if not is_idle and material_value(copied(definition), path):
                self._pointed.add((number, path))
                yield (
                    f"/materials/{number}/{path}",
                    scaled(track, 1 / unit if path == _THICKNESS else 1),
                )

    def _drop_textures_without_image(self, definition: Json) -> None:
        for group in _groups(definition):
            for key in [key for key in group if key.endswith("Texture")]:
                if not self._file(self._textures[group[key]["index"]].image):
                    del group[key]

    def write(self, binary: Binary, views: list[Json]) -> Job[Json]:
        """The document's materials, textures, samplers and images. The last add to `views`."""
        stored: dict[bytes, Image] = {}  # so that equal files are written once
        usable: dict[Image | None, Image | None] = {}
        used = [i["index"] for m in self._materials for _, i in textures_of(m.definition)]
        for done, index in enumerate(used):
            if (image := self._textures[index].image) and image not in usable:
                data = self._file(image)
                usable[image] = stored.setdefault(data, image) if data else None
                yield done / len(used)
        textures = [Texture(usable.get(image), _sampler(own)) for image, own in self._textures]
        for material in self._materials:
            self._drop_textures_without_image(material.definition)
        document, images = write_materials(self._materials, textures)
        files = {image: data for data, image in stored.items()}
        for image, record in zip(images, document["images"], strict=True):
            record |= {"bufferView": len(views), "mimeType": media_type(files[image][:16])}
            views.append(binary.add(files[image]))
        has_samplers = any(document["samplers"])
        for texture in document["textures"]:
            if extension := _SOURCES.get(document["images"][texture["source"]]["mimeType"]):
                texture["extensions"] = {extension: {"source": texture.pop("source")}}
            if not has_samplers:
                del texture["sampler"]
        materials = list(map(_compact_material, document["materials"]))
        for number, path in sorted(
            self._pointed
        ):  # a pointer may lead to a default, but not past it
            functools.reduce(
                lambda group, key: group.setdefault(key, {}),
                path.split("/")[:-1],
                materials[number],
            )
        return {
            "materials": materials,
            "textures": document["textures"],
            "samplers": document["samplers"] if has_samplers else [],
            "images": list(map(_without_invented_name, document["images"])),
        }


def _fitted(material: Material, uv_sets: UvSets, step: float) -> Json:
    definition, names = copied(material.definition), [name for name, _ in uv_sets.grids]
    for _, info in textures_of(definition):
        info["texCoord"] = names.index(_uv_map(material, info, names, uv_sets.default))
        set_transform(info, _rounded(transform_of(info).before(uv_sets.grids[info["texCoord"]][1])))
    volume = definition.get("extensions", {}).get("KHR_materials_volume", {})
    if "thicknessFactor" in volume:
        volume["thicknessFactor"] = volume["thicknessFactor"] / float(
            f"{step:.6g}"
        )  # as `Rescaler`
    return definition


def _rounded(transform: UvTransform) -> UvTransform:
    offset = tuple(short(part) if abs(part) > 1e-9 else 0 for part in transform.offset)
    return UvTransform(offset, short(transform.rotation), tuple(map(short, transform.scale)))


def _sampler(sampler: Json) -> Json:
    return present(sampler, wrapS=10497, wrapT=10497)


def _groups(definition: Json) -> Iterator[Json]:
    yield from (definition, definition.get("pbrMetallicRoughness", {}))
    yield from definition.get("extensions", {}).values()


def _without_invented_name(record: Json) -> Json:
    return present(record | {"name": None} if _INVENTED_NAME.fullmatch(record["name"]) else record)


def _compact_material(definition: Json) -> Json:
    extras = strict_json(definition.pop("extras"))
    if definition.get("alphaMode") != "MASK":
        definition.pop("alphaCutoff", None)
    return _without_invented_name(
        _compact(definition) | {"extras": extras, "name": definition["name"]}
    )


def _compact(group: Json) -> Json:
    """An extension stays even when it is empty, since being there may be all that it says."""
    record: Json = {}
    for key, value in group.items():
        if key == "extensions":
            record[key] = {name: _compact(extension) for name, extension in value.items()}
        elif isinstance(value, dict):
            record[key] = _compact(value)
        elif isinstance(value, list | tuple):
            record[key] = list(map(short, value))
        else:
            record[key] = short(value) if isinstance(value, float) else value
    return present(record, **_DEFAULTS, scale=[1, 1] if "offset" in group else 1)
