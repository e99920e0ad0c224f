"""Confidence intervals."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv, ndtri, stdtrit

from cylinder_agents.core.task import Array

Interval = tuple[float, float]
_TAIL = 0.025


def mean_interval(values: ArrayLike) -> Interval | None:
    """Student's t interval for the mean, at 95%. One value gives none."""
    sample = np.asarray(values, dtype=np.float64)
    if len(sample) < 2:
        return None
    margin = stdtrit(len(sample) - 1, 1 - _TAIL) * sample.std(ddof=1) / math.sqrt(len(sample))
    return float(sample.mean() - margin), float(sample.mean() + margin)


def bounded_interval(
    values: Array, low: float, high: float, inflation: float = 1.0, tail: float = _TAIL
) -> Interval:
    """For the mean of values that lie from `low` to `high`, however skewed they are.

    A t interval is far too narrow when a sample has missed a rare time-out or a rare win. This is
    Gaffke's, in which each end reckons with one more value at that extreme, here by the beta
    distribution with the same mean and variance. For zeros and ones it is Clopper and Pearson's.
    """
    shares = (np.asarray(values, dtype=np.float64) - low) / ((high - low) or 1)
    count = len(shares) / inflation

    def end(extreme: int, level: float) -> float:
        mean = (count * shares.mean() + extreme) / (count + 1)
        spread = (count * np.mean((shares - mean) ** 2) + (extreme - mean) ** 2) / (count + 1)
        if spread < 1e-24:
            return float(low + (high - low) * extreme)
        weight = mean * (1 - mean) / spread * (count + 2) - 1
        return float(low + (high - low) * betaincinv(mean * weight, (1 - mean) * weight, level))

    return end(0, tail), end(1, 1 - tail)


def design_effect(values: Array, groups: Array) -> float:
    """How many times the variance of a mean grows because values in one group go together."""
    count, deviations = len(np.unique(groups)), values - values.mean()
    if count == len(values):
        return 1.0
    if count == 1 or not deviations.any():  # nothing shows that a group is more than one draw
        return len(values) / count
    sums = np.bincount(groups, deviations)
    effect = count / (count - 1) * (sums @ sums) / (deviations @ deviations)
    return float(max(effect * (stdtrit(count - 1, _TAIL) / ndtri(_TAIL)) ** 2, 1))
