"""Flags that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace

from ..common.options import ReadOptions
from ..formats import READERS

MODEL_SUFFIXES = ", ".join(READERS)


def add_reading(parser: ArgumentParser) -> None:
    for flag, text in (
        ("--no-unpack", "keep the scale and the extra nodes that compression added"),
        ("--weld", "join vertices split by normals or UVs"),
    ):
        parser.add_argument(flag, action="store_true", help=text)
    add_lenient(parser)


def add_lenient(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--lenient", action="store_true", help="accept KHR streams under the EXT name"
    )


def read_options(arguments: Namespace) -> ReadOptions:
    return ReadOptions(not arguments.no_unpack, arguments.weld, arguments.lenient)


def whole_number(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**31:
        raise ArgumentTypeError(f"{text!r} is not a whole number below {2**31:,}")
    return int(text)
