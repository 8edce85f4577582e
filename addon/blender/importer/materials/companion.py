"""Find a cache's materials: in the open file, in its companion, or in the cache itself."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import bpy

from ....common.errors import Report, UserError, errors_name_file
from ....common.files import same_file
from ....common.options import ReadOptions
from ....formats.registry import format_of
from ....model.scene import Material, Scene, Texture
from ....pgeo import Cache, hierarchy
from ....pipeline.cache_materials import embedded_materials
from ...data.gltf.material_digests import Digests, digest_of
from ...data.gltf.material_origins import OpenMaterials, mark_made, source_key, sources_of
from .builder import build_materials
from .plain import plain_material

Found = dict[Material, bpy.types.Material]


def find_materials(
    cache: Cache, wanted: list[Material], report: Report, texture_budget: float = 0
) -> Found:
    """Each from the first place that has it. One that is open is taken only if it is the same."""
    search, found = _Search(cache, report, texture_budget), Found()
    for place in (search.open_file, search.blend, search.cache, search.model, search.stand_ins):
        if missing := [material for material in wanted if material not in found]:
            found |= place(missing)
    return found


class _Search:
    def __init__(self, cache: Cache, report: Report, texture_budget: float) -> None:
        self._cache, self._report, self._open = cache, report, OpenMaterials()
        self._texture_budget, path = texture_budget, cache.companion.path
        self._companion = path if path and os.path.isfile(path) else None

    def open_file(self, wanted: list[Material]) -> Found:
        """Those that were exported from Blender, and are here as they were then."""
        found, here = Found(), self._open
        ways: list[Callable[[Material], bpy.types.Material | None]] = [
            lambda material: here.named(material.name, material.identity),
            lambda material: here.made_from(self._key(material)),
            lambda material: here.with_digest(material.identity),
        ]
        for way in ways:
            found |= _each([m for m in wanted if m.identity and m not in found], way)
        return found

    def blend(self, wanted: list[Material]) -> Found:
        if not (path := self._companion) or self._cache.companion.reading:
            return {}
        unknown = [material for material in wanted if not material.identity]  # from version 1
        if bpy.data.filepath and same_file(path, Path(bpy.data.filepath)):
            return _each(unknown, lambda material: self._open.named(material.name))
        found = _each(unknown, lambda material: self._open.made_from(self._key(material)))
        try:
            with errors_name_file(path):
                self._check_allowed(path)
                return found | self._marked(_append(path, [m for m in wanted if m not in found]))
        except UserError as error:
            self._report.warn(f"The source file's materials could not be read: {error}")
            return found

    def cache(self, wanted: list[Material]) -> Found:
        try:
            defined, textures = embedded_materials(self._cache, self._report, self._texture_budget)
        except UserError as error:
            self._report.warn(f"The cache's materials are damaged: {error}")
            return {}
        return self._built({m: defined[m] for m in wanted if m in defined}, textures, self._report)

    def model(self, wanted: list[Material]) -> Found:
        """For version 1, which holds only their names."""
        if not (path := self._companion) or not (reading := self._cache.companion.reading):
            return {}
        try:
            with errors_name_file(path):
                self._check_allowed(path)
                reading = replace(reading, allowed_folders=self._cache.companion.allowed)
                return self._from_model(path, reading, wanted)
        except UserError as error:
            self._report.warn(f"The source file's materials could not be read: {error}")
            return {}

    def stand_ins(self, wanted: list[Material]) -> Found:
        found, digests = Found(), Digests()
        for material in wanted:
            key = digest_of(f"{self._cache.path.resolve()}\0{material.name}")
            found[material] = self._open.made_from(key) or plain_material(material)
            mark_made(found[material], key, digests)
            self._report.note(
                "Made plain stand-ins for materials that were not found", material.name
            )
        return found

    def _check_allowed(self, path: Path) -> None:
        """Refuse a source elsewhere, unless its fingerprint shows that the cache's maker had it."""
        named = self._cache.named_files()
        if not named.allows(path) and self._cache.companion.first_file().freshness() != "fresh":
            named.check(path)

    def _from_model(self, path: Path, reading: ReadOptions, wanted: list[Material]) -> Found:
        notes = Report()
        scene = format_of(path).read(path, reading, notes)
        theirs = hierarchy.materials_of(scene)
        # Names need not be unique, so go by position where the two lists still agree.
        by_name = {material.name: material for material in reversed(theirs)}
        pairs = zip(self._cache.materials, theirs, strict=False)
        twins = {own: twin for own, twin in pairs if own.name == twin.name}
        matches = {m: twins.get(m, by_name[m.name]) for m in wanted if m.name in by_name}
        earlier = notes.lines()  # about the rest of the file, which is not being imported
        found = self._built(matches, scene.textures, notes)
        for line in notes.lines():
            if line not in earlier:
                self._report.warn(line)
        return found

    def _built(
        self, defined: dict[Material, Material], textures: list[Texture], report: Report
    ) -> Found:
        """From the twins that define them, unless an earlier import has built those already."""
        sources = sources_of(list(dict.fromkeys(defined.values())), textures)
        keys = {twin: source_key(source) for twin, source in sources.items()}
        made = _each(list(keys), lambda twin: self._open.made_from(keys[twin]))
        new = [twin for twin in keys if twin not in made]
        made |= build_materials(new, Scene([], textures=textures), report)
        return {material: made[twin] for material, twin in defined.items()}

    def _key(self, material: Material) -> str:
        """Of a material that was appended from a .blend."""
        return digest_of(f"{material.identity or self._companion}\0{material.name}")

    def _marked(self, appended: Found) -> Found:
        digests = Digests()
        for material, made in appended.items():
            mark_made(made, self._key(material), digests)
        return appended


def _each(wanted: list[Material], find: Callable[[Material], bpy.types.Material | None]) -> Found:
    return {material: found for material in wanted if (found := find(material))}


def _append(path: Path, wanted: list[Material]) -> Found:
    if not wanted:
        return {}
    with bpy.data.libraries.load(str(path)) as (theirs, ours):  # type: ignore[attr-defined, func-returns-value]
        names = set(theirs.materials)
        present = [material for material in wanted if material.name in names]
        ours.materials = [material.name for material in present]
    return {material: made for material, made in zip(present, ours.materials, strict=True) if made}
