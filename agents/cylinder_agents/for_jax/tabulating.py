"""Lays out an env's moves, observations and starts as flat arrays, so that play is only look-ups.

The states keep their numbers in the solved model. That has no state after an ending, so more are
added at the end, for what the env shows there.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from functools import cache
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from gymnasium.spaces import Discrete, Space

from cylinder_agents.core.table import TableTask
from cylinder_agents.core.task import END, MOVE_LIMIT, Array, FiniteTask, Task, numbers_in
from cylinder_agents.solvers import posing
from cylinder_agents.solvers.exploring import state_space
from cylinder_agents.solvers.mdp import UnsolvableError, require_table_of
from cylinder_agents.solvers.space import StateSpace
from cylinder_agents.tables.envs import EnvLike, is_foreign, made_env, read_env, task_of
from cylinder_envs.core.rules import NO_ACTION
from cylinder_envs.core.state import flatten
from cylinder_envs.support import progress

MAX_OBSERVATION_BYTES = 1_000_000_000
MAX_INT = 2**31 - 1

_BLOCK_ENTRIES = 1 << 20
_WORTH_A_BATCH = 500_000  # states

Show = Callable[[Array], tuple[Array, Array]]
"""From rows to their observations and masks."""


class Tables(NamedTuple):
    """A *threshold* is the chance of all the choices before one, out of 2**32."""

    starts: Any
    successors: Any
    """For each outcome, the next state. The outcomes go by state, and then by action."""
    events: Any
    """For each outcome, the place of its reward in `payoffs`."""
    payoffs: Any
    observations: Any
    """For each row. They are packed as bits if all are 0 or 1."""
    masks: Any
    """For each row, packed as bits."""
    key_marks: Any = None
    """What no last key, and then each key, adds to an observation, if any adds something."""
    start_thresholds: Any = None
    """None if the starts are equally likely."""
    firsts: Any = None
    """Where the outcomes of each state and action begin. None if each has only one."""
    thresholds: Any = None
    """With `firsts`, one for each outcome."""


class Layout(NamedTuple):
    """What must be known of the tables before code that reads them can be compiled."""

    task: FiniteTask
    playing_states: int
    """The states from this one on come after an ending."""
    is_packed: bool
    rows_per_state: int = 1
    """Above 1, a state has a row for no last key, and then one for each key."""
    most_outcomes: int = 1
    """Of any state and action."""
    sticky: float = 0.0


def tabulate(env: EnvLike, options: Mapping[str, Any]) -> tuple[Layout, Tables]:
    """Raises UnsolvableError, with the limit or the cause, if the env does not fit a table."""
    source: Any = env
    if isinstance(env, str) and is_foreign(env):  # made here, to keep hold of its own P
        source = made_env(env, {name: v for name, v in options.items() if name != MOVE_LIMIT})
        options = {name: v for name, v in options.items() if name == MOVE_LIMIT}
    task = task_of(*read_env(source, options))
    try:
        if isinstance(task, TableTask):
            return _tabulate_table(task, source.unwrapped.P)
        assert isinstance(task, Task)
        return _tabulate_game(task)
    except UnsolvableError as reason:
        raise UnsolvableError(f"{task.env} does not fit the tables for JAX. {reason}") from None


def _tabulate_game(task: Task) -> tuple[Layout, Tables]:
    posing.require_short_memory(task)
    posing.require_reward_by_state(task)
    space, keys = state_space(task.world), np.arange(NO_ACTION, task.action_count)
    require_table_of(space.size)
    _require_narrow(task.observation_space)
    # Notes may show the last key in any way. Without them it only adds a mark, which needs no rows.
    has_notes = task.observation.observer.note is not None
    if has_notes:
        posing.observed(posing.state_problem(task), task)  # which checks the notes in every state
    observe, rows_per_state = task.observer(), len(keys) if has_notes else 1
    marked, _ = observe(space.fields_of(np.zeros_like(keys)), keys)
    _require_room(space.size * rows_per_state, _stored(marked, _are_bits(marked)))
    marks = marked - marked[0] if task.observation.shows_pressed and not has_notes else None

    (successors, events), show_after = _own_moves(space), _showing_moves(task, space)
    wins = np.flatnonzero(successors == END)
    successors[wins] = space.size + np.arange(len(wins))

    def show_in_play(rows: Array) -> tuple[Array, Array]:
        states, places = np.divmod(rows, rows_per_state)
        return observe(space.fields_of(states), keys[places])

    def show_won(rows: Array) -> tuple[Array, Array]:
        states, pressed = np.divmod(wins[rows // rows_per_state], task.action_count)
        shown, masks = show_after(states, pressed)
        return shown if marks is None else shown - marks[pressed + 1], masks

    parts = (show_in_play, space.size * rows_per_state), (show_won, len(wins) * rows_per_state)
    observations, masks, is_packed = _gathered(parts)
    starts, payoffs = numbers_in(space.starts).astype(np.int32), np.array(task.reward.payoffs)
    tables = Tables(starts, successors, events, payoffs, observations, masks, marks)
    return Layout(task, space.size, is_packed, rows_per_state, sticky=task.world.sticky), tables


def _own_moves(space: StateSpace) -> tuple[Array, Array]:
    """The flat successors and events. A copy builds them, since a space would keep its own."""
    successors, events = copy(space).table
    own = _aligned((successors.size,), successors.dtype), _aligned((events.size,), events.dtype)
    own[0][:], own[1][:] = successors.ravel(), events.ravel()
    return own


def _showing_moves(task: Task, space: StateSpace) -> Callable[[Array, Array], tuple[Array, Array]]:
    """A function from states and a key for each, to the observations and masks after those."""
    batch_of = cache(task.batch)

    def in_a_batch(states: Array, keys: Array) -> tuple[Array, Array]:
        batch = batch_of(len(states))
        batch.begin(states, seeds=np.zeros_like(states))
        return batch.step(keys)[:2]

    def one_by_one(states: Array, keys: Array) -> tuple[Array, Array]:
        moves = map(task.world.move, map(space.state_at, states.tolist()), keys.tolist())
        return task.observer()(np.array([flatten(reached) for reached, _ in moves]), keys)

    # Only in a numbered game can an episode begin in any state.
    return in_a_batch if task.world.numbering and space.size > _WORTH_A_BATCH else one_by_one


def _tabulate_table(task: TableTask, model: Any) -> tuple[Layout, Tables]:
    _require_narrow(task.observation_space)
    table = task.table
    # The solved model counts endings that pay alike as one, though each may show something else.
    goes_on = ~table.terminations
    columns = table.state_actions, table.chances, table.successors, table.rewards
    endings = [*_endings(task, model)]
    outcomes = np.concatenate([np.stack(columns, axis=1)[goes_on], np.reshape(endings, (-1, 4))])
    state_actions, chances, successors, rewards = outcomes[outcomes[:, 0].argsort(stable=True)].T

    firsts = np.searchsorted(state_actions, np.arange(table.size * table.action_count + 1))
    counts, before = np.diff(firsts), chances.cumsum() - chances
    payoffs, events = np.unique(rewards, return_inverse=True)
    observations, masks, is_packed = _gathered([(task.shown, table.size)] * 2)
    tables = Tables(
        table.starts.astype(np.int32),
        successors.astype(np.int32),
        events.astype(np.int32),
        payoffs,
        observations,
        masks,
    )
    if (starts := table.start_chances) is not None:
        tables = tables._replace(start_thresholds=thresholds_of(starts.cumsum() - starts))
    if counts.max() > 1:
        thresholds = thresholds_of(before - before[firsts[:-1]].repeat(counts))
        tables = tables._replace(firsts=firsts.astype(np.int32), thresholds=thresholds)
    return Layout(task, table.size, is_packed, most_outcomes=int(counts.max())), tables


def _endings(task: TableTask, model: Any) -> Iterator[tuple[int, float, int, float]]:
    """(state and action, chance, successor, reward) of each ending that `P` lists.

    The successor is the table's size, plus the state that it ends in. Where `P` names none, that is
    the state that it left.
    """
    table = task.table
    for state_action in np.unique(table.state_actions[table.terminations]).tolist():
        state, action = divmod(state_action, table.action_count)
        for chance, reached, reward, ends in model[state][action] or [(1, state, 0, True)]:
            if ends and chance:
                is_state = isinstance(reached, Integral) and 0 <= int(reached) < table.size
                yield state_action, chance, table.size + (reached if is_state else state), reward


def thresholds_of(chances: Any) -> Array:
    return np.asarray(np.clip(np.multiply(chances, 2.0**32), 0, 2**32 - 1), np.uint32)


def _gathered(parts: Sequence[tuple[Show, int]]) -> tuple[Array, Array, bool]:
    """The observations and masks of so many rows of each part, and whether all are packed."""
    samples, total = parts[0][0](np.arange(1)), sum(count for _, count in parts)
    block = max(1, _BLOCK_ENTRIES // samples[0].size)

    def blocks() -> Iterator[tuple[Array, Array]]:
        for show, count in parts:
            for first in range(0, count, block):
                yield show(np.arange(first, min(first + block, count)))

    def gather(packs: bool) -> tuple[Array, Array, bool]:
        likes, done = (_stored(samples[0], packs), _stored(samples[1], True)), 0
        _require_room(total, likes[0])
        observations, masks = (_aligned((total, *like.shape[1:]), like.dtype) for like in likes)
        for shown, useful in blocks():
            if packs and not _are_bits(shown):
                return gather(packs=False)
            _require_narrow_numbers(shown)
            rows = slice(done, done := done + len(shown))
            observations[rows], masks[rows] = _stored(shown, packs), _stored(useful, True)
            advance(len(shown))
        return observations, masks, packs

    with progress.bar("Listing every observation", total) as advance:
        return gather(_are_bits(samples[0]))


def _aligned(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    """An empty array that begins at a multiple of 64 bytes, which JAX on a CPU need not copy."""
    size = math.prod(shape) * dtype.itemsize
    room = np.empty(size + 64, np.uint8)
    return room[-room.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def _are_bits(observations: Array) -> bool:
    return bool(((observations == 0) | (observations == 1)).all())


def _stored(values: Array, packs: bool) -> Array:
    if packs:
        return np.packbits(values.reshape(len(values), -1) != 0, axis=1)
    return values


def _require_narrow(space: Space[Any]) -> None:
    """JAX would silently wrap an index past 32 bits."""
    if isinstance(space, Discrete) and (largest := space.start + space.n - 1) > MAX_INT:
        raise UnsolvableError(f"Its index runs to {largest:,}, and the limit is {MAX_INT:,}.")


def _require_narrow_numbers(shown: Array) -> None:
    """The same for the whole numbers in an array, whose space may have far looser bounds."""
    if shown.dtype == np.int64 and (largest := np.abs(shown).max()) > MAX_INT:
        raise UnsolvableError(f"Its observations run to {largest:,}, and the limit is {MAX_INT:,}.")


def _require_room(count: int, some: Array) -> None:
    """For so many observations, if all are stored as these are."""
    if (needed := count * some[:1].nbytes) > MAX_OBSERVATION_BYTES:
        raise UnsolvableError(
            f"Its observations would take {needed / 1e6:,.0f} MB, and the limit is "
            f"{MAX_OBSERVATION_BYTES / 1e6:,.0f} MB. Choose a smaller observation or a smaller env."
        )
