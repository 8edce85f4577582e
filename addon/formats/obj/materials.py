"""Turn MTL entries into glTF's materials, giving each value the meaning that Blender does."""

import functools
from pathlib import Path

from ...common.errors import Report
from ...common.named_files import NamedFiles
from ...common.records import Json, clean_text
from ...model.scene import Image, Material, Slot, Texture
from ..gltf.materials import plain_definition, set_transform
from ..gltf.uv_transforms import UvTransform
from ..scans.attributes import vertex_color_slot
from ..scans.images import as_png, decode, texture_file, texture_image
from .libraries import Entry, Map, numbers_in

NORMAL_MAPS = ("norm", "map_bump", "bump")
MAPS = ("map_kd", "map_ke", "map_d", "map_pr", "map_ns", "map_pm", "map_refl", *NORMAL_MAPS)
_CLAMPED = {"wrapS": 33071, "wrapT": 33071}
_WITHOUT_HIGHLIGHT: list[list[float]] = [[], [0], [1]]  # illumination models; 1 is the default
_USUAL_IOR = 1.5


class Materials:
    """Makes each material when a slot first needs it, and gathers their textures."""

    def __init__(self, entries: dict[str, Entry], named: NamedFiles, report: Report) -> None:
        self.textures: list[Texture] = []
        self._entries, self._named, self._report = entries, named, report
        self._numbers: dict[tuple[Image, bool], int] = {}
        self._slots: dict[tuple[str, bool], Slot] = {}
        self._image_at = functools.cache(
            functools.partial(texture_image, named=named, report=report)
        )
        self._combined = functools.cache(functools.partial(_combined, report=report))

    def slot(self, name: str, has_colors: bool) -> Slot:
        """Return the slot for a `usemtl`. Vertex colours show unless the material has a texture."""
        entry = self._entries.get(name)
        colored = has_colors and not (entry and entry.map("map_kd"))
        if (name, colored) not in self._slots:
            slot = vertex_color_slot() if colored else Slot(None)
            if name:
                definition = self._definition(entry or Entry(Path(), {}), colored)
                slot = Slot(Material(clean_text(name), definition, colored))
            self._slots[name, colored] = slot
        return self._slots[name, colored]

    def _definition(self, entry: Entry, colored: bool) -> Json:
        alpha = _fraction(entry, "d", 1)
        color = [1.0] * 3 if colored or entry.map("map_kd") else _color(entry, "kd", 0.8)
        has_highlight = entry.numbers("illum") not in _WITHOUT_HIGHLIGHT or not entry.statements
        shininess = entry.numbers("ns")[:1]
        roughness = 1 - min(1, max(0, shininess[0] / 1000)) ** 0.5 if shininess else None
        usual_roughness = 0.5 if has_highlight else 1
        factors = {
            "baseColorFactor": [*color, alpha],
            "metallicFactor": _fraction(entry, "pm", 0),
            "roughnessFactor": _fraction(
                entry, "pr", usual_roughness if roughness is None else roughness
            ),
        }
        definition = plain_definition(factors, double_sided=True)
        if alpha < 1 or entry.map("map_d"):
            definition["alphaMode"] = "BLEND"
        if any(emission := _color(entry, "ke", float(bool(entry.map("map_ke"))))):
            definition["emissiveFactor"] = emission
        # Blender's usual specular level, a half, is glTF's factor of 1.
        level = sum(_color(entry, "ks", 0.5 * has_highlight)) / 3
        if level < 0.5:
            definition["extensions"]["KHR_materials_specular"] = {"specularFactor": 2 * level}
        if (ior := [*entry.numbers("ni"), _USUAL_IOR][0]) != _USUAL_IOR and ior >= 1:
            definition["extensions"]["KHR_materials_ior"] = {"ior": ior}
        self._add_textures(entry, definition)
        return definition

    def _add_textures(self, entry: Entry, definition: Json) -> None:
        factors = definition["pbrMetallicRoughness"]
        color, alpha = entry.map("map_kd"), entry.map("map_d")
        if first := color or alpha:
            image, mask = self._image(entry, color), self._image(entry, alpha)
            image = image if mask in (None, image) else self._combined(image, None, None, mask)
            factors["baseColorTexture"] = self._reference(image, first)
        rough, metal = entry.map("map_pr", "map_ns"), entry.map("map_pm", "map_refl")
        if first := rough or metal:
            image = self._combined(None, self._image(entry, rough), self._image(entry, metal), None)
            factors["metallicRoughnessTexture"] = self._reference(image, first)
            factors |= {"roughnessFactor": 1.0} if rough else {}
            factors |= {"metallicFactor": 1.0} if metal else {}
        if glow := entry.map("map_ke"):
            definition["emissiveTexture"] = self._reference(self._image(entry, glow), glow)
            definition["emissiveFactor"] = [1.0] * 3
        if bumps := entry.map(*NORMAL_MAPS):
            strength = [*numbers_in(bumps.options.get("bm", "")), 1.0][0]
            reference = self._reference(self._image(entry, bumps), bumps)
            definition["normalTexture"] = reference | {"scale": strength}
        for keyword in entry.statements:
            if keyword.startswith(("map_", "disp")) and keyword not in (*MAPS, "map_ka"):
                self._report.skip(clean_text(keyword))

    def _image(self, entry: Entry, given: Map | None) -> Image | None:
        if not given:
            return None
        return self._image_at(texture_file(given.name, entry.folder, self._named, self._report))

    def _reference(self, image: Image | None, given: Map) -> Json:
        """Return glTF's reference to a texture, whose V runs the other way than OBJ's."""
        assert image
        is_clamped = given.options.get("clamp", "").lower() == "on"
        if (image, is_clamped) not in self._numbers:
            self._numbers[image, is_clamped] = len(self.textures)
            self.textures.append(Texture(image, dict(_CLAMPED) if is_clamped else {}))
        reference = {"index": self._numbers[image, is_clamped], "texCoord": 0}
        u, v, *_ = [*numbers_in(given.options.get("o", "")), 0.0, 0.0]
        width, height, *_ = [*numbers_in(given.options.get("s", "")), 1.0, 1.0]
        set_transform(reference, UvTransform((u, 1 - height - v), 0, (width, height)))
        return reference


