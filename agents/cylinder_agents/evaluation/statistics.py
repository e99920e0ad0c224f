"""95% intervals."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtrit

Interval = tuple[float, float]
_UPPER_TAIL = 0.975


def mean_interval(values: ArrayLike) -> Interval | None:
    """Student's t interval for the mean. One value gives none."""
    sample = np.asarray(values, dtype=np.float64)
    if len(sample) < 2:
        return None
    margin = stdtrit(len(sample) - 1, _UPPER_TAIL) * sample.std(ddof=1) / math.sqrt(len(sample))
    return float(sample.mean() - margin), float(sample.mean() + margin)


def rate_interval(rate: float, count: int) -> Interval:
    """Wilson's interval, which keeps its width when every episode is won."""
    spread = float(ndtri(_UPPER_TAIL)) ** 2 / count
    centre = (rate + spread / 2) / (1 + spread)
    margin = math.sqrt(spread * rate * (1 - rate) + spread**2 / 4) / (1 + spread)
    return max(centre - margin, 0.0), min(centre + margin, 1.0)
