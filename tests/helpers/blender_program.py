"""The `blender` program's arguments that the manual uses, carried out by the `bpy` module."""

import argparse
import importlib
import os
import sys
from pathlib import Path

import bpy

EXTENSION = "bl_ext.user_default.meshopt_gltf"


def enabled_package():
    """The installed extension if there is one. The module forgets that it was enabled."""
    if Path(bpy.utils.user_resource("EXTENSIONS"), "user_default/meshopt_gltf").is_dir():
        bpy.ops.preferences.addon_enable(module=EXTENSION)
        return f"{EXTENSION}.addon"
    importlib.import_module("meshopt_gltf").register()
    return "meshopt_gltf"


def run(arguments):
    if arguments[:2] == ["--command", "extension"]:
        return importlib.import_module("bl_pkg.bl_extension_cli").cli_extension_handler(
            arguments[2:]
        )
    package = enabled_package()
    if arguments[:2] == ["--command", "meshopt_gltf"]:
        return importlib.import_module(f"{package}.cli").main(arguments[2:])
    parser = argparse.ArgumentParser()
    for flag, kind in (("-b", os.path.abspath), ("-o", str), ("-f", int)):
        parser.add_argument(flag, type=kind, required=True)
    given = parser.parse_args(arguments)
    bpy.ops.wm.open_mainfile(filepath=given.b)
    scene = bpy.context.scene
    scene.render.filepath, scene.frame_start, scene.frame_end = given.o, given.f, given.f
    return bpy.ops.render.render(animation=True) != {"FINISHED"}


if __name__ == "__main__":
    status = run(sys.argv[1:])
    sys.stdout.flush()
    os._exit(status)
