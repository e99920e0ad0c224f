"""Refuses settings that cannot fit in memory, before any work starts."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from functools import cache
from pathlib import Path, PurePosixPath

import psutil

from cylinder_envs.support.errors import CylinderError

_GIB = 1 << 30
_OWN_CGROUPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}
"""By controller. Version 2 of cgroups names none."""


@cache
def machine_memory() -> int:
    """The bytes that this process may use: the machine's, or less in a container or a SLURM job."""
    return int(min([psutil.virtual_memory().total, *_cgroup_limits()]))


def _cgroup_limits() -> Iterator[int]:
    """Those of this process's cgroup and of each one above it. psutil does not read them."""
    for line in _OWN_CGROUPS.read_text("utf-8").splitlines() if _OWN_CGROUPS.exists() else ():
        _, controller, path = line.split(":", 2)
        if name := _LIMIT_FILES.get(controller):
            own = PurePosixPath(path.lstrip("/"))
            for group in (own, *own.parents):
                with suppress(OSError, ValueError):  # it is not mounted here, or its limit is "max"
                    yield int((_CGROUPS / controller / group / name).read_bytes())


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
