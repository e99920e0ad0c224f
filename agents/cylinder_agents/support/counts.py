"""Tests whether things came up as often as their chances say."""

from typing import Any

from numpy.typing import NDArray

_SURPRISE = 25  # by Chernoff's bound, an honest count is so far out less than once in e**25


def are_plausible(counts: NDArray[Any], expected: NDArray[Any]) -> bool:
    from scipy.special import kl_div

    return bool((kl_div(counts, expected) <= _SURPRISE).all())
