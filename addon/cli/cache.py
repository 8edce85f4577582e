"""Build the paged-geometry caches of models. Needs no Blender."""

import functools
import os
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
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
from ..pipeline.locate_cache import choose_path
from ..pipeline.merge import merge, models_in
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
        "--scheduler",
        default="",
        metavar="ADDRESS",
        help="simplify the meshes on this Dask cluster",
    )
    flags.add_reading(parser)


def run(arguments: Namespace) -> int:
    options = CacheOptions(
        arguments.lz4_level,
        arguments.jobs,
        arguments.quantize_bits,
        arguments.max_triangles,
        arguments.scheduler,
        arguments.memory,
    )
    reading, sources = flags.read_options(arguments), list(models_in(arguments.inputs))
    if arguments.merge:
        target = _merged_target(arguments.inputs, arguments.output)
        _build(
            functools.partial(merge, MergeRequest(tuple(sources), target, reading, options)),
            target,
            target,
        )
        return 0
    status = 0
    targets = _targets(sources, arguments.output)
    for source in sources:
        try:
            with errors_name_file(source):
                regular_file_size(source)
                target = targets.get(source) or choose_path(source, None)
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


def _merged_target(inputs: list[Path], output: str | None) -> Path:
    if output:
        return Path(output)
    if len(inputs) > 1 or not inputs[0].is_dir():
        raise UserError("--merge needs -o, unless its input is one folder.")
    return Path(f"{inputs[0].resolve()}.pgeo")


def _targets(sources: list[Path], output: str | None) -> dict[Path, Path]:
    """The caches' paths as far as -o decides them."""
    if output is None:
        return {}
    with errors_name_file(Path(output)):
        is_folder = Path(output).is_dir()
    if not is_folder:
        if len(sources) > 1 or output.endswith(("/", os.sep)):
            raise UserError(f"{output} must be an existing folder.")
        return {sources[0]: Path(output)}
    targets = {source: Path(output, f"{source.stem}.pgeo") for source in sources}
    with errors_name_file(Path(output)):
        name_of = folded_name if ignores_case(Path(output)) else str
    if len(set(map(name_of, targets.values()))) < len(targets):
        raise UserError(
            "two inputs have the same name, or differ only in case, so their caches would too. "
            "Use -o for each."
        )
    return targets
