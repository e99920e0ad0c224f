"""Keeps solved tables on disk. A table that is stale or damaged is simply solved again."""

import os
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np
import platformdirs

from cylinder_agents.core.task import Array
from cylinder_envs.support.errors import CylinderError
from cylinder_envs.support.files import replacing


def folder() -> Path:
    return Path(os.environ.get("CYLINDER_GYM_CACHE") or platformdirs.user_cache_dir("cylinder-gym"))


def cached(name: str, digest: str, size: int, solve: Callable[[], Array]) -> Array:
    """`size` bytes made by the rules with this digest: from the disk, or else from `solve`."""
    path = folder() / f"distances-{name}.bin"
    table = _load(path, digest, size)
    if table is None:
        table = solve()
        # With nowhere to keep it, the answer is still good.
        with suppress(CylinderError), replacing(path) as scratch, scratch.open("wb") as file:
            file.write(_header(digest, table))
            file.write(table.data)
    table.flags.writeable = False
    return table


def _load(path: Path, digest: str, size: int) -> Array | None:
    with suppress(OSError), path.open("rb") as file:
        header = file.readline(100)
        table = np.fromfile(file, dtype=np.uint8, count=size)
        if len(table) == size and header == _header(digest, table):
            return table
    return None


def _header(digest: str, table: Array) -> bytes:
    return f"cylinder-gym distances {digest} {zlib.crc32(table.data):08x}\n".encode()
