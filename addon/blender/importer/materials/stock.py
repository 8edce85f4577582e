"""The adapter round Blender's own glTF importer. Only its public operator is used."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import bpy

from ....common.errors import Report, UserError
from ....formats.gltf.material_file import material_file
from ....model.scene import Material, Texture
from ...data.cached_meshes import mesh_of
from ...data.scratch_scenes import scratch_scene
from ...data.transaction import undone_on_failure
from .existing_images import EarlierImages

_HOOK = "glTF2ImportUserExtension"


class Failure(UserError):
    """The stock importer raised an exception."""


def is_enabled() -> bool:
    return "gltf" in dir(bpy.ops.import_scene)


def import_file(path: Path, pack: bool = True) -> None:
    if not is_enabled():
        raise UserError("it needs Blender's own glTF add-on, which is disabled in the preferences.")
    try:
        bpy.ops.import_scene.gltf(filepath=str(path), import_pack_images=pack)
    except RuntimeError as error:
        raise Failure(f"Blender's own glTF importer failed: {reason_for(error)}") from None


def reason_for(error: RuntimeError) -> str:
    """The last thing that a failed operator said, without its traceback."""
    lines = str(error).splitlines()
    return [line for line in lines if line and not line.startswith("Location")][-1]


def build_materials(
    materials: list[Material], textures: list[Texture], report: Report, pack: bool = True
) -> list[bpy.types.Material]:
    """Import a file of one triangle for each material, and keep nothing but the materials."""
    with tempfile.TemporaryDirectory() as folder, undone_on_failure(), scratch_scene() as scene:
        stub = Path(folder, "materials.glb")
        earlier = EarlierImages()
        stub.write_bytes(material_file(materials, textures, earlier.bypass, report))
        collection = bpy.context.collection
        with _hooks_hidden():
            import_file(stub, pack)
        obj = scene.objects[0]
        built = list(mesh_of(obj).materials)
        made = [c for c in scene.collection.children_recursive if c != collection]
        bpy.data.batch_remove([obj, obj.data, *made])
        earlier.share()
    return built


@contextmanager
def _hooks_hidden() -> Iterator[None]:
    """Other add-ons would take the stand-in for a model, and the operator cannot be told so."""
    modules = filter(None, map(sys.modules.get, bpy.context.preferences.addons.keys()))
    hooks = {module: vars(module).pop(_HOOK) for module in modules if _HOOK in vars(module)}
    try:
        yield
    finally:
        for module, hook in hooks.items():
            setattr(module, _HOOK, hook)
