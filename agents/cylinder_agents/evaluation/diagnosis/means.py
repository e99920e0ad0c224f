"""Means and least-squares fits along an agent's play, with 95% intervals where it was sampled."""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import stdtrit

from cylinder_agents.core.task import Array
from cylinder_agents.evaluation.statistics import Interval, bounded_interval, design_effect


class Mean(NamedTuple):
    value: float
    interval: Interval | None = None


def mean(values: Array, weights: Array, episodes: Array | None = None) -> Mean:
    """`episodes` is the sampled episode that each value comes from."""
    value = float(np.average(values, weights=weights))
    if episodes is None or not math.isfinite(value):
        return Mean(value)
    ones = np.ones((len(values), 1))
    return Mean(value, fit(ones, ones, values, weights, episodes)[0].interval)


def bounded_mean(values: Array, weights: Array, bounds: Interval | None) -> Mean:
    """Of one value for each episode. Its bounds allow for a rare failure that a sample missed."""
    value = float(np.average(values, weights=weights))
    if bounds is None or not math.isfinite(value):
        return Mean(value)
    low, high = min(bounds[0], values.min()), max(bounds[1], values.max())
    return Mean(value, bounded_interval(values, low, high))


def share(values: Array, episodes: Array) -> Interval | None:
    """The interval of a mean of values from 0 to 1. It has a width even if they are all alike."""
    return bounded_interval(values, 0, 1, design_effect(values, episodes)) if len(values) else None


class Sample(NamedTuple):
    """Rows from sampled episodes. It gives an interval for the rows with each label, from 0 up.

    A row's `known` figure is the mean of the `lucky` ones in its group, so the luck of one episode
    also reaches the labels of the rows that the player cannot tell from its own.
    """

    episodes: Array
    weights: Array
    groups: Array | None

    def of_sums(
        self, labels: Array, known: Array, lucky: Array, draws: int, bounds: Interval
    ) -> list[Interval | None]:
        """`draws` counts the episodes, with those that add nothing. `bounds` are those of one."""
        sums, pulls = (
            np.bincount(labels, self.weights * known),
            self._pulls(labels, known, lucky - known),
        )
        return _around(sums, pulls, np.full(len(sums), draws), bounds)

    def of_means(
        self, labels: Array, known: Array, lucky: Array, bounds: Interval | None
    ) -> list[Interval | None]:
        totals = np.bincount(labels, self.weights)
        scale = np.divide(1, totals, out=np.zeros_like(totals), where=totals > 0)
        means = np.bincount(labels, self.weights * known) * scale
        draws = np.diff(csr_array((self.weights, (labels, self.episodes))).indptr)
        pulls = self._pulls(labels, known - means[labels], lucky - known) * scale
        return _around(means, pulls, draws, bounds)

    def _pulls(self, labels: Array, own: Array, luck: Array) -> csr_array:
        """How far each episode moves the sum for each label."""
        episodes, weights, groups = self
        pulls = csr_array((weights * own, (episodes, labels)))
        if groups is None:
            return pulls
        reach = csr_array((weights / np.bincount(groups, weights)[groups], (groups, labels)))
        return pulls + csr_array((weights * luck, (episodes, groups))) @ reach


def _around(
    centres: Array, pulls: csr_array, draws: Array, bounds: Interval | None
) -> list[Interval | None]:
    """Student's intervals, widened for episodes at the bounds, which a sample may have missed.

    One episode gives no interval, and neither does an infinite figure.
    """
    draws = np.where(draws > 1, draws, np.nan)
    squares = np.maximum(pulls.multiply(pulls).sum(axis=0) - pulls.sum(axis=0) ** 2 / draws, 0)
    margins = stdtrit(draws - 1, 0.975) * np.sqrt(squares * draws / (draws - 1))
    missed = 1 - 0.025 ** (1 / draws)  # the largest share that so many draws could well miss
    ends = []
    for sign, bound in zip((-1, 1), bounds or (None, None), strict=True):
        reach = margins
        if bound is not None:
            room = np.maximum(sign * (bound - centres), 0)
            reach = np.minimum(np.hypot(margins, missed * room), room)
        ends.append((centres + sign * reach).tolist())
    return [
        (low, high) if math.isfinite(low + high) else None for low, high in zip(*ends, strict=True)
    ]


def fit(
    columns: Array, instruments: Array, target: Array, weights: Array, episodes: Array | None
) -> list[Mean]:
    """The factors of the columns that leave an error orthogonal to the instruments, if any do.

    With the columns as their own instruments, that is weighted least squares. The moves of one
    episode go together, so an interval counts each episode as one draw.
    """
    weighted = instruments * weights[:, None]
    if np.linalg.matrix_rank(moments := weighted.T @ columns) < len(moments):
        return []
    inverse = np.linalg.inv(moments)
    factors = inverse @ (weighted.T @ target)
    if episodes is None or (count := len(np.unique(episodes))) < 2:
        return [Mean(float(factor)) for factor in factors]
    pulls = (weighted * (target - columns @ factors)[:, None]) @ inverse.T
    spreads = [np.linalg.norm(np.bincount(episodes, pull)) for pull in pulls.T]
    reach = stdtrit(count - 1, 0.975) * math.sqrt(count / (count - 1))
    return [
        Mean(float(factor), (float(factor - reach * spread), float(factor + reach * spread)))
        for factor, spread in zip(factors, spreads, strict=True)
    ]
