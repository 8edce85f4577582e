"""Parse the command line, run a command and turn its outcome into an exit status."""

import argparse
import gc
import io
import os
import sys
from typing import NoReturn

from ..common.errors import UnreadableFiles, UserError, system_errors_as_messages
from . import audit, cache, import_, info, pack
from .terminal import muted_output, print_error

_COMMANDS = {"import": import_, "cache": cache, "pack": pack, "info": info, "audit": audit}


def run() -> NoReturn:
    gc.set_threshold(200_000)  # a large scene is many objects, and none of them is garbage
    sys.setswitchinterval(0.0003)  # a thread between two kernels soon gets the interpreter back
    if isinstance(
        sys.stdout, io.TextIOWrapper
    ):  # on Windows, a pipe's code page lacks most letters
        sys.stdout.reconfigure(errors="backslashreplace")
    status = main(sys.argv[1:])
    if "bpy" in sys.modules:  # bpy 4.2 can crash while the interpreter shuts down
        with muted_output():  # on Windows, it then reports all its memory as leaked
            os._exit(status)
    sys.exit(status)


def main(argv: list[str], program: str = "meshopt-gltf") -> int:
    """Returns the exit status: 0, 1 for bad input, 2 for bad usage, 130 if interrupted."""
    try:
        arguments = _parser(program).parse_args(argv)
        with system_errors_as_messages():
            status: int = arguments.command.run(arguments)
        return status
    except SystemExit as exit:
        return int(exit.code or 0)
    except UnreadableFiles as error:
        for fault in error.faults:
            print_error(f"error: {fault}")
        return 1
    except UserError as error:
        print_error(f"error: {error}")
        return 1
    except KeyboardInterrupt:
        print_error("Interrupted. No file was changed.")
        return 130


def _parser(program: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(program, description="Meshopt glTF and paged-geometry caches.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, command in _COMMANDS.items():
        own = commands.add_parser(name, help=command.__doc__, description=command.__doc__)
        own.set_defaults(command=command)
        command.add_arguments(own)
    return parser
