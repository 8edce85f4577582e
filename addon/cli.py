"""`meshopt-gltf`, and the same commands under `blender --command meshopt_gltf`."""

import argparse
import importlib.util
import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn, get_args

from . import describe
from .cache import Cache, audit, convert
from .cache.convert import choose_path
from .cache.format import MAGIC
from .cache.summary import summarize
from .errors import Report, UserError, blaming, counted
from .files import mapped, regular_size
from .jobs import finish
from .options import DEFAULT_LZ4_LEVEL, BuildOptions, CacheOptions, Instancing, Normals, ReadOptions
from .terminal import ProgressBar, muted_output, printable

Arguments = argparse.Namespace


def run() -> NoReturn:
    status = main(sys.argv[1:])
    if "bpy" in sys.modules:  # bpy 4.2 can crash while the interpreter shuts down
        sys.stdout.flush()
        os._exit(status)
    sys.exit(status)


def main(argv: list[str], program: str = "meshopt-gltf") -> int:
    """Returns the exit status: 0, 1 for bad input, 2 for bad usage, 130 if interrupted."""
    try:
        arguments = _parser(program).parse_args(argv)
        command: Callable[[Arguments], int] = arguments.command
        return command(arguments)
    except SystemExit as exit:
        return int(exit.code or 0)
    except UserError as error:
        return _fail(error)
    except KeyboardInterrupt:
        _say("Interrupted. No file was changed.")
        return 130


def _parser(program: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(program, description="Meshopt glTF and paged-geometry caches.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(name: str, command: Callable[[Arguments], int]) -> argparse.ArgumentParser:
        own = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        own.set_defaults(command=command)
        return own

    importing, caching = add("import", _import), add("cache", _cache)
    importing.add_argument("input", type=Path, help="a .glb, .gltf or .pgeo file")
    importing.add_argument("-o", "--output", type=Path, required=True, help="the .blend to write")
    importing.add_argument(
        "--triangle-budget",
        type=_count,
        default=0,
        metavar="N",
        help="open from the cache, at most N",
    )
    for flag, choices in (("--normals", Normals), ("--instancing", Instancing)):
        names = [choice.lower().replace("_", "-") for choice in get_args(choices)]
        importing.add_argument(flag, choices=names, default=names[0])

    caching.add_argument("inputs", type=Path, nargs="+", metavar="IN", help=".glb or .gltf files")
    caching.add_argument(
        "-o", "--output", metavar="OUT", help="a file, or a folder (default: beside IN)"
    )
    for flag, default, text in (
        ("--lz4-level", DEFAULT_LZ4_LEVEL, "1 (fast), or 3 to 12 (smallest); default %(default)s"),
        ("--jobs", 0, "worker threads (default: one for each processor)"),
        ("--max-triangles", 0, "skip meshes of more than N triangles"),
        (
            "--quantize-bits",
            0,
            "round float positions to N bits, 8 to 16, and other floats to match",
        ),
    ):
        caching.add_argument(flag, type=int, default=default, metavar="N", help=text)

    for own in (importing, caching):
        own.add_argument(
            "--no-unpack", action="store_true", help="keep the packer's units and nodes"
        )
        own.add_argument(
            "--weld", action="store_true", help="join vertices split by normals or UVs"
        )
    info, auditing = add("info", _info), add("audit", _audit)
    for own in (importing, caching, info):
        own.add_argument(
            "--lenient", action="store_true", help="accept KHR streams under the EXT name"
        )
    for own in (info, auditing):
        own.add_argument("input", type=Path, metavar="FILE")
        own.add_argument("--json", action="store_true", help="print JSON")
    return parser


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**31:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number below {2**31:,}")
    return int(text)


def _reading(arguments: Arguments) -> ReadOptions:
    return ReadOptions(not arguments.no_unpack, arguments.weld, arguments.lenient)


def _import(arguments: Arguments) -> int:
    """Convert a glTF file or a cache to a .blend."""
    if not importlib.util.find_spec("bpy"):
        raise UserError(
            'import needs Blender. Install with pip install ".[bpy]", '
            "or run blender --command meshopt_gltf."
        )
    source, target, report = arguments.input, arguments.output, Report()
    choices = (name.upper().replace("-", "_") for name in (arguments.normals, arguments.instancing))
    with ProgressBar(source.name) as show, muted_output():
        from .blender.headless import import_to_blend

        objects, triangles = import_to_blend(
            source,
            target,
            arguments.triangle_budget,
            _reading(arguments),
            BuildOptions(*choices),
            report,
            show,
        )
    _warn(source, report)
    print(f"{target}: {counted(len(objects), 'object')}, {counted(triangles, 'triangle')}")
    return 0


def _cache(arguments: Arguments) -> int:
    """Build the paged-geometry caches of glTF files. Needs no Blender."""
    options = CacheOptions(
        arguments.lz4_level, arguments.jobs, arguments.quantize_bits, arguments.max_triangles
    )
    status = 0
    sources = list(dict.fromkeys(arguments.inputs))
    targets = _targets(sources, arguments.output)
    for source in sources:
        start, report = time.perf_counter(), Report()
        try:
            with blaming(source):
                regular_size(source)
                target = targets.get(source) or choose_path(source, None)
            with ProgressBar(source.name) as show:
                cache = finish(convert(source, target, _reading(arguments), options, report), show)
        except UserError as error:
            status = _fail(error)
            continue
        _warn(source, report)
        print(
            f"{target}: {describe.one_line(summarize(cache))}, {time.perf_counter() - start:.2f} s"
        )
    return status


def _targets(sources: list[Path], output: str | None) -> dict[Path, Path]:
    """The caches' paths as far as -o decides them."""
    if output is None:
        return {}
    with blaming(Path(output)):
        is_folder = Path(output).is_dir()
    if not is_folder:
        if len(sources) > 1 or output.endswith(("/", os.sep)):
            raise UserError(f"{output} must be an existing folder.")
        return {sources[0]: Path(output)}
    targets = {source: Path(output, f"{source.stem}.pgeo") for source in sources}
    if len(set(targets.values())) < len(targets):
        raise UserError(
            "two inputs have the same name, so their caches would too. Use -o for each."
        )
    return targets


def _info(arguments: Arguments) -> int:
    """Describe a glTF file, or a cache and its levels."""
    path = arguments.input
    with blaming(path):
        if mapped(path)[: len(MAGIC)].tobytes() == MAGIC or path.suffix.lower() == ".pgeo":
            facts = summarize(Cache(path))
        else:
            facts = describe.gltf_facts(path, ReadOptions(lenient=arguments.lenient))
    print(json.dumps(facts, indent=2) if arguments.json else describe.as_text(facts))
    return 0


def _audit(arguments: Arguments) -> int:
    """Check every checksum, record and invariant of a cache."""
    path = arguments.input
    try:
        with blaming(path), ProgressBar(path.name) as show:
            cache = Cache(path)
            finish(audit(cache), show)
    except UserError as error:
        if arguments.json:
            print(json.dumps({"ok": False, "error": str(error)}, indent=2))
        raise
    facts = summarize(cache)
    text = f"{path}: sound; {describe.one_line(facts)}"
    print(json.dumps({"ok": True} | facts, indent=2) if arguments.json else text)
    if facts["freshness"] == "changed":
        _say(f"warning: {path.name}: its companion has changed since it was built.")
    return 0


def _say(line: str) -> None:
    print(printable(line), file=sys.stderr)


def _warn(source: Path, report: Report) -> None:
    for line in report.lines():
        _say(f"warning: {source.name}: {line}")


def _fail(error: UserError) -> int:
    _say(f"error: {error}")
    return 1
