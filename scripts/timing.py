"""Times contenders in turns, so that a machine's slow spells fall on all alike."""

import random
import statistics
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import gymnasium
import numpy as np

PEER = "CartPoleVectorEnv"
CALLS = 400
"""As many as the longest episode lasts, so that resets count."""

Name = TypeVar("Name")
Work = Callable[[], int]
"""Takes some steps, and says how many."""


def rates(
    contenders: Mapping[Name, Work],
    rounds: int = 15,
    clock: Callable[[], float] = time.perf_counter,
) -> dict[Name, float]:
    """Median steps a second, after one round to warm up."""
    found: dict[Name, list[float]] = {name: [] for name in contenders}
    turns, order = list(contenders.items()), random.Random(0)
    for _ in range(rounds + 1):
        order.shuffle(turns)  # or one would always pay for the threads that a peer leaves spinning
        for name, work in turns:
            began = clock()
            steps = work()
            found[name].append(steps / (clock() - began))
    return {name: statistics.median(values[1:]) for name, values in found.items()}


def stepping(step: Callable[[Any], Any], choices: int, count: int) -> Work:
    """With random actions."""
    shape = min(CALLS, 2**22 // count), count
    distinct = list(np.random.default_rng(0).integers(choices, size=shape))
    actions = [distinct[call % len(distinct)] for call in range(CALLS)]

    def work() -> int:
        for each in actions:
            step(each)
        return CALLS * count

    return work


def peer(count: int) -> Work:
    return _vector("CartPole-v1", count)


def ours(env: str, count: int, **options: Any) -> Work:
    return _vector(f"Cylinder/{env}", count, **{"threads": 1, **options})


def _vector(name: str, count: int, **options: Any) -> Work:
    envs: Any = gymnasium.make_vec(name, count, **options)
    envs.reset(seed=0)
    return stepping(envs.step, envs.single_action_space.n, count)
