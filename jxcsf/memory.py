"""Refusing work that cannot fit in memory, before it starts."""

import contextlib
import math
import os
from pathlib import Path

# A container's limit, under the two versions of Linux's control groups.
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def host_memory() -> float:
    """The bytes of memory that the machine or its container has, or infinity if unknown."""
    limits = [math.inf]
    with contextlib.suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(ValueError, OSError):
            limits.append(int(Path(path).read_text()))
    return min(limits)


def require_memory(n_bytes: float, work: str, remedy: str) -> None:
    """Raise a ValueError with the estimate and the `remedy`, if `work` needs too many bytes."""
    if n_bytes > (available := host_memory()):
        raise ValueError(
            f"{work} would take about {n_bytes / 1e9:,.1f} GB of memory, and there are "
            f"{available / 1e9:,.1f} GB: {remedy}"
        )
