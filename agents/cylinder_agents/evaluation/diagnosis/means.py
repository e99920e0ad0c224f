"""Means and least-squares fits along an agent's play, with 95% intervals where it was sampled."""

import math
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import stdtrit

from cylinder_agents.core.task import Array
from cylinder_agents.evaluation.diagnosis.facts import UNKNOWN
from cylinder_agents.evaluation.statistics import Interval, bounded_interval, design_effect


class Extremes(NamedTuple):
    """What a figure might be in the rare episodes that a sample has missed."""

    low: float
    high: float
    possible: Interval = UNKNOWN
    """Nothing can lie outside this."""


class Mean(NamedTuple):
    value: float
    interval: Interval | None = None


def mean(values: Array, weights: Array, episodes: Array | None = None) -> Mean:
    """`episodes` is the sampled episode that each value comes from."""
    value = float(np.average(values, weights=weights))
    if episodes is None or not math.isfinite(value):
        return Mean(value, None if episodes is None else UNKNOWN)
    ones = np.ones((len(values), 1))
    return Mean(value, fit(ones, ones, values, weights, episodes)[0].interval)


def bounded_mean(values: Array, weights: Array, bounds: Interval | None) -> Mean:
    """Of one value for each episode. Its bounds allow for a rare failure that a sample missed."""
    value = float(np.average(values, weights=weights))
    if bounds is None or not math.isfinite(value):
        return Mean(value, bounds and UNKNOWN)
    low, high = min(bounds[0], values.min()), max(bounds[1], values.max())
    return Mean(value, bounded_interval(values, low, high))


def share(values: Array, episodes: Array) -> Interval:
    """The interval of a mean of values from 0 to 1. It has a width even if they are all alike."""
    if not len(values):
        return UNKNOWN
    return bounded_interval(values, 0, 1, design_effect(values, episodes))


class Sample(NamedTuple):
    """Rows from sampled episodes. It gives an interval for the rows with each label, from 0 up.

    A row's `known` figure is the mean of the `lucky` ones in its group, so the luck of one episode
    also reaches the labels of the rows that the player cannot tell from its own.
    """

    episodes: Array
    weights: Array
    groups: Array | None

    def of_sums(
        self, labels: Array, known: Array, lucky: Array, draws: int, bounds: Extremes
    ) -> list[Interval]:
        """`draws` counts the episodes, with those that add nothing. `bounds` are those of one."""
        sums = np.bincount(labels, self.weights * known)
        pulls = self._pulls(labels, known, lucky - known)
        return _around(sums, pulls, np.full(len(sums), draws), bounds)

    def of_means(
        self, labels: Array, known: Array, lucky: Array, bounds: Extremes | None
    ) -> list[Interval]:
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
    centres: Array, pulls: csr_array, draws: Array, bounds: Extremes | None
) -> list[Interval]:
    """Student's intervals, widened for episodes at the extremes, which a sample may have missed."""
    draws = np.where(draws > 1, draws, np.nan)
    squares = np.maximum(pulls.multiply(pulls).sum(axis=0) - pulls.sum(axis=0) ** 2 / draws, 0)
    margins = stdtrit(draws - 1, 0.975) * np.sqrt(squares * draws / (draws - 1))
    missed = 1 - 0.025 ** (1 / draws)  # the largest share that so many draws could well miss
    low, high, possible = bounds or (centres, centres, UNKNOWN)
    lows = centres - np.hypot(margins, missed * np.maximum(centres - low, 0))
    highs = centres + np.hypot(margins, missed * np.maximum(high - centres, 0))
    ends = np.clip(
        [lows, highs], np.minimum(possible[0], centres), np.maximum(possible[1], centres)
    )
    return [(a, b) if math.isfinite(a + b) else UNKNOWN for a, b in ends.T.tolist()]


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
        return [Mean(float(factor), None if episodes is None else UNKNOWN) for factor in factors]
    pulls = (weighted * (target - columns @ factors)[:, None]) @ inverse.T
    spreads = [np.linalg.norm(np.bincount(episodes, pull)) for pull in pulls.T]
    reach = stdtrit(count - 1, 0.975) * math.sqrt(count / (count - 1))
    return [
        Mean(float(factor), (float(factor - reach * spread), float(factor + reach * spread)))
        for factor, spread in zip(factors, spreads, strict=True)
    ]
