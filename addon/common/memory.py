"""How much memory the machine has, and how much of it this process may use."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from . import windows

_CGROUPS = Path("/sys/fs/cgroup")


def installed_bytes() -> int:
    """Return the machine's memory, or less where a container or a resource limit allows less."""
    if sys.platform == "win32":
        return windows.physical_memory()
    import resource

    limits = [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min(size for size in (physical, *limits, *_container_limits()) if size > 0)


def _container_limits() -> list[int]:
    """Read the limits of this process's control group and those above it, in either version."""
    files = []
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers in ("", "memory"):
                name = "memory.limit_in_bytes" if controllers else "memory.max"
                groups = Path(group.lstrip("/")), *Path(group.lstrip("/")).parents
                files += [_CGROUPS / controllers / each / name for each in groups]
    limits = []
    for file in files:
        with suppress(OSError, ValueError):  # "max" is no limit
            limits.append(int(file.read_text()))
    return limits
