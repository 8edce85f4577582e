"""Find the models in folders, passing over none in silence."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..common.errors import Report, UserError
from ..common.files import link_target
from ..common.named_files import NamedFiles, NotAllowed
from ..formats.registry import format_named

# Such things as macOS's `._` twins, and the folders that Windows keeps at the top of a drive.
_HIDDEN = re.compile(r"\.|\$RECYCLE\.BIN$|System Volume Information$", re.IGNORECASE)


def models_in(
    paths: Iterable[Path], report: Report, allowed: Iterable[Path] = ()
) -> tuple[Path, ...]:
    """List the files among the paths, and the models in the folders and all below, in name order.

    A broken link or a folder that cannot be listed is among them, so that reading it fails by name.
    """
    found: list[Path] = []
    for path in paths:
        if not os.path.isdir(path):
            found.append(path)
        elif below := list(_walk(path, NamedFiles([path / "*"], allowed), set(), report)):
            found += below
        else:
            raise UserError(" ".join([f"{path.name}: the folder holds no model.", *report.lines()]))
    return tuple({link_target(path): path for path in found}.values())


def _walk(folder: Path, named: NamedFiles, visited: set[Path], report: Report) -> Iterator[Path]:
    if (target := link_target(folder)) in visited:
        return
    visited.add(target)
    try:
        paths = sorted(path for path in folder.iterdir() if not _HIDDEN.match(path.name))
    except OSError:
        yield folder
        return
    for path in paths:
        format = format_named(path)
        if os.path.isdir(path):
            if not path.is_symlink() or named.allows(path / "*"):
                yield from _walk(path, named, visited, report)
            else:
                report.warn(str(NotAllowed(link_target(path) / "*", f"{path.name} is a link")))
        elif format and format.is_model and format.package:
            yield path
        elif format and format.is_model:
            report.note("Left out, since their formats cannot be read directly", path.name)
        elif not os.path.exists(path):  # perhaps a folder on a disk that is not mounted
            report.note("Left out, since they are broken links or cannot be looked at", path.name)
