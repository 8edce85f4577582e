"""From a scene to a .glb file, or to a .gltf and its .bin."""

import functools
import json
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import quote

from ....common.drafts import clear_abandoned
from ....common.errors import Report, UserError
from ....common.files import check_output, flush_to_disk, link_target, replacing
from ....common.jobs import Job, as_stage
from ....common.options import PackOptions
from ....common.records import Json
from ....model.passes.skins import fold_parent_inverses, unrig
from ....model.scene import TRANSFORM_PATHS, Scene
from ... import Written
from ..binary import meshopt
from ..binary.container import glb_blocks
from ..images import EXTENSIONS as IMAGE_EXTENSIONS
from ..material_document import strict_json
from ..materials import TRANSFORM
from ..meshes import VARIANTS
from ..nodes import INSTANCING
from .animations import AnimationWriter
from .materials import MaterialWriter
from .meshes import MeshWriter
from .nodes import NodeWriter
from .pointers import pointer_tracks
from .streams import Binary, Streams
from .tolerances import Tolerances
from .values import present

_QUANTIZATION = "KHR_mesh_quantization"
# A viewer that ignored one of these would show something wrong, or nothing.
_REQUIRED = {meshopt.EXT, meshopt.KHR, _QUANTIZATION, TRANSFORM, INSTANCING, *IMAGE_EXTENSIONS}
_WITHOUT_EXTENSIONS = {
    "extras",
    "accessors",
    "attributes",
    "children",
    *TRANSFORM_PATHS,
}
_LARGEST_GLB = 2**32 - 64


def write(scene: Scene, path: Path, options: PackOptions, report: Report) -> Job[Written]:
    """Consumes the scene. What is at `path` is replaced only once all has gone well."""
    sidecar = path.with_suffix(".bin") if path.suffix.lower() == ".gltf" else None
    for output in filter(None, (path, sidecar)):
        check_output(output, output.suffix.lower(), scene.files)
    unrig(scene)
    fold_parent_inverses(scene)

    streams, materials, binary = Streams(options.khr), MaterialWriter(scene), Binary()
    meshes = MeshWriter(streams, materials, options, report)
    written = yield from as_stage(meshes.write_all(scene), 0, 0.7)
    nodes = NodeWriter(scene, written, streams, options)
    tolerances = Tolerances(
        scene, {m: functools.cache(w.extent) for m, w in written.items()} if scene.clips else {}
    )
    clips, animations = AnimationWriter(nodes.targets, tolerances, streams, options), []
    for clip in scene.clips:
        animations.append(clips.record(clip, pointer_tracks(clip, nodes, materials)))
        yield 0.7 + 0.1 * len(animations) / len(scene.clips)
    views = yield from as_stage(streams.encode(binary), 0.8, 0.9)

    asset: Json = {"version": "2.0", "generator": "Meshopt glTF", "copyright": scene.copyright}
    asset |= {"extras": strict_json(scene.asset_extras)}
    document: Json = {
        "asset": present(asset),
        "extras": strict_json(scene.extras),
    } | nodes.document()
    document |= yield from as_stage(materials.write(binary, views), 0.9, 0.95)
    document |= {
        "meshes": meshes.records,
        "animations": list(filter(None, animations)),
        "accessors": streams.accessors,
        "bufferViews": views,
        "buffers": binary.buffers(),
    }
    if scene.variants:
        document["extensions"][VARIANTS] = {"variants": [{"name": n} for n in scene.variants]}
    used = sorted({*_extensions_in(document), *[_QUANTIZATION] * meshes.is_quantized})
    document |= {"extensionsUsed": used, "extensionsRequired": [n for n in used if n in _REQUIRED]}
    for source in scene.sources.values():
        source.check_unchanged()
    size = yield from as_stage(_save(_files(present(document), binary, path, sidecar)), 0.95, 1)
    return Written(meshes.triangles, size)


def _extensions_in(record: Json) -> Iterator[str]:
    for key, value in record.items():
        if key == "extensions":
            yield from value
        if type(value) in (list, dict) and key not in _WITHOUT_EXTENSIONS:
            for child in value if isinstance(value, list) else [value]:
                if isinstance(child, dict):
                    yield from _extensions_in(child)


def _files(
    document: Json, binary: Binary, path: Path, sidecar: Path | None
) -> dict[Path, list[bytes]]:
    if sidecar and binary.size:
        document["buffers"][0]["uri"] = quote(sidecar.name, errors="surrogateescape")
    try:
        text = json.dumps(
            document, separators=(",", ":"), allow_nan=False, check_circular=False
        ).encode()
    except ValueError:
        raise UserError("the scene has a number that is not finite.") from None
    if sidecar:
        return {path: [text]} | ({sidecar: binary.blocks} if binary.size else {})
    if len(text) + binary.size > _LARGEST_GLB:
        raise UserError("a .glb cannot hold more than 4 GB. Choose a name that ends in .gltf.")
    return {path: glb_blocks(text, binary.blocks)}


def _save(files: dict[Path, list[bytes]]) -> Job[int]:
    """All are written whole before any takes its place, and the first takes it last."""
    done, total = 0, sum(len(block) for blocks in files.values() for block in blocks)
    with ExitStack() as stack:
        for path, blocks in files.items():
            clear_abandoned(link_target(path).parent)
            _, file = stack.enter_context(replacing(path))
            for block in blocks:
                done += file.write(block)
                yield done / total
            file.flush()
            flush_to_disk(file.fileno())
    return total
