"""Load the libraries that only some formats need, and that some platforms lack."""

import importlib
import platform
from types import ModuleType

from ...common.errors import UserError


def require(module: str, format_name: str, remedy: str) -> ModuleType:
    """Import a module, or say that files of this format cannot be read here."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise UserError(
            f"{format_name} files are read with {module.partition('.')[0]}, which this "
            f"installation for {platform.system()} {platform.machine()} lacks ({error}). {remedy}"
        ) from None
