"""A policy in an MDP is a Markov chain, and its values and occupancy are sums of matrix powers."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from cylinder_agents.core.task import Array
from cylinder_agents.solvers.mdp import Sparse, UnsolvableError, steps_to
from cylinder_agents.solvers.series import power_series, powers


@dataclass(frozen=True, eq=False)
class MarkovChain:
    matrix: Sparse
    """The chance of going from each row to each."""
    may_end: Array
    """Whether the move from each row can end the episode."""

    def values(self, gains: Array, discount: float, horizon: int | None) -> Array:
        """The discounted sums to expect from each row. Each column of `gains` is one reward."""
        if discount < 1 or horizon is not None or not self.is_trapped.any():
            return power_series(self.matrix, gains, discount, horizon)
        trapped = self.is_trapped[:, None]
        values = power_series(self._until_trapped(), np.where(trapped, 0, gains), 1, None)
        for column, endless in zip(values.T, (gains * trapped).T, strict=True):
            rises, sinks = (
                np.isfinite(steps_to(self.matrix, s)) for s in (endless > 0, endless < 0)
            )
            if (rises & sinks).any():
                raise UnsolvableError(
                    "This policy can loop for ever through both gains and losses, so its rewards "
                    "add up to no one number. Give a gamma below 1, or a horizon."
                )
            column[rises], column[sinks] = np.inf, -np.inf
        return values

    def occupancy(self, first: Array, discount: float, horizon: int | None) -> Array:
        """The discounted visits to expect in each row, from the distribution `first`."""
        if discount < 1 or horizon is not None or not self.is_trapped.any():
            return power_series(self.matrix.T, first[:, None], discount, horizon)[:, 0]
        visits = self.arrivals(first)
        visits[self.is_trapped & np.isfinite(steps_to(self.matrix.T, first > 0))] = np.inf
        return visits

    def arrivals(self, first: Array) -> Array:
        """The visits to expect until a trap is reached. In a trap, the chance to enter it there."""
        return power_series(self._until_trapped().T, first[:, None], 1, None)[:, 0]

    def distributions(self, first: Array) -> Iterator[Array]:
        """The chance to be in each row, after no move, one move, and so on."""
        return powers(self.matrix.T, first)

    def rewards_ahead(self, gains: Array) -> Iterator[Array]:
        """From each row, the reward to expect of the first move, the second, and so on."""
        return powers(self.matrix, gains)

    @cached_property
    def traps(self) -> Array:
        """A number for each set of rows that play never leaves, and -1 for the other rows."""
        count, labels = scipy.sparse.csgraph.connected_components(self.matrix, connection="strong")
        sources = np.repeat(labels, np.diff(self.matrix.indptr))
        has_exit = np.zeros(count, dtype=np.bool_)
        has_exit[sources[sources != labels[self.matrix.indices]]] = True
        has_exit[labels[self.may_end]] = True
        return np.where(has_exit[labels], -1, labels)

    @property
    def is_trapped(self) -> Array:
        return self.traps >= 0

    def _until_trapped(self) -> Sparse:
        """The chain in which a trap ends the episode, so that all its sums are finite."""
        return scipy.sparse.diags_array((~self.is_trapped).astype(np.float64)) @ self.matrix
