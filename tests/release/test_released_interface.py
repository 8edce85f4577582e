"""All that release 1.0 offered to scripts, presets and saved files.

An entry is removed only with an upgrade step in the changelog.
"""

import importlib

import bpy
import pytest

from meshopt_gltf.cli import main

NORMALS = {"AUTOMATIC": 0, "EDITABLE": 1, "FAST": 2, "IGNORE": 3}
INSTANCING = {"AUTOMATIC": 0, "OBJECTS": 1, "GEOMETRY_NODES": 2}

# A property is its default, whose type is the property's; an enum is its items' stored numbers.
READING = {"unpack": True, "weld": False, "lenient": False}
BUILDING = {"normals": NORMALS, "instancing": INSTANCING}
COMPRESSION = {
    "lz4_level": 9,
    "threads": 0,
}
IMPORTING = {"filepath": "", "directory": "", "files": [], "triangle_budget": 0} | BUILDING
DETAIL = {"overwrite_edits": False}
OPERATORS = {
    "import_scene.meshopt_gltf": IMPORTING | READING | COMPRESSION | {"write_cache": False},
    "import_scene.paged_geometry": IMPORTING,
    "export_scene.paged_geometry": COMPRESSION
    | {"filepath": "", "use_selection": False, "use_visible": False, "collection": ""}
    | {"apply_modifiers": True, "quantize": False, "quantize_bits": 16},
    "object.meshopt_gltf_clip": {"clip": ""},
    "object.paged_geometry_budget": DETAIL | {"triangle_budget": 0},
    "object.paged_geometry_refine": DETAIL
    | {"target": {"CAMERA": 0, "VIEW": 1}, "pixel_error": 0.0, "triangle_limit": 0},
    "object.paged_geometry_refine_cursor": DETAIL | {"radius": 0.0, "triangle_limit": 0},
    "object.paged_geometry_full_detail": DETAIL,
    "object.paged_geometry_proxy": DETAIL,
    "object.paged_geometry_levels": DETAIL | {"show": True},
    "object.paged_geometry_relink": DETAIL | {"filepath": ""},
    "object.paged_geometry_make_local": DETAIL | {"full_detail": False},
}
SAVED = {
    "Scene": {
        "triangle_budget": 1_000_000,
        "pixel_error": 2.0,
        "cursor_radius": 1.0,
        "triangle_limit": 10_000_000,
        "render_detail": {"PIXELS": 0, "FULL": 1, "VIEWPORT": 2},
        "render_pixels": 0.5,
    },
    "Mesh": dict.fromkeys(("path", "relative_path", "source_name", "source_slots", "digest"), "")
    | {"proxy": "", "shown": "", "stamp": "", "normals": "EDITABLE", "units": 1.0}
    | {"number": 0, "source_triangles": 0, "whole": False, "show_levels": False},
}
FLAGS = {
    "import": "-o --output --triangle-budget --normals {automatic,editable,fast,ignore} "
    "--instancing {automatic,objects,geometry-nodes} --no-unpack --weld --lenient",
    "cache": "-o --output --lz4-level --jobs --max-triangles --quantize-bits "
    "--no-unpack --weld --lenient",
    "info": "--json --lenient",
    "audit": "--json",
}


def assert_offers(rna, released):
    for name, expected in released.items():
        found = rna.properties[name]
        if isinstance(expected, dict):
            items = {item.identifier: item.value for item in found.enum_items}
            assert expected.items() <= items.items(), name
        elif isinstance(expected, list):
            assert found.type == "COLLECTION", name
        else:
            assert (type(found.default), found.default) == (type(expected), expected), name


@pytest.mark.parametrize("name", OPERATORS)
def test_operators(blender, name):
    group, operator = name.split(".")
    assert_offers(getattr(getattr(bpy.ops, group), operator).get_rna_type(), OPERATORS[name])


@pytest.mark.parametrize("owner", SAVED)
def test_saved_properties(blender, owner):
    pointer = getattr(bpy.types, owner).bl_rna.properties["paged_geometry"]
    assert_offers(pointer.fixed_type, SAVED[owner])


def test_file_handlers(blender):
    """A collection's exporter is saved under its handler's name."""
    handlers = {cls.bl_idname: cls for cls in bpy.types.FileHandler.__subclasses__()}
    assert handlers["IO_FH_meshopt_gltf"].bl_import_operator == "import_scene.meshopt_gltf"
    assert handlers["IO_FH_paged_geometry"].bl_export_operator == "export_scene.paged_geometry"


@pytest.mark.parametrize("command", FLAGS)
def test_command_line_flags(command, capsys):
    assert main([command, "--help"]) == 0
    words = {word.strip("[],") for word in capsys.readouterr().out.split()}
    assert set(FLAGS[command].split()) <= words


def test_functions():
    package = importlib.import_module("meshopt_gltf")
    assert callable(package.register)
    assert callable(package.unregister)
    from meshopt_gltf import codec

    stream = bytes.fromhex("d100040400000000")
    decoded = codec.decode(data=stream, count=3, stride=2, mode="INDICES", filter="NONE")
    assert decoded.view("<u2").tolist() == [0, 1, 2]
    assert issubclass(codec.DecodeError, ValueError)
