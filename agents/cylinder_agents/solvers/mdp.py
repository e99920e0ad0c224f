"""The one model behind every exact figure: a finite Markov decision process (MDP).

Its states are called *rows*, since a row may be an env's state, a belief, or either of those with
the last key. `rows` is always an array of row numbers, or a slice.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, TypeAlias

import numpy as np
import scipy  # its parts load on first use, which keeps `solve --start` quick

from cylinder_agents.core.task import END, Array, numbers_in
from cylinder_envs.compiled.threads import in_blocks
from cylinder_envs.support.errors import CylinderError

Sparse: TypeAlias = Any
"""One of SciPy's sparse arrays."""
Rows: TypeAlias = Array | slice

ALL = slice(None)
MAX_TABLE_STATES = 12_000_000
"""The most for which a whole transition table is held in memory."""

_BLOCK = 1 << 15


class UnsolvableError(CylinderError):
    """An exact answer does not exist, or would pass a stated limit."""


def require_table_of(states: int, what: str = "A transition table") -> None:
    if states > MAX_TABLE_STATES:
        raise UnsolvableError(
            f"{what} is limited to {MAX_TABLE_STATES:,} states, and this game has {states:,}."
        )


class MDP(ABC):
    """Transitions, rewards and a start distribution. Each subclass stores them as suits it."""

    size: int
    action_count: int
    starts: range | Array
    """The rows in which an episode may begin."""
    start_chances: Array | None = None
    """None if those are equally likely."""
    endings_are_wins = True
    """False if nothing is known of how an episode ended but its rewards."""

    @abstractmethod
    def transitions(self, rows: Array, actions: Array) -> Sparse:
        """For each row with its action, the chance of each next row. What is lacking of 1 ends."""

    @abstractmethod
    def next_values(self, values: Array, rows: Rows = ALL) -> Array:
        """Rows by actions: the value to expect of the next row, where an ending is worth 0.

        `values` has one for each row, or is actions by rows if it depends on the action.
        """

    @abstractmethod
    def rewards(self, rows: Rows = ALL) -> Array:
        """Rows by actions: the reward to expect."""

    @abstractmethod
    def endings(self, rows: Rows = ALL) -> Array:
        """Rows by actions: the chance that the episode ends."""

    @abstractmethod
    def successor(self, rows: Array, outcomes: Array) -> Array:
        """The next row, or END, given what came of each move in play: see `Played.outcomes`."""

    @abstractmethod
    def _paying(self, payoffs: tuple[float, ...]) -> "MDP": ...

    def paying(self, payoffs: tuple[float, ...]) -> "MDP":
        """The same MDP, with this reward for each of a game's events."""
        if payoffs not in self.derived:
            self.derived[payoffs] = self._paying(payoffs)
        return self.derived[payoffs]  # type: ignore[no-any-return]

    @cached_property
    def derived(self) -> dict[Any, Any]:
        """What has been worked out from this MDP, kept for as long as it is."""
        return {}

    @property
    def deciding_rows(self) -> int:
        """Best actions need be found only for the rows below this: row r has those of r % this."""
        return self.size

    def start_distribution(self) -> Array:
        weights = np.bincount(numbers_in(self.starts), self.start_chances, self.size)
        return np.asarray(weights / weights.sum())

    def action_values(self, values: Array, discount: float, rows: Rows = ALL) -> Array:
        """The Bellman back-up: each action's reward, and the discounted `values` after it."""
        return np.asarray(self.rewards(rows) + discount * self.next_values(values, rows))

    def best_values(self, values: Array, discount: float) -> Array:
        """The back-up of each row's best action."""
        return by_blocks(
            lambda rows: best_of(self.action_values(values, discount, rows)), self.size
        )

    def can_surely_end(self) -> Array:
        """The rows from which some policy ends with probability 1."""
        can_end = np.ones(self.size, dtype=np.bool_)
        while True:
            is_safe = self._may_reach(~can_end) == 0
            before, can_end = can_end, self.soonest_endings(is_safe) >= 0
            if np.array_equal(before, can_end):
                return can_end

    def soonest_endings(self, allowed: Array, goals: Array | None = None) -> Array:
        """Each row's allowed action that can end soonest if chance is kind, or -1 if none can.

        With `goals`, it is the way to one of those rows instead.
        """
        actions = np.full(self.size, -1)
        if goals is None:
            leads_on = by_blocks(lambda rows: self.endings(rows) > 0, self.size) & allowed
        else:
            leads_on = self._may_reach(goals) & allowed
        while (found := leads_on.any(axis=1) & (actions < 0)).any():
            actions[found] = leads_on[found].argmax(axis=1)
            leads_on = self._may_reach(found) & allowed
        return actions

    def _may_reach(self, targets: Array) -> Array:
        return by_blocks(lambda rows: self.next_values(targets, rows) > 0, self.size)


