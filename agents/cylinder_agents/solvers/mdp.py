"""A Markov decision process as arrays. Its rows may be states, beliefs, or states with a memory."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import scipy  # its parts load on first use, which keeps `solve --start` quick

from cylinder_agents.core.task import Array
from cylinder_envs.compiled.threads import in_blocks
from cylinder_envs.core.rules import NO_ACTION
from cylinder_envs.support.errors import CylinderError

Sparse: TypeAlias = Any
"""One of SciPy's sparse arrays."""

WIN = -1
"""In place of a successor's row: the move wins."""

MAX_TABLE_STATES = 12_000_000
"""The most for which a whole transition table is held in memory."""


class UnsolvableError(CylinderError):
    """An exact answer does not exist, or would pass a stated limit."""


def require_table_of(states: int, what: str = "A transition table") -> None:
    if states > MAX_TABLE_STATES:
        raise UnsolvableError(
            f"{what} is limited to {MAX_TABLE_STATES:,} states, and this game has {states:,}."
        )


@dataclass(frozen=True, eq=False)
class MDP:
    """A key has an *outcome*: a successor and an event. A reward is a number for each event.

    The tables go by the key that is pressed, and the methods by the action that is chosen. The two
    differ only with sticky keys.
    """

    successors: Array
    """For each outcome. Without `chance` an action has just one, and this is rows by actions."""
    events: Array
    starts: Array
    """The row of each start. All are equally likely."""
    action_count: int
    chance: Sparse | None = None
    """For each row and action in turn, the probability of each outcome."""
    sticky: float = 0.0
    last_keys: Array | None = None
    """With sticky keys, the key that each row may press again, or NO_ACTION."""

    @property
    def size(self) -> int:
        choices = self.successors.size if self.chance is None else self.chance.shape[0]
        return int(choices // self.action_count)

    def start_distribution(self) -> Array:
        return np.bincount(self.starts, minlength=self.size) / len(self.starts)

    def mean(self, by_outcome: Array) -> Array:
        """For each row and action, the mean of a figure that is given for each outcome."""
        means = by_outcome
        if self.chance is not None:
            shape = self.size, self.action_count, *by_outcome.shape[1:]
            means = (self.chance @ by_outcome).reshape(shape)
        return means if self.last_keys is None else as_chosen(means, self.last_keys, self.sticky)

    def rewards(self, payoffs: tuple[float, ...]) -> Array:
        """For each row and action, the reward to expect."""
        return self.mean(_looked_up(np.array(payoffs, dtype=np.float64), self.events))

    def next_values(self, values: Array) -> Array:
        """For each row and action, the value to expect of the next row. A win leaves none."""
        after_win = np.zeros_like(values[:1])
        return self.mean(_looked_up(np.concatenate([values, after_win]), self.successors))

    def next_values_of(self, key: int, values: Array) -> Array:
        """The same for each row, if this one key is pressed."""
        if self.chance is None:
            return _looked_up(np.append(values, 0), self.successors[:, key])
        return np.asarray(
            self.chance[key :: self.action_count] @ np.append(values, 0)[self.successors]
        )

    def transition_matrix(self, policy: Array) -> Sparse:
        """The chance of going from each row to each. What a row lacks of 1 is its chance to win."""
        if self.last_keys is not None:
            policy = _as_pressed(policy, self.last_keys, self.sticky)
        if self.chance is None:
            return _matrix(policy, self.successors, self.size)
        choices = np.arange(policy.size).reshape(policy.shape)
        ends = _matrix(np.ones((len(self.successors), 1)), self.successors[:, None], self.size)
        return _matrix(policy, choices, policy.size) @ self.chance @ ends

    def moves_to_win(self, allowed: Array | None = None) -> Array:
        """The fewest of the allowed moves that can win from each row, if chance is kind."""
        wins = self.wins() > 0
        allowed = np.ones_like(wins) if allowed is None else allowed
        wins_at_once = np.asarray((wins & allowed).any(axis=1))
        return 1 + steps_to(self.transition_matrix(allowed), wins_at_once)

    def wins(self) -> Array:
        """For each row and action, the chance that it wins at once."""
        return self.mean(self.successors == WIN)

    def can_surely_win(self, allowed: Array | bool = True) -> Array:
        """The rows from which some policy of allowed moves wins with probability 1."""
        can_win = np.ones(self.size, dtype=np.bool_)
        while True:
            is_safe = (self.next_values(~can_win) == 0) & allowed
            before, can_win = can_win, np.isfinite(self.moves_to_win(is_safe))
            if np.array_equal(before, can_win):
                return can_win


def as_chosen(by_pressed: Array, last_keys: Array, sticky: float) -> Array:
    """From a figure for each row and pressed key, its mean for each row and chosen action."""
    rows = np.flatnonzero(last_keys != NO_ACTION)
    means = by_pressed.astype(np.float64)
    means[rows] = (1 - sticky) * means[rows] + sticky * means[rows, last_keys[rows]][:, None]
    return means


def _as_pressed(policy: Array, last_keys: Array, sticky: float) -> Array:
    """From the chance to choose each action, the chance to press each key."""
    rows = np.flatnonzero(last_keys != NO_ACTION)
    chances = policy * np.where(last_keys == NO_ACTION, 1, 1 - sticky)[:, None]
    chances[rows, last_keys[rows]] += sticky * policy[rows].sum(axis=1)
    return np.asarray(chances)


def steps_to(graph: Sparse, targets: Array) -> Array:
    """The fewest edges from each node to one where `targets` is true, or infinity."""
    if not targets.any():
        return np.full(len(targets), np.inf)
    steps: Array = scipy.sparse.csgraph.dijkstra(
        graph.T, indices=np.flatnonzero(targets), unweighted=True, min_only=True
    )
    return steps


def _looked_up(table: Array, places: Array) -> Array:
    """`table[places]`, on every core and without a copy of all the places in 64 bits."""
    found = np.empty(places.shape + table.shape[1:], table.dtype)
    in_blocks(lambda block: table.take(places[block], 0, found[block], "wrap"), len(places))
    return found


def _matrix(weights: Array, columns: Array, width: int) -> Sparse:
    """Each row's weights in its columns, but for those that are zero or lead to a win."""
    kept = (weights > 0) & (columns != WIN)
    ends = np.zeros(len(kept) + 1, dtype=np.int32)
    np.cumsum(sum(column.astype(np.int32) for column in kept.T), out=ends[1:])
    entries = (
        weights[kept].astype(np.float64, copy=False),
        columns[kept].astype(np.int32, copy=False),
    )
    matrix = scipy.sparse.csr_array((*entries, ends), shape=(len(kept), width))
    matrix.sum_duplicates()  # SciPy's search for cycles never ends if an edge is there twice
    return matrix
