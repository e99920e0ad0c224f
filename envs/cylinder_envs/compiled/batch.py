"""How a batch of envs lies in memory."""

import math
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cylinder_envs.core.parts import Parts
from cylinder_envs.core.state import flatten
from cylinder_envs.core.sticky import threshold_of

Array: TypeAlias = NDArray[Any]

LANES = 32
"""Envs lie in blocks of this many, with one column for each field.

So one instruction can work on a field of many envs, and the compiler can see that no two columns
overlap.
"""

# The columns of a block. The state's fields follow them. Keys and events are stored plus one, with
# 0 for none.
KEY, EVENT, STATE = range(3)

ENDED = -1
"""In place of a count of moves: the episode is over and no new one has begun."""


class Setups(NamedTuple):
    """The constants that playing and observing need."""

    setup: Any
    observer_setup: Any
    display_span: int


class Batch(NamedTuple):
    """Everything that lasts from one step to the next."""

    setups: Setups
    first_start: int
    start_count: int
    move_limit: int
    slip_threshold: int
    payoffs: Array
    """For each entry of the column EVENT."""
    blocks: Array
    moves: Array
    deals: Array
    """Each env's stream of random numbers for its starts."""
    slips: Array
    """And that for the sticky keys of this episode."""
    notes: Array


class Outputs(NamedTuple):
    """What a step returns."""

    rows: Array
    masks: Array
    rewards: Array
    terminated: Array
    truncated: Array
    won: Array
    pressed: Array
    """Filled only with sticky keys."""


def blank_batch(parts: Parts, count: int, move_limit: int) -> Batch:
    world, observation, reward = parts
    # Lanes that have no env are moved with the rest, so they too must hold a real state.
    fields = flatten(world.start_at(world.starts.start))
    lane = np.array([0] * STATE + fields, world.field_type or np.int64)
    return Batch(
        setups=Setups(world.setup, observation.observer.setup, observation.display.span),
        first_start=world.starts.start,
        start_count=len(world.starts),
        move_limit=move_limit,
        slip_threshold=threshold_of(world.sticky),
        payoffs=np.array([0, *reward.payoffs], dtype=np.float64),
        blocks=np.tile(lane.repeat(LANES), (math.ceil(count / LANES), 1)),
        moves=np.zeros(count, dtype=np.int64),
        deals=np.zeros(count, dtype=np.int64),
        slips=np.zeros(count, dtype=np.int64),
        notes=np.zeros((count, observation.observer.notes_size), dtype=np.uint8),
    )


def fields_of(batch: Batch) -> Array:
    """Each env's flattened state."""
    by_env = _columns(batch)[:, STATE:].transpose(0, 2, 1)
    return by_env.reshape(-1, by_env.shape[-1])[: len(batch.moves)]


def set_fields(batch: Batch, envs: Array, fields: list[list[int]]) -> None:
    if fields:
        _columns(batch)[envs // LANES, STATE:, envs % LANES] = fields


def _columns(batch: Batch) -> Array:
    return batch.blocks.reshape(len(batch.blocks), -1, LANES)
