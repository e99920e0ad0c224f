import numpy as np
import pytest
from scipy import stats

from cylinder_agents.evaluation.statistics import bounded_interval, design_effect


@pytest.mark.parametrize(
    ("wins", "count"), [(0, 1), (0, 50), (37, 50), (50, 50), (0, 2000), (1, 100_000)]
)
def test_for_wins_it_is_clopper_and_pearsons(wins, count):
    exact = stats.binomtest(wins, count).proportion_ci(method="exact")
    assert bounded_interval(np.arange(count) < wins, 0, 1) == pytest.approx([*exact], rel=1e-5)


@pytest.mark.parametrize("values", [[0] * 20, [-1, 0, 0, 1], [0.3], np.linspace(-1, 0.2, 30) ** 3])
def test_it_is_gaffkes_bound_as_its_definition_draws_it(values):
    weights = np.random.default_rng(0).dirichlet(np.ones(len(values) + 1), 400_000)
    low, high = (np.quantile(weights @ [*values, end], q) for end, q in ((-1, 0.025), (1, 0.975)))
    assert bounded_interval(np.array(values), -1, 1) == pytest.approx((low, high), abs=3e-3)


def test_twenty_equal_pairs_leave_room_for_a_difference_of_a_sixth():
    assert bounded_interval(np.zeros(20), -1, 1) == pytest.approx((-0.16843, 0.16843), abs=1e-5)


def test_with_many_values_the_bounded_interval_is_hardly_wider_than_students():
    values = np.random.default_rng(0).uniform(1, 100, size=2000)
    assert np.ptp(bounded_interval(values, 1, 100)) == pytest.approx(
        np.ptp(stats.ttest_1samp(values, 0).confidence_interval()), rel=0.03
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
