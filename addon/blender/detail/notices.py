"""What the sidebar and its pop-up have to say. A handler has no operator to report through."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from ...common.errors import Report, UserError

EDITED = "edited by hand"

warnings: dict[str, bool] = {}  # of the last render or export, with whether each has popped up
not_refining: dict[str, str] = {}  # the reason, by the name of the mesh


@contextmanager
def reporting() -> Iterator[Report]:
    """Collect warnings, and an error that ends the block, for the sidebar and standard error."""
    report = Report()
    try:
        yield report
    except UserError as error:
        report.warn(str(error))
    for line in report.lines():
        warn(line)


def warn(message: str) -> None:
    print(f"Meshopt glTF: {message}", file=sys.stderr)
    warnings.setdefault(message, False)


def clear() -> None:
    warnings.clear()
    not_refining.clear()
