"""From a file to a scene that is ready for Blender or for a cache.

Code that only some files need is imported when one does: loading it is much of a small import.
"""

import functools
from pathlib import Path

from ... import native
from ...common.errors import NeedsStockImporter, Report, UserError
from ...common.limits import Allowance
from ...common.named_files import NamedFiles
from ...common.options import ReadOptions
from ...common.records import Json, Record, clean_text
from ...common.scratch import Scratch
from ...model.passes.objects import fit_nodes_to_objects
from ...model.passes.recentre import move
from ...model.passes.unpack import unpack
from ...model.scene import Node, Scene
from ...model.transform import IDENTITY, Transform, Vector
from . import feature_values, features, images, materials, nodes
from .binary import meshopt, uris
from .binary.accessors import Accessors
from .binary.buffers import Buffers
from .binary.container import Container, open_container
from .binary.views import Views
from .extensions import draco, pointers, splats, techniques, visibility
from .meshes import RESTART, VARIANTS, MeshReader

RTC = "CESIUM_RTC"
SUPPORTED = {
    *(meshopt.KHR, meshopt.EXT, "KHR_mesh_quantization", draco.NAME, RESTART, splats.NAME),
    *(nodes.LIGHTS, nodes.INSTANCING, RTC, *features.EXTENSIONS, pointers.NAME, visibility.NAME),
    *(VARIANTS, materials.TRANSFORM, *materials.EXTENSIONS, *images.EXTENSIONS),
    *(*techniques.EXTENSIONS, feature_values.NAME),
}
_METADATA = {"KHR_xmp_json_ld"}  # nothing that is drawn depends on it, even if it is required


def read(
    path: Path,
    options: ReadOptions = ReadOptions(),  # noqa: B008 - frozen
    report: Report | None = None,
    scratch: Scratch | None = None,
) -> Scene:
    """Read and check a .glb or .gltf file. Meshes and images are decoded when they are loaded.

    With `scratch`, large buffer views decode into its files.
    """
    report = Report() if report is None else report
    container, named = open_container(path), NamedFiles([path], options.allowed_folders)
    try:
        scene = read_container(container, named, options, report, scratch)
    except NeedsStockImporter:
        _check_named_files(container, named)
        raise
    scene.references = list(named.paths)
    return scene


def _check_named_files(container: Container, named: NamedFiles) -> None:
    """Check every URI for Blender's own importer, which reads whatever a file names."""
    for key, check in (("buffers", named.check_buffer), ("images", named.check)):
        for record in container.root.children(key, key.removesuffix("s")):
            found = "uri" in record and uris.resolve(record, container.file.path.parent)
            if isinstance(found, Path):
                check(found)


def read_container(
    container: Container,
    named: NamedFiles,
    options: ReadOptions,
    report: Report,
    scratch: Scratch | None = None,
) -> Scene:
    root = container.root
    _check_extensions(root, report)
    features.note_omissions(root, report)
    techniques.replace_techniques(root)
    if reason := native.failure():
        report.warn(f"The slower numpy decoder was used, because {reason}.")

    buffers = Buffers(container, named)
    views = Views(
        root, buffers, meshopt.extensions(options.lenient, report), scratch, options.threads
    )
    accessors = Accessors(root, views, Allowance(sum(map(len, buffers.files.values()))))
    textures = images.read_textures(
        root, images.read_images(root, views, container.file, named, report)
    )
    listed = root.extension(VARIANTS)
    variants = [r.text("name") for r in (listed.children("variants", "variant") if listed else ())]
    by_gltfpack = root.child("asset").text("generator").startswith("gltfpack")
    animated = pointers.pointers_in(root)
    library = materials.Materials(root, len(textures), pointers.materials_with_moving_uvs(animated))
    restarts = RESTART in root.texts("extensionsUsed") + root.texts("extensionsRequired")
    reader = MeshReader(accessors, library, len(variants), options, by_gltfpack, restarts, report)
    meshes = [reader.read(record) for record in root.children("meshes", "mesh")]
    feature_values.attach_property_tables(root, views, meshes, report)

    found = nodes.read_nodes(root, meshes, accessors, report)
    found = found or [Node(mesh=mesh, scenes=()) for mesh in meshes if mesh]
    scene = nodes.arrange(root, found)
    visibility.read_switches(root, found, animated)
    visibility.inherit(scene)
    if "animations" in root:
        from .animations import read_clips

        scene.clips = read_clips(root, found, library, accessors, report)
    scene.textures, scene.variants, scene.files = textures, variants, list(buffers.files)
    scene.sources, scene.copyright = buffers.files, root.child("asset").text("copyright")
    scene.asset_extras, scene.extras = (
        root.child("asset").data.get("extras"),
        root.data.get("extras"),
    )
    if set(filter(None, meshes)) - {node.mesh for node in found}:
        report.skip("meshes that no node uses")

    if "skins" in root:
        from ...model.passes.rig import rig

        rig(scene)
    if options.unpack:
        unpack(scene, by_gltfpack)
    if options.weld:
        from ...model.passes.weld import weld

        welded = functools.cache(lambda mesh: mesh and mesh.changed(weld))
        for node in scene.nodes:
            node.mesh = welded(node.mesh)
    if any(centre := rtc_centre(root)):
        move(scene, Transform(centre).matrix())
    fit_nodes_to_objects(scene, clean_text(container.file.path.stem))
    buffers.check_unchanged()  # or the document might be older than its buffers
    return scene


def rtc_centre(root: Record) -> Vector:
    """It is Earth-centred, so unlike the rest of the file it has Z up already."""
    extension = root.extension(RTC)
    return extension.numbers("center", 3) if extension else IDENTITY.translation


def describe(path: Path, options: ReadOptions) -> Json:
    root = open_container(path).root
    views = root.children("bufferViews", "bufferView")
    streams = [e for view in views for n in (meshopt.KHR, meshopt.EXT) if (e := view.extension(n))]
    return {
        "generator": root.child("asset").text("generator"),
        "extensions": root.texts("extensionsUsed"),
        "decoder": native.describe(),
        "compressed_views": len(streams),
        "compressed_bytes": sum(stream.integer("byteLength") for stream in streams),
        "decoded_bytes": sum(s.integer("count") * s.integer("byteStride") for s in streams),
        **{
            kind: len(root.children(kind, kind))
            for kind in ("nodes", "materials", "images", "skins")
        },
    }


def _check_extensions(root: Record, report: Report) -> None:
    required = root.texts("extensionsRequired")
    readable = SUPPORTED | _METADATA | images.undecodable_formats(root, report)
    if unknown := [name for name in required if name not in readable]:
        raise UserError(f"the file requires {', '.join(unknown)}, which this importer cannot read.")
    if draco.NAME in required:
        draco.require_decoder()
    for name in root.texts("extensionsUsed"):
        if name not in SUPPORTED:
            report.skip(name)
