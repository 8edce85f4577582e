"""What goes wrong, in words meant for the user."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path


class UserError(ValueError):
    """A fault in a file or a setting. Its message says it all: no traceback is shown."""


class NeedsStockImporter(UserError):
    """A valid file that only Blender's own importer can open."""


class UnreadableFiles(UserError):
    """Several files at fault, each on a line of its own."""

    def __init__(self, faults: list[str]) -> None:
        super().__init__("\n".join(faults))
        self.faults = faults


@contextmanager
def errors_name_file(path: Path) -> Iterator[None]:
    """Turn whatever the file or the system can be blamed for into an error that names the file."""
    try:
        yield
    except UserError as error:
        error.args = (f"{path.name}: {str(error).removeprefix(f'{path.name}: ')}",)
        raise
    except OSError as error:
        raise UserError(f"{path.name}: {error.strerror or error}.") from error
    except MemoryError as error:
        raise UserError(f"{path.name}: there is not enough memory for this file.") from error


@contextmanager
def system_errors_as_messages() -> Iterator[None]:
    """Turn any failure to look at a path into an error that names the path."""
    try:
        yield
    except OSError as error:
        name = f"{error.filename}: " if error.filename else ""
        raise UserError(f"{name}{error.strerror or error}.") from error


@dataclass
class Report:
    """What the user should hear about work that went ahead all the same."""

    warnings: list[str] = field(default_factory=list)
    _subjects: dict[str, dict[str, None]] = field(default_factory=dict)

    def warn(self, message: str) -> None:
        if message not in self.warnings:
            self.warnings.append(message)

    def note(self, heading: str, subject: str) -> None:
        """List `subject` under `heading`, so that a fault in 3,000 meshes takes one line."""
        self._subjects.setdefault(heading, {})[subject] = None

    def skip(self, feature: str) -> None:
        self.note("Not imported", feature)

    def lines(self) -> list[str]:
        listed = [
            f"{heading}: {_listing(list(names))}." for heading, names in self._subjects.items()
        ]
        return self.warnings + listed


def _listing(names: list[str], most: int = 20) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def counted(count: int, noun: str) -> str:
    """`counted(2000, "mesh")` is "2,000 meshes"."""
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('sh') else 's'}"
