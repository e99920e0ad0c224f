"""Times contenders in turns, so that a machine's slow spells fall on all alike."""

import random
import statistics
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

Name = TypeVar("Name")
Work = Callable[[], int]
"""Takes some steps, and says how many."""


def rates(
    contenders: Mapping[Name, Work],
    rounds: int = 15,
    clock: Callable[[], float] = time.process_time,
) -> dict[Name, float]:
    """Median steps a second, after one round to warm up."""
    found: dict[Name, list[float]] = {name: [] for name in contenders}
    turns, order = list(contenders.items()), random.Random(0)
    for _ in range(rounds + 1):
        order.shuffle(turns)  # or one would always pay for what another leaves behind
        for name, work in turns:
            began = clock()
            steps = work()
            found[name].append(steps / (clock() - began))
    return {name: statistics.median(values[1:]) for name, values in found.items()}
