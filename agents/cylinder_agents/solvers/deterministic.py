"""Play without chance: a graph of moves, and the MDP that pays a reward for each of its events."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy

from cylinder_agents.core.task import END, Array
from cylinder_agents.solvers.mdp import ALL, MDP, Rows, Sparse, steps_to


class MoveTable(NamedTuple):
    """Each array is rows by keys."""

    successors: Array
    """The next row, or END if the move wins."""
    events: Array


class MoveGraph:
    """Where each key leads from each row. A subclass may work that out in place of a table."""

    has_distances = True
    """Whether `distances` can be had. Otherwise each distance takes a search."""

    def __init__(self, table: MoveTable, starts: range | Array) -> None:
        self.size, self.action_count = table.successors.shape
        self._table, self.starts = table, starts

    @property
    def table(self) -> MoveTable:
        return self._table

    def successors(self, rows: Array) -> Array:
        """For each row and key, the next row or END."""
        return self.table.successors[rows]

    def successor(self, rows: Array, keys: Array) -> Array:
        """The same for just one key in each row."""
        return np.asarray(self.table.successors[rows, keys])

    @cached_property
    def distances(self) -> Array:
        """Unsigned integers: the fewest moves to a win, or the type's maximum if there is none."""
        successors = self.table.successors
        steps = steps_to(edges_of(successors, self.size), np.any(successors == END, axis=1))
        return np.asarray(np.minimum(1 + steps, np.iinfo(np.uint32).max), np.uint32)

    def moves_to_win(self, rows: Array) -> Array:
        """Distances as floats, with 0 for END and infinity where no win is left."""
        found = self.distances.take(rows, mode="wrap")
        # Single precision holds any distance exactly, in half the memory.
        moves = found.astype(np.float32)
        moves[found == np.iinfo(found.dtype).max] = np.inf
        moves[rows == END] = 0
        return moves

    def best_actions(self, rows: Array) -> Array:
        """The first key of a shortest win."""
        return np.asarray(self.moves_to_win(self.successors(rows)).argmin(axis=1))

    def moves_at_least(self, rows: Array) -> Array:
        """A cheap lower bound on the distances, as `Game.moves_at_least` describes it."""
        return np.ones_like(rows)


@dataclass(eq=False)
class DeterministicMDP(MDP):
    graph: MoveGraph
    payoffs: tuple[float, ...]
    """The reward for each event."""

    def __post_init__(self) -> None:
        self.size, self.action_count = self.graph.size, self.graph.action_count
        self.starts = self.graph.starts

    def transitions(self, rows: Array, actions: Array) -> Sparse:
        return edges_of(self.graph.table.successors[rows, actions][:, None], self.size)

    def next_values(self, values: Array, rows: Rows = ALL) -> Array:
        successors = self.graph.table.successors[rows]
        shifts = self.size * np.arange(self.action_count) if values.ndim > 1 else 0
        later: Array = values.take(np.add(successors, shifts))
        later[successors == END] = 0
        return later

    def rewards(self, rows: Rows = ALL) -> Array:
        return np.array(self.payoffs).take(self.graph.table.events[rows])

    def endings(self, rows: Rows = ALL) -> Array:
        return np.asarray(self.graph.table.successors[rows] == END)

    def successor(self, rows: Array, outcomes: Array) -> Array:
        return self.graph.successor(rows, outcomes)

    def can_surely_end(self) -> Array:
        distances = self.graph.distances
        return np.asarray(distances != np.iinfo(distances.dtype).max)

    def _paying(self, payoffs: tuple[float, ...]) -> MDP:
        return replace(self, payoffs=payoffs)


def edges_of(successors: Array, size: int) -> Sparse:
    """A matrix with a 1 for each of each row's successors."""
    goes_on = successors != END
    ends = np.zeros(len(successors) + 1, np.int32)
    np.cumsum(goes_on.sum(axis=1), out=ends[1:])
    entries = np.ones(ends[-1]), successors[goes_on], ends
    return scipy.sparse.csr_array(entries, shape=(len(successors), size))
