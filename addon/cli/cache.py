"""Build the paged-geometry caches of models. Needs no Blender."""

import functools
import glob
import os
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path

from ..common.errors import Report, UserError, errors_name_file
from ..common.files import folded_name, ignores_case, link_target, regular_file_size
from ..common.jobs import Job, run_to_end
from ..common.options import DEFAULT_LZ4_LEVEL, CacheOptions
from ..common.requests import CacheRequest, MergeRequest
from ..pgeo import Cache
from ..pipeline.build_cache import cache_file
from ..pipeline.cache_summary import summarize
from ..pipeline.encoding.journal import journal_path
from ..pipeline.folders import models_in
from ..pipeline.locate_cache import first_free, names_in
from ..pipeline.merge import merge, merged_names
from . import flags
from .facts import one_line
from .terminal import ProgressBar, print_error, print_warnings


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "inputs",
        type=Path,
        nargs="+",
        metavar="IN",
        help=f"{flags.MODEL_SUFFIXES} files, or folders",
    )
    parser.add_argument(
        "-o", "--output", metavar="OUT", help="a file, or a folder (default: beside IN)"
    )
    for flag, default, text in (
        ("--lz4-level", DEFAULT_LZ4_LEVEL, "1 (fast), or 3 to 12 (smallest); default %(default)s"),
        ("--jobs", 0, "worker threads (default: one for each processor)"),
        ("--max-triangles", 0, "skip meshes of more than N triangles"),
        ("--quantize-bits", 0, "round positions to N bits, 8 to 16, and other floats to match"),
    ):
        parser.add_argument(flag, type=int, default=default, metavar="N", help=text)
    parser.add_argument(
        "--memory",
        type=int,
        default=0,
        metavar="MB",
        help="the most memory to use, at least 256 (default: half of the machine's)",
    )
    parser.add_argument("--merge", action="store_true", help="make one cache of all the inputs")
    parser.add_argument(
        "--overwrite",
        action="store_true",
        help="replace the file at the cache's name, even if it may be the only copy of its meshes",
    )
    parser.add_argument(
        "--scheduler",
        default="",
        metavar="ADDRESS",
        help="simplify the meshes on this Dask cluster",
    )
    flags.add_reading(parser)


def _expanded(paths: list[Path]) -> list[Path]:
    """Expand `*` and `?` on Windows, whose shells do not, and where no name can hold them."""
    if sys.platform != "win32":
        return paths
    matches = (sorted(glob.glob(str(path).replace("[", "[[]"))) or [path] for path in paths)  # noqa: PTH207
    return [Path(match) for found in matches for match in found]


def run(arguments: Namespace) -> int:
    options = CacheOptions(
        arguments.lz4_level,
        arguments.jobs,
        arguments.quantize_bits,
        arguments.max_triangles,
        arguments.scheduler,
        arguments.memory,
        arguments.overwrite,
    )
    reading, report = flags.read_options(arguments), Report()
    sources = models_in(_expanded(arguments.inputs), report, reading.allowed_folders)
    for line in report.lines():
        print_error(f"warning: {line}")
    if arguments.merge:
        target = _merged_target(arguments, sources)
        _build(
            functools.partial(merge, MergeRequest(sources, target, reading, options)),
            target,
            target,
        )
        return 0
    status = 0
    folder = _output_folder(sources, arguments.output)
    for source in sources:
        try:
            with errors_name_file(source):
                regular_file_size(source)
                if arguments.output and not folder:
                    target = Path(arguments.output)
                else:
                    names = names_in(folder or source.parent, source)
                    target = _free_name(names, [source], arguments.overwrite)
            request = CacheRequest(source, target, reading, options)
            _build(functools.partial(cache_file, request), source, target)
        except UserError as error:
            print_error(f"error: {error}")
            status = 1
    return status


def _build(job: Callable[[Report], Job[Cache]], source: Path, target: Path) -> None:
    start, report = time.perf_counter(), Report()
    try:
        with ProgressBar(source.name) as show:
            cache = run_to_end(job(report), show)
    except KeyboardInterrupt:
        if (journal := journal_path(link_target(target))).exists():
            print_error(f"{journal} has the work so far. The same command goes on from there.")
        raise
    print_warnings(source, report)
    print(f"{target}: {one_line(summarize(cache))}, {time.perf_counter() - start:.2f} s")


def _merged_target(arguments: Namespace, sources: Sequence[Path]) -> Path:
    if arguments.output:
        return Path(arguments.output)
    folder, *others = arguments.inputs
    if others or not folder.is_dir():
        raise UserError("--merge needs -o, unless its input is one folder.")
    return _free_name(list(merged_names(folder, sources, True)), sources, arguments.overwrite)


def _free_name(names: list[Path], sources: Sequence[Path], overwrite: bool) -> Path:
    """Choose the usual name unless something would be lost, and say so if it is another."""
    target = names[0] if overwrite else first_free(names, sources)
    if not target:
        raise UserError(
            "there is nowhere to write its cache: the folder is read-only or the names are taken. "
            "Choose a place with -o."
        )
    if target != names[0]:
        print_error(f"warning: {names[0]} is taken or read-only, so the cache is {target}.")
    return target


def _output_folder(sources: Sequence[Path], output: str | None) -> Path | None:
    """Return the folder that -o names, if it names one."""
    if output is None:
        return None
    with errors_name_file(folder := Path(output)):
        is_folder = folder.is_dir()
        name_of = folded_name if is_folder and ignores_case(folder) else str
    if not is_folder:
        if len(sources) > 1 or output.endswith(("/", os.sep)):
            raise UserError(f"{output} must be an existing folder.")
        return None
    if len({name_of(names_in(folder, source)[0]) for source in sources}) < len(sources):
        raise UserError(
            "two inputs have the same name, or differ only in case, so their caches would too. "
            "Use -o for each."
        )
    return folder
