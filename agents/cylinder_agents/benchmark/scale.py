"""The logarithmic scale on which a report draws ratios."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Self

MARGIN = 4
"""The percentage that is left free at each end of an axis."""


class RatioScale(NamedTuple):
    """Its ends are in whole doublings."""

    low: int
    high: int

    @classmethod
    def spanning(cls, ratios: Iterable[float]) -> Self:
        doublings = [0, 1, *map(math.log2, ratios)]
        # Perfect play can score a rounding error below 1, which is not worth a doubling.
        return cls(math.floor(round(min(doublings), 9)), math.ceil(max(doublings)))

    @property
    def ticks(self) -> list[float]:
        steps = (1, 1.25, 1.5) if self.high - self.low == 1 else (1,)
        powers = range(self.low, self.high)
        return [*(step * 2.0**power for power in powers for step in steps), 2.0**self.high]

    def percent(self, ratio: float) -> float:
        """How far along the axis a ratio lies. One beyond an end is drawn at that end."""
        doublings = math.log2(min(max(ratio, 2**self.low), 2**self.high))
        return along((doublings - self.low) / (self.high - self.low))


def along(share: float) -> float:
    return round(MARGIN + (100 - 2 * MARGIN) * share, 2)