@dataclass(frozen=True, eq=False)
class SparseMDP(MDP):
    """An MDP as a list of outcomes. Each array below has an entry for each outcome."""

    size: int
    action_count: int
    starts: range | Array
    state_actions: Array
    """The row that it happens in, times the number of actions, plus the action."""
    chances: Array
    successors: Array
    """The next row, or END."""
    events: Array
    payoffs: Array
    """The reward for each event."""
    start_chances: Array | None = None
    endings_are_wins: bool = True

    def transitions(self, rows: Array, actions: Array) -> Sparse:
        return self._matrix[rows * self.action_count + actions]

    def next_values(self, values: Array, rows: Rows = ALL) -> Array:
        matrix = self._matrix if values.ndim == 1 else self._matrix_by_action
        if not (isinstance(rows, slice) and len(range(self.size)[rows]) == self.size):
            firsts = numbered(rows, self.size) * self.action_count
            matrix = matrix[np.add.outer(firsts, np.arange(self.action_count)).ravel()]
        return np.reshape(matrix @ values.ravel(), (-1, self.action_count))

    def rewards(self, rows: Rows = ALL) -> Array:
        return self._rewards[rows]

    def endings(self, rows: Rows = ALL) -> Array:
        return self._endings[rows]

    def successor(self, rows: Array, outcomes: Array) -> Array:
        return self.successors[outcomes]

    def _paying(self, payoffs: tuple[float, ...]) -> MDP:
        return replace(self, payoffs=np.array(payoffs))

    @cached_property
    def _rewards(self) -> Array:
        return self._mean(self.payoffs[self.events])

    @cached_property
    def _endings(self) -> Array:
        return self._mean(self.successors == END)

    @cached_property
    def _matrix(self) -> Sparse:
        return self._chances_of(self.successors, self.size)

    @cached_property
    def _matrix_by_action(self) -> Sparse:
        columns = self.state_actions % self.action_count * self.size + self.successors
        return self._chances_of(columns, self.action_count * self.size)

    def _chances_of(self, columns: Array, width: int) -> Sparse:
        goes_on, height = self.successors != END, self.size * self.action_count
        places = self.state_actions[goes_on], columns[goes_on]
        return scipy.sparse.csr_array((self.chances[goes_on], places), shape=(height, width))

    def _mean(self, by_outcome: Array) -> Array:
        sums = np.bincount(
            self.state_actions, self.chances * by_outcome, self.size * self.action_count
        )
        return sums.reshape(self.size, -1)


def numbered(rows: Rows, size: int) -> Array:
    return numbers_in(range(size)[rows]) if isinstance(rows, slice) else rows


def by_blocks(figure: Callable[[slice], Array], size: int) -> Array:
    """A figure for every row, worked out on every core, with little memory beside the result."""
    first = figure(slice(0, min(size, _BLOCK)))  # alone, since it may build tables on every core
    if size <= _BLOCK:
        return first
    whole = np.empty((size, *first.shape[1:]), first.dtype)

    def fill(block: slice) -> None:
        whole[block] = figure(block) if block.start else first

    in_blocks(fill, size, _BLOCK)
    return whole


def best_of(by_action: Array) -> Array:
    """`max(axis=1)`, which is several times slower over so few columns."""
    return np.asarray(reduce(np.maximum, by_action.T))


def steps_to(graph: Sparse, targets: Array) -> Array:
    """The fewest edges from each node to one where `targets` is true, or infinity."""
    if not targets.any():
        return np.full(len(targets), np.inf)
    edges = graph.T.tocsr()
    edges.indices, edges.indptr = scipy.sparse.safely_cast_index_arrays(edges)
    steps: Array = scipy.sparse.csgraph.dijkstra(
        edges, indices=np.flatnonzero(targets), unweighted=True, min_only=True
    )
    return steps
