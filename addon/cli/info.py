"""Describe a model, or a cache and its levels."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..pipeline.describe import describe
from . import flags
from .facts import as_text


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="FILE")
    parser.add_argument("--json", action="store_true", help="print JSON")
    flags.add_tolerance(parser)


def run(arguments: Namespace) -> int:
    facts = describe(arguments.input, flags.tolerance(arguments))
    print(json.dumps(facts, indent=2) if arguments.json else as_text(facts))
    return 0
