"""The true values along an agent's play, beside its own estimates, row by row."""

from functools import cached_property

import numpy as np

from cylinder_agents.core.task import Array
from cylinder_agents.evaluation.diagnosis.facts import Figures
from cylinder_agents.evaluation.diagnosis.policy_chain import PolicyChain
from cylinder_agents.solvers.dynamic_programming import TIE, Solution, shortfall
from cylinder_agents.solvers.mdp import best_of, by_blocks
from cylinder_agents.solvers.policy_evaluation import expectation
from cylinder_envs.compiled.threads import blocks

_ROUNDING = 1e-5  # a network's single precision


class Values:
    """Where the player cannot tell rows apart, each figure is its mean over all that it may be."""

    def __init__(
        self, play: PolicyChain, optimum: Solution | None, discount: float, move_limit: int
    ):
        self._play, self._optimum, self._discount = play, optimum, discount
        visits = play.chain.occupancy(play.starts, 1, move_limit)
        self.visited: Array = visits / visits.sum()
        """The share of its moves that it makes in each row, in episodes that end at the limit."""
        own = play.chain.values(play.rewards[:, None], discount, None)[:, 0]
        self.policy_value = self._as_known(own, self.visited)
        self.optimal_value: Array | None = None
        if optimum:
            self.optimal_value = by_blocks(lambda block: optimum.values(play.rows[block]), len(own))
        self.estimate = estimates = play.estimates
        if estimates is not None:
            self.estimate = (
                expectation(play.policy, estimates)
                if estimates.ndim > 1
                else estimates.astype(np.float64)
            )
        self._own = own

    def figures(self, rows: Array, weights: Array) -> Figures:
        def mean(values: Array | None) -> float | None:
            return None if values is None else float(np.average(values, weights=weights))

        def at_rows(values: Array | None) -> Array | None:
            return None if values is None else values[rows]

        own, estimate, optimal = (
            self.policy_value[rows],
            at_rows(self.estimate),
            at_rows(self.optimal_value),
        )
        error = None if estimate is None else estimate - own
        is_above = None
        if estimate is not None and optimal is not None:
            is_above = (estimate > optimal) & ~np.isclose(estimate, optimal, _ROUNDING, _ROUNDING)
        return Figures(
            estimate=mean(estimate),
            policy_value=float(np.average(own, weights=weights)),
            optimal_value=mean(optimal),
            overestimation=mean(error),
            true_error=mean(None if error is None else np.abs(error)),
            bellman_error=mean(at_rows(self._bellman_errors)),
            above_optimal=mean(is_above),
            best_first=mean(at_rows(self.best_first)),
        )

    @cached_property
    def loss(self) -> Array | None:
        """What the moves in each row cost against perfect play. These add up to the whole gap.

        That is the performance difference lemma: each move's shortfall, times its occupancy.
        """
        play, best, discount = self._play, self.optimal_value, self._discount
        if best is None:
            return None
        lost = shortfall(best, play.rewards + discount * (play.chain.matrix @ best))
        if discount < 1:
            occupancy = play.chain.occupancy(play.starts, discount, None)
        else:  # a loop is visited without end, so all that it costs is charged as it is entered
            occupancy = play.chain.arrivals(play.starts)
            lost = np.where(play.chain.is_trapped, shortfall(best, self._own), lost)
        return occupancy * np.where(occupancy > 0, self._as_known(lost, occupancy), 0)

    @cached_property
    def best_first(self) -> Array | None:
        """Whether the action that is ranked first is a best one. Those ranked alike share it."""
        play, optimum = self._play, self._optimum
        if optimum is None:
            return None
        has_action_values = play.estimates is not None and play.estimates.ndim > 1
        ranks = play.estimates if play.estimates is not None and has_action_values else play.policy
        found = np.empty(len(ranks))
        for block in blocks(len(ranks)):
            is_best = optimum.are_best(play.rows[block])
            is_first = ranks[block] == best_of(ranks[block])[:, None]
            found[block] = (is_first & is_best).sum(axis=1) / is_first.sum(axis=1)
        return found

    def gap(self) -> float | None:
        if self.optimal_value is None:
            return None
        rows = np.flatnonzero(self._play.starts)
        lost = shortfall(self.optimal_value[rows], self.policy_value[rows])
        is_rounding = np.abs(lost) <= TIE * np.abs(self.optimal_value[rows])
        return float(self._play.starts[rows] @ np.where(is_rounding, 0, lost))

    def win_error(self, weights: Array) -> float | None:
        rows = np.flatnonzero((weights > 0) & (self._goes_on < _ROUNDING))
        if self.estimate is None or not len(rows):
            return None
        return float(np.average(self.estimate[rows] - self._rewards[rows], weights=weights[rows]))

    def fitted_gamma(self, weights: Array) -> float | None:
        """By least squares, over the moves that do not win."""
        if self.estimate is None:
            return None
        weighted = weights * (self._goes_on > 1 - _ROUNDING) * self._next_estimates
        square = weighted @ self._next_estimates
        return float(weighted @ (self.estimate - self._rewards) / square) if square else None

    @cached_property
    def _bellman_errors(self) -> Array | None:
        if self.estimate is None:
            return None
        return np.asarray(
            np.abs(self._rewards + self._discount * self._next_estimates - self.estimate)
        )

    @cached_property
    def _next_estimates(self) -> Array:
        return self._as_known(self._play.chain.matrix @ self.estimate, self.visited)

    @cached_property
    def _rewards(self) -> Array:
        return self._as_known(self._play.rewards, self.visited)

    @cached_property
    def _goes_on(self) -> Array:
        return self._as_known(self._play.chain.matrix.sum(axis=1), self.visited)

    def _as_known(self, values: Array, weights: Array) -> Array:
        groups = self._play.knowledge
        if groups is None:
            return values
        sums = np.bincount(groups, weights * np.where(weights > 0, values, 0))[groups]
        totals = np.bincount(groups, weights)[groups]
        return np.asarray(np.divide(sums, totals, out=values.astype(np.float64), where=totals > 0))
