"""Keeps batches to a few sizes for JAX, which compiles a function again for each new size."""

import sys
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from cylinder_agents.core.task import Array

_SMALL_BATCH, _LARGE_BATCH = 64, 1024


def calls_jax(ask: Callable[[], object]) -> bool:
    """Runs it, and tells whether it hands arrays to JAX, by whether it fails if it may not."""
    if jax := sys.modules.get("jax"):
        with suppress(Exception), jax.transfer_guard_host_to_device("disallow_explicit"):
            ask()
            return False
    ask()
    return jax is not None


def in_few_sizes(ask: Callable[..., Array], *batch: Array | None) -> Array:
    """`ask(*batch)`, asked in pieces of one size. The last is filled up by repeating its rows.

    One observation is still asked about alone, which is how play that depends on the rest of the
    batch is found out.
    """
    count = len(np.asarray(batch[0]))
    size = 1 if count == 1 else _SMALL_BATCH if count < _LARGE_BATCH // 4 else _LARGE_BATCH
    pieces = (np.resize(np.arange(n, min(n + size, count)), size) for n in range(0, count, size))
    answers = [ask(*(each if each is None else each[rows] for each in batch)) for rows in pieces]
    return np.concatenate(answers)[:count]
