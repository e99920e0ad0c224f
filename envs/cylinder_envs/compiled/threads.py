"""Spreads compiled work over the machine's cores."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import psutil

Result = TypeVar("Result")

_MAX_THREADS = 8
_BLOCK = 1 << 17


def thread_count() -> int:
    """The cores that this process may use, or as many as Numba's own variable says."""
    cores = psutil.cpu_count() if psutil.MACOS else len(psutil.Process().cpu_affinity())
    return min(int(os.environ.get("NUMBA_NUM_THREADS") or cores), _MAX_THREADS)


def blocks(size: int, block: int = _BLOCK) -> list[slice]:
    """The numbers below `size`, cut so that the work on each part takes little memory."""
    return [slice(first, min(first + block, size)) for first in range(0, size, block)]


def in_blocks(work: Callable[[slice], Result], size: int, block: int = _BLOCK) -> list[Result]:
    """`work` on each block of the numbers below `size`. It must call a threaded kernel to gain."""
    parts = blocks(size, block)
    return list(_pool(os.getpid()).map(work, parts) if len(parts) > 1 else map(work, parts))


@cache
def _pool(_process: int) -> ThreadPoolExecutor:
    """One for each process, since a forked child inherits the pool but not its threads."""
    return ThreadPoolExecutor(thread_count())
