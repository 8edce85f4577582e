"""Flags that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import replace
from pathlib import Path
from typing import get_args

from ..common.options import ReadOptions, UpAxis
from ..formats.registry import READ_SUFFIXES

MODEL_SUFFIXES = ", ".join(READ_SUFFIXES)


def add_reading(parser: ArgumentParser) -> None:
    for flag, text in (
        ("--no-unpack", "keep the scale and the extra nodes that compression added"),
        ("--weld", "join vertices split by normals or UVs"),
    ):
        parser.add_argument(flag, action="store_true", help=text)
    add_tolerance(parser)


def add_tolerance(parser: ArgumentParser) -> None:
    """Add the flags without which a model may be refused, or read wrongly."""
    parser.add_argument(
        "--up-axis",
        type=_up_axis,
        default="AUTOMATIC",
        metavar="AXIS",
        help="which way is up in an OBJ, PLY or STL: x, y, z, negative-y and so on "
        "(default: y for OBJ, else z)",
    )
    parser.add_argument(
        "--lenient", action="store_true", help="accept KHR streams under the EXT name"
    )
    parser.add_argument(
        "--allow-folder",
        type=Path,
        action="append",
        default=[],
        metavar="FOLDER",
        help="let the model read the files that it names in this folder; may be repeated",
    )


def tolerance(arguments: Namespace) -> ReadOptions:
    folders = tuple(arguments.allow_folder)
    return ReadOptions(
        lenient=arguments.lenient, allowed_folders=folders, up_axis=arguments.up_axis
    )


def _up_axis(text: str) -> str:
    axis = text.upper().replace("-", "_")
    if (axis := f"NEGATIVE{axis}" if axis.startswith("_") else axis) not in get_args(UpAxis):
        raise ArgumentTypeError(f"{text!r} is not x, y or z, nor one of those after 'negative-'")
    return axis


def read_options(arguments: Namespace) -> ReadOptions:
    return replace(tolerance(arguments), unpack=not arguments.no_unpack, weld=arguments.weld)


def whole_number(text: str) -> int:
    if not text.isdecimal() or int(text) >= 2**31:
        raise ArgumentTypeError(f"{text!r} is not a whole number below {2**31:,}")
    return int(text)
