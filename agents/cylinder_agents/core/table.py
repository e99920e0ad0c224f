"""A task in any env that has a table `P`. Once that is checked, play needs only the table."""

import hashlib
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from gymnasium import Space, spaces

from cylinder_agents.core.task import MOVE_LIMIT, Array, Batch, FiniteTask, Observe, Starts, Step
from cylinder_envs.core import rng
from cylinder_envs.support.errors import CylinderError, quoted

OWN_REWARD = "own"
UNLIMITED_PLAY = 1000
"""Where play is stopped in an env that has no move limit."""


@dataclass(frozen=True, eq=False)
class Table:
    size: int
    action_count: int
    starts: Array
    start_chances: Array | None
    """None if the starts are equally likely."""
    observations: Array
    """What the env shows in each state."""
    observation_space: Space[Any]
    masks: Array

    state_actions: Array
    """For each outcome, in order: its state times the number of actions, plus its action."""
    chances: Array
    successors: Array
    """The next state. After an ending, the same state again."""
    rewards: Array
    terminations: Array

    @cached_property
    def firsts(self) -> Array:
        """The first outcome of each state and action, and then the number of outcomes."""
        return np.searchsorted(self.state_actions, np.arange(self.size * self.action_count + 1))

    @cached_property
    def in_play(self) -> Array:
        """Whether a start leads to each state. A hole of FrozenLake is never played in."""
        is_reached, frontier = np.zeros(self.size, np.bool_), self.starts.tolist()
        firsts, successors = self.firsts[:: self.action_count].tolist(), self.successors.tolist()
        while frontier:
            if not is_reached[state := frontier.pop()]:
                is_reached[state] = True
                frontier += successors[firsts[state] : firsts[state + 1]]
        return is_reached

    @cached_property
    def has_lookalikes(self) -> bool:
        """Whether different states in play show the same."""
        shown = self.observations[self.in_play]
        return len(np.unique(shown, axis=0)) < len(shown)

    @cached_property
    def digest(self) -> str:
        """Equal for tables of the same game."""
        parts = [part for f in fields(self) if isinstance(part := vars(self)[f.name], np.ndarray)]
        return hashlib.sha256(b"".join(part.tobytes() for part in parts)).hexdigest()[:12]

    def drawn(self, state_actions: Array, uniform: Array) -> Array:
        """An outcome of each state and action, decided by a number from 0 to 1."""
        first, end = self.firsts[state_actions], self.firsts[state_actions + 1]
        outcomes = np.searchsorted(self._thresholds, self._thresholds[first] + uniform, "right") - 1
        return np.asarray(np.clip(outcomes, first, end - 1))

    @cached_property
    def _thresholds(self) -> Array:
        return np.concatenate([[0], self.chances.cumsum()])


@dataclass(frozen=True)
class TableTask(FiniteTask):
    env: str
    table: Table
    move_limit: int
    has_limit: bool
    given: dict[str, Any] = field(hash=False)
    """The options that differ from the id's own."""
    wrappers: tuple[str, ...]
    """The names of those that the env was checked with."""
    shows_numbers: bool = False
    """Whether the states' numbers are observed, in place of what the env shows."""

    @property
    def horizon(self) -> int | None:
        return self.move_limit if self.has_limit else None

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(map(str, range(self.table.action_count)))

    @property
    def observation_space(self) -> Space[Any]:
        numbers = spaces.Discrete(self.table.size)
        return numbers if self.shows_numbers else self.table.observation_space

    @property
    def observes(self) -> str:
        return "index" if isinstance(self.observation_space, spaces.Discrete) else "features"

    @property
    def options(self) -> dict[str, Any]:
        return self.given | ({MOVE_LIMIT: self.move_limit} if self.has_limit else {})

    @property
    def changed_options(self) -> dict[str, Any]:
        return self.given

    @property
    def world_options(self) -> dict[str, Any]:
        return {"table": self.table.digest}

    @property
    def reward_name(self) -> str:
        return OWN_REWARD

    @property
    def possible_rewards(self) -> tuple[Array, Array]:
        rewards, ends = self.table.rewards, self.table.terminations
        return np.unique(rewards[~ends]), np.unique(rewards[ends])

    @property
    def has_chance(self) -> bool:
        return len(self.table.state_actions) > self.table.size * self.table.action_count

    @property
    def is_partially_observed(self) -> bool:
        return self.table.has_lookalikes and not self.shows_numbers

    @property
    def starts(self) -> Array:
        return self.table.starts

    @property
    def start_chances(self) -> Array | None:
        return self.table.start_chances

    def start_at(self, number: int) -> int:
        return number

    def write_start(self, state: Any) -> int:
        return int(state)

    def draw_starts(self, count: int, seed: "int | np.random.Generator") -> Array:
        # Not the plain seed, whose very numbers a user's policy may be drawing.
        random = np.random.default_rng([seed, 1] if isinstance(seed, int) else seed)
        return random.choice(self.starts, count, p=self.start_chances)

    def batch(self, count: int) -> Batch:
        return _TableBatch(self)

    def observer(self) -> Observe:
        return lambda fields, _last_keys: self.shown(fields[:, 0])

    def shown(self, states: Array) -> tuple[Array, Array]:
        observations = states if self.shows_numbers else self.table.observations[states]
        return observations, self.table.masks[states]

    def rewards_along(self, starts: list[Any], outcomes: Array) -> Array:
        return self.table.rewards[outcomes]

    def seen_raw(self, reveal: bool = False, pressed: bool = False) -> Self:
        return replace(self, shows_numbers=True)

    def indexed(self) -> Self:
        return self.seen_raw()

    def paying(self, reward: str) -> Self:
        if reward != self.reward_name:
            raise CylinderError(f"{self.env} has only its own reward, and no {quoted(reward)}.")
        return self

    def stopped_after(self, moves: int) -> Self:
        return replace(self, move_limit=moves)


class _TableBatch:
    def __init__(self, task: TableTask) -> None:
        self._task = task

    def begin(self, starts: Starts, seeds: Array) -> tuple[Array, Array]:
        self._states, self._streams = np.array(starts, np.int64), seeds.astype(np.uint64)
        return self._task.shown(self._states)

    def step(self, actions: Array) -> Step:
        table, draw = self._task.table, rng.draw  # whose arithmetic suits arrays too
        self._streams, drawn = draw(self._streams)  # type: ignore[arg-type, assignment]
        state_actions = self._states * table.action_count + actions
        outcomes = table.drawn(state_actions, np.divide(drawn, rng.SPAN))
        self._states = table.successors[outcomes]
        shown = self._task.shown(self._states)
        return Step(*shown, table.rewards[outcomes], table.terminations[outcomes], outcomes)

    @property
    def states(self) -> list[Any]:
        return list(self._states.tolist())
