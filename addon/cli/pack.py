"""Write a model or a cache as a glTF file compressed with meshopt. Needs no Blender."""

import time
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import get_args

from ..common.errors import Report, counted
from ..common.jobs import run_to_end
from ..common.options import PACK_BITS, USUAL_BITS, PackOptions, TextureFormat
from ..common.requests import PackRequest
from ..formats import WRITERS
from ..pipeline.pack import pack_file
from . import flags
from .terminal import ProgressBar, print_warnings, printable

_SWITCHES = {
    "--khr": "use KHR_meshopt_compression: smaller, but fewer viewers read it",
    "--lossless": "round nothing",
    "--requantize": "apply the bits to what was packed already, too",
    "--drop-unused-uvs": "leave out the UV maps that no texture reads",
}


def _default_bits(name: str) -> str:
    return f"{USUAL_BITS[name]}, and more where needed" if name in USUAL_BITS else "%(default)s"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="IN", help=f"{flags.MODEL_SUFFIXES} or .pgeo")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="OUT", help=" or ".join(WRITERS)
    )
    parser.add_argument(
        "--triangle-budget",
        type=flags.whole_number,
        default=0,
        metavar="N",
        help="simplify to at most N triangles, every instance counted",
    )
    for name, bits in PACK_BITS.items():
        parser.add_argument(
            f"--{name.replace('_', '-')}",
            type=int,
            default=getattr(PackOptions, name),
            metavar="N",
            help=f"{bits[0]} to {bits[-1]}; default {_default_bits(name)}",
        )
    parser.add_argument(
        "--texture-size",
        type=flags.whole_number,
        default=0,
        metavar="N",
        help="scale down images whose longer side has more than N pixels",
    )
    parser.add_argument(
        "--texture-format",
        type=str.lower,
        choices=[name.lower() for name in get_args(TextureFormat)],
        default="keep",
        help="encode all images in this format; default %(default)s",
    )
    for flag, text in _SWITCHES.items():
        parser.add_argument(flag, action="store_true", help=text)
    parser.add_argument("--copyright", default="", metavar="TEXT", help="default: the input's")
    flags.add_tolerance(parser)


def run(arguments: Namespace) -> int:
    options = PackOptions(
        khr=arguments.khr,
        lossless=arguments.lossless,
        keep_precision=not arguments.requantize,
        unused_uvs=not arguments.drop_unused_uvs,
        triangle_budget=arguments.triangle_budget,
        copyright=arguments.copyright,
        texture_size=arguments.texture_size,
        texture_format=arguments.texture_format.upper(),
        **{name: getattr(arguments, name) for name in PACK_BITS},
    )
    reading = flags.tolerance(arguments)
    request = PackRequest(arguments.input, arguments.output, reading, options)
    start, report = time.perf_counter(), Report()
    with ProgressBar(request.source.name) as show:
        triangles, size = run_to_end(pack_file(request, report), show)
    print_warnings(request.source, report)
    facts = f"{counted(triangles, 'triangle')}, {size:,} bytes, {time.perf_counter() - start:.2f} s"
    print(f"{printable(str(request.target))}: {facts}")
    return 0
