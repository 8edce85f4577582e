"""glTF extras as custom properties, and back."""

import json

import bpy

from ...common.records import Json, clean_text
from ...model.geometry import is_metadata
from ...model.names import shortened
from . import site_origin
from .gltf.origins import IMPORTED_EXTRAS, PROPERTY

# Names under which Blender and its bundled add-ons keep their own settings.
_RESERVED = {"cycles", "cycles_visibility", "cycles_curves", "glTF2ExportSettings", "_RNA_UI"}
_RESERVED |= set(site_origin.PROPERTIES)
_PRIVATE = ("paged_geometry", PROPERTY, IMPORTED_EXTRAS)
_DEEPEST = 32
Owner = bpy.types.ID | bpy.types.PoseBone | bpy.types.Bone


def set_extras(owner: bpy.types.ID | bpy.types.PoseBone, extras: object) -> list[str]:
    """Store extras as custom properties. Return the names that were taken, which stay as they are.

    What a property cannot hold, such as a list of mixed types, is kept as JSON text.
    """
    taken: list[str] = []
    if extras is None:
        return taken
    imported = _imported_names(owner)
    for key, value in extras.items() if isinstance(extras, dict) else [("extras", extras)]:
        name = shortened(clean_text(key))
        if name in _RESERVED or name in _PRIVATE:
            name = f"extras.{name}"
        if name in owner.keys():  # noqa: SIM118 - the stubs lack `in`
            taken.append(name)
        else:
            owner[name] = value if _fits(value, _DEEPEST) else json.dumps(value)
            imported.append(name)
    if imported:
        setattr(owner, IMPORTED_EXTRAS, json.dumps(list(dict.fromkeys(imported))))
    return taken


def _imported_names(owner: Owner) -> list[str]:
    names: list[str] = json.loads(getattr(owner, IMPORTED_EXTRAS, "") or "[]")
    return names


def _fits(value: object, depth: int) -> bool:
    if isinstance(value, str):
        return value == clean_text(value)
    if isinstance(value, int):
        return -(2**31) <= value < 2**31
    if isinstance(value, dict):
        return depth > 0 and all(
            key == shortened(clean_text(key)) and _fits(item, depth - 1)
            for key, item in value.items()
        )
    if isinstance(value, list):
        kinds = set(map(type, value))
        alike = kinds <= {int, float} or kinds in ({bool}, {str}, {dict})
        return depth > 0 and alike and all(_fits(item, depth - 1) for item in value)
    return isinstance(value, float)


def extras_of(owner: Owner, custom_properties: bool) -> Json | None:
    """Return the extras that the owner was imported with, and the user's own only on request.

    Add-ons' settings, which before Blender 5.0 lie among custom properties, are never returned.
    """
    if not (names := list(owner.keys())):
        return None
    if not custom_properties:
        imported = set(_imported_names(owner))
        names = [name for name in names if name in imported]
    defined = owner.bl_rna.properties
    found = {
        name.removeprefix("extras."): _plain(owner[name])
        for name in names
        if name not in _RESERVED and not (name in defined and defined[name].is_runtime)
    }
    return found or None


def metadata_of(mesh: bpy.types.Mesh) -> Json:
    """Return those of a mesh's imported properties that say how to interpret its arrays."""
    extras = extras_of(mesh, custom_properties=False) or {}
    return {name: value for name, value in extras.items() if is_metadata(name)}


def remove_private_extras(document: object) -> None:
    """Take our properties out of what Blender's exporter writes. It sees them before 5.0."""
    kinds = ("scenes", "nodes", "meshes", "materials", "animations", "cameras")
    records = [vars(record) for kind in kinds for record in getattr(document, kind)]
    lights = (vars(document)["extensions"] or {}).get("KHR_lights_punctual", {}).get("lights", ())
    for record in (*records, *lights):
        if isinstance(extras := record.get("extras"), dict):
            record["extras"] = {key: extras[key] for key in extras if key not in _PRIVATE} or None


def _plain(value: object) -> object:
    if isinstance(value, bpy.types.ID):
        return value.name
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, list):
        return list(map(_plain, value))
    if hasattr(value, "items"):
        return {key: _plain(item) for key, item in value.items()}
    return value.to_list() if hasattr(value, "to_list") else value
