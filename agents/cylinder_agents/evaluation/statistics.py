"""Confidence intervals."""

import math
from functools import cache

import numpy as np
import scipy
from scipy.special import betaincinv, ndtri, stdtrit

from cylinder_agents.core.task import Array

Interval = tuple[float, float]
_TAIL = 0.025
_MOST_LEVELS = 2048
_MOST_DEVIATIONS, _NEAREST = 12, 1e-9  # how far out, and how near the extreme, an end is sought
_LOWEST, _MOST_STEPS = -8.0, 30_000


def bounded_interval(
    values: Array, low: float, high: float, inflation: float = 1.0, tail: float = _TAIL
) -> Interval:
    """For the mean of values that lie from `low` to `high`, however skewed they are.

    A t interval is far too narrow when a sample has missed a rare time-out or a rare win. This is
    Gaffke's: each end is a quantile of the mean of the values and of one more at that extreme,
    under weights drawn evenly from the simplex. For zeros and ones it is Clopper and Pearson's.
    `inflation` is the number of values that count as one.
    """
    sample = np.asarray(values, dtype=np.float64)
    return -_upper_end(-sample, -low, inflation, tail) + 0.0, _upper_end(
        sample, high, inflation, tail
    )


def within(interval: Interval | None, possible: Interval) -> Interval | None:
    """Cutting off what cannot be true leaves an interval as likely to hold the truth."""
    if interval is None:
        return None
    low, high = np.clip(interval, *possible).tolist()
    return low, high


def _upper_end(values: Array, highest: float, inflation: float, tail: float) -> float:
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) > _MOST_LEVELS:  # rounding up keeps the bound true
        grid = np.linspace(levels[0], levels[-1], _MOST_LEVELS)
        levels, counts = np.unique(grid[np.searchsorted(grid, values)], return_counts=True)
    if levels[0] >= highest:
        return float(highest)
    levels, counts = np.append(levels, highest), np.append(counts / inflation, 1)
    if levels[1] >= highest:  # there are two levels, so the upper one's weight is a beta variable
        weight = betaincinv(counts[1:].sum(), counts[0], 1 - tail)
        return float(levels[0] + weight * (highest - levels[0]))
    mean = np.average(levels, weights=counts)
    spread = math.sqrt(np.average((levels - mean) ** 2, weights=counts) / (counts.sum() + 1))

    @cache
    def excess(end: float) -> float:
        """In normal deviates, which makes it nearly straight and its root quick to find."""
        chance = min(max(_chance_above_zero(levels - end, counts), tail / 100), 0.999)
        return float(ndtri(chance) - ndtri(tail))

    furthest = min(mean + _MOST_DEVIATIONS * spread, highest - _NEAREST * spread)
    if excess(furthest) > 0:
        return float(highest)
    nearest = max(mean - spread, levels[0])
    return float(scipy.optimize.brentq(excess, nearest, furthest, xtol=1e-9 * spread))


def _chance_above_zero(factors: Array, shapes: Array) -> float:
    """That of a sum of gamma variables of these shapes, each times its factor, by Imhof's integral.

    The integral is over the logarithm of the frequency, where equal steps converge very fast.
    """
    factors = factors / math.sqrt(shapes @ factors**2)

    def wave(logs: Array) -> tuple[Array, Array]:
        """The integrand's phase and amplitude."""
        scaled = np.outer(np.exp(logs), factors)
        return np.arctan(scaled) @ shapes, np.exp(-np.log1p(scaled**2) @ shapes / 2)

    coarse = np.arange(_LOWEST, 50, 0.5)
    phases, amplitudes = wave(coarse)
    count = np.count_nonzero(amplitudes > 1e-7) + 1
    step = 1 / np.clip(np.abs(np.diff(phases[:count])).max(), 10, _MOST_STEPS / len(factors))
    phases, amplitudes = wave(np.arange(_LOWEST, coarse[:count][-1], step))
    terms = np.sin(phases) * amplitudes
    below_the_lowest = terms[0] / math.expm1(step)  # there the terms fall off geometrically
    return float(0.5 + step * (terms.sum() + below_the_lowest) / math.pi)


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
