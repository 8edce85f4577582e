"""Materials, checked and passed on in glTF's own form for the stock importer to build."""

import copy
from collections.abc import Collection, Iterator

from ...common.records import Json, Record
from ...model.scene import Material, Original
from .uv_transforms import UvTransform, choose_bake

EXTENSIONS = {
    f"KHR_materials_{name}"
    for name in (
        *("anisotropy", "clearcoat", "dispersion", "emissive_strength", "ior", "iridescence"),
        *("pbrSpecularGlossiness", "sheen", "specular", "transmission", "unlit", "volume"),
    )
}
COLOR_TEXTURES = {  # whose images are in sRGB
    *("baseColorTexture", "emissiveTexture", "sheenColorTexture", "specularColorTexture"),
    *("diffuseTexture", "specularGlossinessTexture", "diffuseTransmissionColorTexture"),
}
ANISOTROPY = "KHR_materials_anisotropy"
TRANSFORM = "KHR_texture_transform"
Bakes = tuple[tuple[int, UvTransform], ...]  # by UV set

_VECTORS = {
    "baseColorFactor": 4,
    "diffuseFactor": 4,
    "emissiveFactor": 3,
    "attenuationColor": 3,
    "sheenColorFactor": 3,
    "specularColorFactor": 3,
}
_NUMBERS = {
    *("alphaCutoff", "anisotropyRotation", "anisotropyStrength", "attenuationDistance"),
    *("dispersion", "emissiveStrength", "ior", "iridescenceIor"),
    *("iridescenceThicknessMinimum", "iridescenceThicknessMaximum"),
}


class Materials:
    def __init__(self, root: Record, texture_count: int, unbaked: Collection[int] = ()) -> None:
        """The `unbaked` keep their texture transforms whole, since those are animated."""
        self._texture_count, self._unbaked = texture_count, unbaked
        records = root.children("materials", "material")
        self._names = [r.text("name") or f"Material_{i}" for i, r in enumerate(records)]
        self.definitions = [self._definition(record) for record in records]
        self.originals = [Original() for _ in records]
        self._transforms = [_transforms_by_set(definition) for definition in self.definitions]
        self._made: dict[tuple[int | None, bool, Bakes], Material] = {}

    def __len__(self) -> int:
        return len(self.definitions)

    def bakes(self, indices: list[int], uv_sets: list[int]) -> Bakes:
        """What to bake into each of a primitive's quantized UV sets, given all its materials."""
        used = [self._transforms[index] for index in indices]
        mapped = any(
            name.lower().endswith(("normaltexture", "anisotropytexture"))
            for index in indices
            if self._transforms[index]
            for name, _ in textures_of(self.definitions[index])
        )
        found = {n: [t for by_set in used for t in by_set.get(n, ())] for n in uv_sets}
        if any(index in self._unbaked for index in indices):
            return tuple((n, UvTransform()) for n, transforms in found.items() if transforms)
        return tuple(
            (n, choose_bake(transforms, mapped)) for n, transforms in found.items() if transforms
        )

    def get(self, index: int | None, colored: bool, bakes: Bakes) -> Material:
        """The material as one primitive needs it. None is the default material."""
        key = (index, colored, bakes)
        if key not in self._made:
            if index is None:
                self._made[key] = Material("Vertex Colors", VERTEX_COLORS, colored)
            else:
                definition = _without(self.definitions[index], dict(bakes))
                self._made[key] = Material(
                    self._names[index], definition, colored, original=self.originals[index]
                )
        return self._made[key]

    def _definition(self, record: Record) -> Json:
        definition = self._properties(record)
        definition["pbrMetallicRoughness"] = self._properties(record.child("pbrMetallicRoughness"))
        definition["alphaMode"] = record.choice("alphaMode", ("OPAQUE", "MASK", "BLEND"), "OPAQUE")
        definition["doubleSided"] = record.flag("doubleSided")
        definition["extras"] = record.data.get("extras")
        definition["extensions"] = {
            name: self._properties(extension, glossy=name.endswith("Glossiness"))
            for name in sorted(EXTENSIONS)
            if (extension := record.extension(name))
        }
        return definition

    def _properties(self, record: Record, glossy: bool = False) -> Json:
        found: Json = {}
        for key in (key for key in record.data if key in record):
            if key.endswith("Texture"):
                found[key] = self._texture(record.child(key))
            elif key in _VECTORS or (glossy and key == "specularFactor"):
                found[key] = list(record.numbers(key, _VECTORS.get(key, 3)))
            elif key in _NUMBERS or key.endswith("Factor"):
                found[key] = record.number(key)
        if found.get("attenuationDistance", 1) <= 0:  # what some exporters write for "none"
            del found["attenuationDistance"]
        return found

    def _texture(self, record: Record) -> Json:
        info: Json = {key: record.number(key) for key in ("scale", "strength") if key in record}
        info["index"] = record.index("index", self._texture_count)
        info["texCoord"] = record.integer("texCoord", 0)
        if given := record.extension(TRANSFORM):
            info["texCoord"] = given.integer("texCoord", info["texCoord"])
            offset, scale = given.numbers("offset", 2, (0, 0)), given.numbers("scale", 2, (1, 1))
            set_transform(info, UvTransform(offset, given.number("rotation", 0), scale))
        return info


def plain_definition(factors: Json, double_sided: bool) -> Json:
    """An opaque material with nothing but these metallic-roughness factors."""
    return {
        "pbrMetallicRoughness": factors,
        "alphaMode": "OPAQUE",
        "doubleSided": double_sided,
        "extras": None,
        "extensions": {},
    }


# What stands in for glTF's default material where a primitive has colours.
VERTEX_COLORS = plain_definition({"metallicFactor": 0.0}, double_sided=True)


def copied(definition: Json) -> Json:
    """The extras are shared: nothing changes them, and they may be nested to any depth."""
    return copy.deepcopy(definition | {"extras": None}) | {"extras": definition.get("extras")}


def textures_of(definition: Json) -> Iterator[tuple[str, Json]]:
    """A material's texture references, the base colour's first."""
    extensions = definition.get("extensions", {}).values()
    for group in (definition.get("pbrMetallicRoughness", {}), definition, *extensions):
        yield from ((key, group[key]) for key in sorted(group) if key.endswith("Texture"))


def transform_of(info: Json) -> UvTransform:
    return UvTransform(**info.get("extensions", {}).get(TRANSFORM, {}))


def set_transform(info: Json, transform: UvTransform) -> None:
    info.pop("extensions", None)
    if transform != UvTransform():
        info["extensions"] = {TRANSFORM: transform._asdict()}


def _transforms_by_set(definition: Json) -> dict[int, list[UvTransform]]:
    found: dict[int, list[UvTransform]] = {}
    for _, info in textures_of(definition):
        found.setdefault(info["texCoord"], []).append(transform_of(info))
    return found


def _without(definition: Json, bakes: dict[int, UvTransform]) -> Json:
    if not bakes:
        return definition
    definition = copied(definition)
    for _, info in textures_of(definition):
        if info["texCoord"] in bakes:
            set_transform(info, transform_of(info).after(bakes[info["texCoord"]]))
    return definition
