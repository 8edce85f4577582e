"""Read all of a cache, and say whether it is damaged."""

import json
from argparse import ArgumentParser, Namespace
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..common.errors import UserError, errors_name_file
from ..common.jobs import run_to_end
from ..common.options import thread_count
from ..pgeo import Cache, audit
from ..pipeline.cache_summary import summarize
from .facts import one_line
from .terminal import ProgressBar, print_error


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="FILE")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: Namespace) -> int:
    path = arguments.input
    try:
        with errors_name_file(path), ProgressBar(path.name) as show:
            cache = Cache(path)
            with ThreadPoolExecutor(thread_count()) as pool:
                run_to_end(audit(cache, pool.map), show)
    except UserError as error:
        if arguments.json:
            print(json.dumps({"ok": False, "error": str(error)}, indent=2))
        raise
    facts = summarize(cache)
    text = f"{path}: sound; {one_line(facts)}"
    print(json.dumps({"ok": True} | facts, indent=2) if arguments.json else text)
    if facts["freshness"] == "changed":
        print_error(f"warning: {path.name}: its source file has changed since it was built.")
    return 0
