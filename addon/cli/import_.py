"""Convert a model or a cache to a .blend."""

import importlib.util
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import get_args

from ..common.errors import Report, UserError, counted
from ..common.options import (
    DEFAULT_TEXTURE_BUDGET,
    BuildOptions,
    CacheOptions,
    Instancing,
    Lighting,
    Normals,
)
from ..common.requests import ImportRequest
from ..common.totals import geometry_in_words
from . import flags
from .terminal import ProgressBar, muted_output, print_warnings


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("input", type=Path, help=f"a {flags.MODEL_SUFFIXES} or .pgeo file")
    parser.add_argument("-o", "--output", type=Path, required=True, help="the .blend to write")
    parser.add_argument(
        "--triangle-budget",
        type=flags.whole_number,
        default=0,
        metavar="N",
        help="open from the cache, at most N",
    )
    parser.add_argument(
        "--point-budget",
        type=flags.whole_number,
        default=0,
        metavar="N",
        help="open from the cache, at most N points of clouds",
    )
    parser.add_argument(
        "--texture-budget",
        type=flags.whole_number,
        default=DEFAULT_TEXTURE_BUDGET,
        metavar="MB",
        help="for the images that come from a cache (default: %(default)s; 0 is full size)",
    )
    for flag, choices in (
        ("--normals", Normals),
        ("--instancing", Instancing),
        ("--lighting-mode", Lighting),
    ):
        names = [choice.lower().replace("_", "-") for choice in get_args(choices)]
        parser.add_argument(flag, choices=names, default=names[0])
    parser.add_argument("--no-recentre", action="store_true", help="leave a far scene where it is")
    parser.add_argument("--no-pack-images", action="store_true", help="leave image files outside")
    flags.add_reading(parser)


def run(arguments: Namespace) -> int:
    if not importlib.util.find_spec("bpy"):
        raise UserError(
            'import needs Blender. Install with pip install ".[bpy]", '
            "or run blender --command meshopt_gltf."
        )
    source, target, report = arguments.input, arguments.output, Report()
    choices = (name.upper().replace("-", "_") for name in (arguments.normals, arguments.instancing))
    with ProgressBar(source.name) as show, muted_output():
        from ..blender import headless
        from ..blender.data.user_preferences import build_memory, cache_folder
        from ..blender.importer.full_import import cloud_points

        request = ImportRequest(
            source,
            flags.read_options(arguments),
            replace(
                BuildOptions(*choices),
                recentre=not arguments.no_recentre,
                pack_images=not arguments.no_pack_images,
                lighting=arguments.lighting_mode.upper(),
            ),
            CacheOptions(memory=build_memory()),
            triangle_budget=arguments.triangle_budget,
            fallback_folder=cache_folder(),
            point_budget=arguments.point_budget,
            texture_budget=arguments.texture_budget,
        )
        objects, triangles = headless.import_to_blend(request, target, report, show)
        geometry = geometry_in_words(triangles, cloud_points(objects))
    print_warnings(source, report)
    print(f"{target}: {counted(len(objects), 'object')}, {geometry}")
    return 0
