"""Means and least-squares fits along an agent's play, with 95% intervals where it was sampled."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from cylinder_agents.core.task import Array
from cylinder_agents.evaluation.statistics import Interval, bounded_interval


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
