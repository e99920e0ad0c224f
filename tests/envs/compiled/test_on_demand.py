"""Work passes from Python to compiled code at any row, with the same result."""

import itertools

import numpy as np
import pytest

from cylinder_envs.compiled import on_demand as module
from cylinder_envs.compiled.on_demand import Allowance, OnDemand


@pytest.fixture
def ticking(monkeypatch):
    """Every look at the clock finds it so many seconds on."""

    def every(seconds):
        monkeypatch.setattr(module.time, "thread_time", itertools.count(0, seconds).__next__)

    return every


def test_a_large_job_is_given_up_as_soon_as_its_pace_is_known(ticking):
    ticking(0.02)
    allowance, parts = Allowance(1), []
    assert allowance.spend(parts.append, 1_000_000) == parts[-1].stop == 64
    assert allowance.spend(parts.append, 1) == 0


def test_small_jobs_add_up(ticking):
    ticking(1 / 64)
    allowance = Allowance(1)
    assert [allowance.spend(lambda _: None, 5) for _ in range(70)] == [5] * 64 + [0] * 6


def scale(factor, small, scaled):
    odd = 0
    for row in range(len(small)):
        scaled[row] = small[row] * factor  # which a byte would not hold
        odd += small[row] % 2
    return odd


@pytest.mark.parametrize(("tick", "compiles"), [(0, False), (0.1, True)])
def test_every_row_is_done_once_and_the_counts_are_summed(ticking, tick, compiles):
    ticking(tick)
    kernel, small, scaled = OnDemand(scale, False), np.arange(250, dtype="u1"), np.zeros(250, int)
    assert kernel(1000, rows=(small, scaled)) == 125
    assert scaled.tolist() == [*range(0, 250_000, 1000)]
    assert (kernel._compiled is not None) == compiles