def _fraction(entry: Entry, keyword: str, default: float) -> float:
    return min(1.0, max(0.0, [*entry.numbers(keyword), default][0]))


def _color(entry: Entry, keyword: str, default: float) -> list[float]:
    """Return a colour, which one number may stand for."""
    numbers = entry.numbers(keyword) or [default]
    return [max(0.0, part) for part in (numbers[:3] if len(numbers) >= 3 else numbers[:1] * 3)]


def _combined(
    color: Image | None,
    green: Image | None,
    blue: Image | None,
    alpha: Image | None,
    report: Report,
) -> Image:
    """Return one image with maps in its channels, since glTF has no textures of their own for them.

    It is white where there is no map.
    """
    given = (color, green, blue, alpha)

    def load() -> bytes | None:
        from PIL import Image as Pillow

        base, *maps = (image and decode(image, report) for image in given)
        if not (sizes := [picture.size for picture in (base, *maps) if picture]):
            return None
        size = max(sizes)
        whole = base.convert("RGB").resize(size) if base else Pillow.new("RGB", size, "white")
        bands = [*whole.split(), *([Pillow.new("L", size, 255)] if alpha else [])]
        for channel, picture in enumerate(maps, 1):
            if picture and picture.mode.startswith("I;16"):
                picture = picture.convert("I").point(lambda value: value / 257)
            if picture:
                is_alpha = channel == 3 and "A" in picture.mode
                band = picture.getchannel("A") if is_alpha else picture.convert("L")
                bands[channel] = band.resize(size)
        return as_png(Pillow.merge("RGBA" if alpha else "RGB", bands))

    return Image("+".join(Path(image.name).stem for image in given if image), load)
