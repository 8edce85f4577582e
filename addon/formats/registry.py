"""The registry of formats. A new one is a record in `FORMATS`; no other code looks at a suffix.

A format's package is imported when it is first used, so the file browser's filter costs nothing.
"""

import importlib
from dataclasses import dataclass
from pathlib import Path, PurePath
from types import ModuleType
from typing import TYPE_CHECKING, cast

from ..common.errors import Report, UserError
from ..common.options import ReadOptions
from ..common.records import Json
from ..common.totals import Totals

if TYPE_CHECKING:
    from ..common.scratch import Scratch
    from ..model.scene import Scene


@dataclass(frozen=True)
class Format:
    name: str  # as in "this is a PLY file"
    suffixes: tuple[str, ...]
    package: str = ""  # in formats/, with `read`, `describe`, and `count` in its totals.py
    advice: str = ""  # what to do with a file that no package reads
    # Blender's operators that turn such a file into a cache, in order of preference.
    blender_importers: tuple[str, ...] = ()
    lister: str = ""  # the function in imported_files.py that lists what those would read
    has_units: bool = True  # if not, its numbers are Blender's, whatever the scene's Unit Scale
    usual_up_axis: str = ""  # if its files do not say which way is up
    # A cache holds all that such a file does, so a proxy need not read the file at all.
    opens_from_cache: bool = False
    is_model: bool = True  # if not, it is passed over in a folder of models
    file_name: str = ""  # that a file of this format has, where its suffix is another format's

    def read(
        self, path: Path, options: ReadOptions, report: Report, scratch: "Scratch | None" = None
    ) -> "Scene":
        """Read and check a file. Its meshes and images are decoded when they are loaded.

        With `scratch`, large arrays may be kept in its files. A reader passes every file that the
        model names through one `NamedFiles`, and puts that one's paths in `Scene.references`.
        """
        scene = cast("Scene", self._module().read(path, options, report, scratch))
        self.stand_upright(scene, options)
        return scene

    def up_axis(self, options: ReadOptions) -> str:
        """Return the axis that is turned to Z once a file has been read."""
        if self.usual_up_axis and options.up_axis != "AUTOMATIC":
            return options.up_axis
        return self.usual_up_axis or "Z"

    def stand_upright(self, scene: "Scene", options: ReadOptions) -> None:
        """Turn a scene that is in its file's own axes."""
        if (axis := self.up_axis(options)) != "Z":
            from ..model.passes.up_axis import stand_upright

            stand_upright(scene, axis)

    def describe(self, path: Path, options: ReadOptions) -> Json:
        """Return what `info` says of a file beyond what its scene holds."""
        return cast(Json, self._module().describe(path, options))

    def totals(self, path: Path) -> Totals:
        """Count what a file holds from its headers, quickly enough for a dialog."""
        if self.blender_importers:
            raise UserError("this format opens only as a proxy, and is counted then.")
        return cast(Totals, self._module(".totals").count(path))

    def listed_files(self, path: Path, quickly: bool = False) -> list[Path]:
        """List the files besides images that Blender's importer would read along with this one.

        `quickly` settles for those that the start of a large file names.
        """
        from . import imported_files

        if not self.lister:
            return []
        return cast(list[Path], getattr(imported_files, self.lister)(path, quickly))

    def _module(self, part: str = "") -> ModuleType:
        if not self.package:
            raise UserError(
                f"this is {self.name} file, which cannot be read directly. {self.advice}"
            )
        return importlib.import_module(f".{self.package}{part}", __package__)


_THROUGH_BLENDER = (
    "Import it with a triangle budget, which makes a cache in Blender, or convert it to glTF."
)
_IN_BLENDER = "Open it in Blender, which can export a cache or glTF."
_TO_PLY = "Convert it to LAS or PLY, with CloudCompare for example."
_TO_MESH = "Convert it to glTF or PLY, with MeshLab for example."
_TO_GLTF = "Export it as glTF from a program that opens it."
_TO_TILES = "Convert it to 3D Tiles."

GLTF = Format("a glTF", (".glb", ".gltf"), "gltf")
TILE = Format("a 3D Tiles", (".b3dm", ".i3dm", ".pnts", ".cmpt"), "tiles3d")
# Read by pgeo/, which is above this folder.
CACHE = Format("a cache", (".pgeo",), advice="Use File > Import > Paged Geometry.", is_model=False)

