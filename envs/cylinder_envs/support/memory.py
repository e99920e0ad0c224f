"""Refuses settings that cannot fit in memory, before any work starts."""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path

from cylinder_envs.support.errors import CylinderError

_GIB = 1 << 30
_ASSUMED_MEMORY = 64 * _GIB  # where the system does not say
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


@cache
def machine_memory() -> int:
    limits = []
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"))
    with suppress(ValueError, OSError):
        limits.append(int(_CONTAINER_LIMIT.read_bytes()))
    return min(limits, default=_ASSUMED_MEMORY)


def require_room(what: str, needs: Mapping[str, int]) -> None:
    """`needs` has the bytes for each part of `what`."""
    if sum(needs.values()) > machine_memory():
        largest = max(needs, key=lambda part: needs[part])
        raise CylinderError(
            f"{what} needs about {sum(needs.values()) / _GIB:,.0f} GiB, mostly for {largest}, "
            f"and this machine has {machine_memory() / _GIB:,.0f} GiB."
        )
