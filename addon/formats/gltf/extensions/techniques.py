"""KHR_techniques_webgl and KHR_materials_common, of which older tilesets are full.

Their shaders are not run. A material gets the texture and the colour that its values name.
"""

import re

from ....common.records import Json, Record

NAME, COMMON = "KHR_techniques_webgl", "KHR_materials_common"
EXTENSIONS = (NAME, COMMON, "KHR_blend")
_BASE = re.compile("diffuse|albedo|color", re.IGNORECASE)
_NOT_COLOR = re.compile("normal|bump|spec|rough|metal|occlu|shini|reflect", re.IGNORECASE)


def replace_techniques(root: Record) -> None:
    """Give a base colour to each material of the document that has it only in a technique."""
    if not {NAME, COMMON}.intersection(
        root.texts("extensionsUsed") + root.texts("extensionsRequired")
    ):
        return
    listed = root.extension(NAME)
    techniques = listed.children("techniques", "technique") if listed else []
    for material in root.children("materials", "material"):
        extension = material.extension(NAME) or material.extension(COMMON)
        given = material.child("pbrMetallicRoughness")
        if not extension or "baseColorTexture" in given:
            continue
        values = _defaults(extension, techniques) | extension.child("values").data
        base = _base_color(values)
        material.data["pbrMetallicRoughness"] = {"metallicFactor": 0} | base | given.data
        if extension.flag("doubleSided"):
            material.data["doubleSided"] = True
        if extension.flag("transparent"):
            material.data["alphaMode"] = "BLEND"


def _defaults(extension: Record, techniques: list[Record]) -> Json:
    is_listed = techniques and type(extension.data.get("technique")) is int
    uniforms = techniques[extension.index("technique", len(techniques))] if is_listed else extension
    uniforms = uniforms.child("uniforms")
    return {name: uniforms.child(name).data.get("value") for name in uniforms.data}


def _base_color(values: Json) -> Json:
    """Choose among a technique's values by their names, which are all that tells their use."""
    names = sorted(
        (name for name in values if not _NOT_COLOR.search(name)),
        key=lambda name: not _BASE.search(name),
    )
    for name in names:
        if isinstance(value := values[name], dict) and "index" in value:
            return {"baseColorTexture": value}
    for name in filter(_BASE.search, names):
        if isinstance(value := values[name], list) and len(value) in (3, 4):
            return {"baseColorFactor": [*value, 1][:4]}
    return {}