FORMATS = (
    GLTF,
    Format("a PLY", (".ply",), "ply", usual_up_axis="Z"),
    Format("an SPZ", (".spz",), "splats"),
    Format("a SOG", (".sog",), "splats", usual_up_axis="NEGATIVE_Y"),
    # Other programs give files this name too, so it is read only when it is chosen.
    Format(
        "a SOG", (), "splats", usual_up_axis="NEGATIVE_Y", is_model=False, file_name="meta.json"
    ),
    Format("a LAS point cloud", (".las", ".laz"), "las"),
    Format("an E57 point cloud", (".e57",), "e57"),
    Format("a tileset", (".json",), "tiles3d", is_model=False),  # it would repeat its tiles
    Format("a 3D Tiles archive", (".3tz",), "tiles3d"),
    TILE,
    CACHE,
    Format(
        "a Wavefront OBJ",
        (".obj",),
        "obj",
        lister="material_libraries",
        has_units=False,
        usual_up_axis="Y",
        opens_from_cache=True,
    ),
    Format(
        "an FBX",
        (".fbx",),
        advice=_THROUGH_BLENDER,
        blender_importers=("wm.fbx_import", "import_scene.fbx"),
    ),
    Format(
        "an STL",
        (".stl",),
        advice=_THROUGH_BLENDER,
        blender_importers=("wm.stl_import",),
        usual_up_axis="Z",
        has_units=False,
    ),
    Format(
        "a USD",
        (".usd", ".usda", ".usdc", ".usdz"),
        advice=_THROUGH_BLENDER,
        blender_importers=("wm.usd_import",),
        lister="usd_layers",
    ),
    Format("an Alembic", (".abc",), advice=_IN_BLENDER),
    Format("a Blender", (".blend",), advice=_IN_BLENDER, is_model=False),
    Format("a PCD point cloud", (".pcd",), advice=_TO_PLY),
    Format("a text point cloud", (".xyz", ".pts", ".ptx", ".asc"), advice=_TO_PLY),
    Format("a ReCap", (".rcp", ".rcs"), advice="Export it as E57 from ReCap."),
    Format("a splat", (".splat", ".ksplat", ".lcc"), advice="Convert it to PLY, SPZ or SOG."),
    Format("a COLLADA", (".dae",), advice=_TO_MESH),
    Format("a 3DS", (".3ds",), advice=_TO_MESH),
    Format("an OFF", (".off",), advice=_TO_MESH),
    Format("a VRML", (".wrl",), advice=_TO_MESH),
    Format("an X3D", (".x3d",), advice=_TO_MESH),
    Format("a STEP", (".step", ".stp"), advice=_TO_GLTF),
    Format("an IGES", (".iges", ".igs"), advice=_TO_GLTF),
    Format("a Rhino", (".3dm",), advice=_TO_GLTF),
    Format("a 3MF", (".3mf",), advice=_TO_GLTF),
    Format("a bare Draco", (".drc",), advice=_TO_GLTF),
    Format("a DWG", (".dwg",), advice=_TO_GLTF),
    Format("a DXF", (".dxf",), advice=_TO_GLTF),
    Format("an IFC", (".ifc",), advice=_TO_GLTF),
    Format("a 3ds Max", (".max",), advice=_TO_GLTF),
    Format("a Revit", (".rvt",), advice=_TO_GLTF),
    Format("a SketchUp", (".skp",), advice=_TO_GLTF),
    Format("a 3MX", (".3mx",), advice=_TO_TILES),
    Format("a CityGML", (".gml",), advice=_TO_TILES),
    Format("an OpenSceneGraph", (".osgb",), advice=_TO_TILES),
    Format("an I3S", (".slpk",), advice=_TO_TILES),
    Format("a 3D Tiles database", (".3dtiles",), advice="Convert it to .3tz, or unpack it."),
)
_BY_SUFFIX = {suffix: format for format in FORMATS for suffix in format.suffixes}
_BY_NAME = {format.file_name: format for format in FORMATS if format.file_name}
READ_SUFFIXES = [suffix for suffix, format in _BY_SUFFIX.items() if format.package]
IMPORTED_SUFFIXES = [s for s, f in _BY_SUFFIX.items() if f.package or f.blender_importers]


def format_named(path: PurePath) -> Format | None:
    """Return the format that a file's suffix stands for, if any."""
    return _BY_NAME.get(path.name.lower()) or _BY_SUFFIX.get(path.suffix.lower())


def format_of(path: PurePath) -> Format:
    """Return the format to read a file as. glTF's reader goes by content, and names other kinds."""
    return format_named(path) or GLTF
