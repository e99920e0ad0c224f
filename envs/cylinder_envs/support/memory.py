"""Refuses settings that cannot fit in memory, before any work starts."""

import os
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from functools import cache
from pathlib import Path

from cylinder_envs.support.errors import CylinderError

_GIB = 1 << 30
_ASSUMED_MEMORY = 64 * _GIB  # where the system does not say
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@cache
def machine_memory() -> int:
    limits = []
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    for file in _CONTAINER_LIMITS:
        with suppress(ValueError, OSError):
            limits.append(int(Path(file).read_bytes()))
    return min(limits, default=_ASSUMED_MEMORY)


def require_room(what: str, needs: Mapping[str, int]) -> None:
    """`needs` has the bytes for each part of `what`."""
    if sum(needs.values()) > machine_memory():
        largest = max(needs, key=lambda part: needs[part])
        raise CylinderError(
            f"{what} needs about {_in_gib(sum(needs.values()))}, mostly for {largest}, "
            f"and this machine has {_in_gib(machine_memory())}."
        )


def _in_gib(size: int) -> str:
    gib = Decimal(size) / _GIB  # a mistyped setting may be too large for a float
    return f"{gib:,.{1 if gib < 10 else 0}f} GiB"
