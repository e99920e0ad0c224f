import numpy as np
import pytest
from scipy import stats

from cylinder_agents.evaluation.statistics import bounded_interval, design_effect, mean_interval


def test_intervals_agree_with_scipy():
    values = [1.2, 1.5, 1.1, 1.9, 1.4]
    assert mean_interval(values) == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval()
    )
    assert (mean_interval([3]), mean_interval([3, 3])) == (None, (3, 3))
    for wins in (0, 37, 50):
        exact = stats.binomtest(wins, 50).proportion_ci(method="exact")
        assert bounded_interval(np.arange(50) < wins, 0, 1) == pytest.approx(exact)


def test_with_many_values_the_bounded_interval_is_hardly_wider_than_students():
    values = np.random.default_rng(0).uniform(1, 100, size=2000)
    assert np.ptp(bounded_interval(values, 1, 100)) == pytest.approx(
        np.ptp(mean_interval(values)), rel=0.03
    )


@pytest.mark.parametrize("count", [2, 20, 200])
@pytest.mark.parametrize(
    ("usual", "rare"), [(200, 30), (26, 200)], ids=["rare wins", "rare time-outs"]
)
def test_coverage_holds_where_a_sample_may_miss_the_rare_episodes(count, usual, rare):
    samples = np.random.default_rng(0).choice([usual, rare], p=[0.98, 0.02], size=(400, count))
    low, high = np.array([bounded_interval(sample, 1, 200) for sample in samples]).T
    mean = 0.98 * usual + 0.02 * rare
    assert np.mean((low <= mean) & (mean <= high)) >= 0.95


def test_values_that_are_copies_within_a_group_count_as_one():
    groups, values = np.arange(4000) // 10, np.random.default_rng(0).normal(size=4000)
    assert design_effect(values[groups], groups) == pytest.approx(10, rel=0.02)
    assert design_effect(values, groups) < 1.2
