import itertools

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cylinder_envs import CylinderError
from cylinder_envs.ladder import State, numbering


def make(**options):
    return gymnasium.make("Cylinder/Ladder-v0", **options).unwrapped


@pytest.mark.parametrize(
    "start",
    [
        *("143.4398", "0143.4398", "143,4398", "  143.4398\n", "0143 , 4398", "1 4 3.\xa04398"),
        143.4398,
        {"speeds": [0, 1, 4, 3], "coords": np.array([4, 3, 9, 8])},
        State((0, 1, 4, 3), (4, 3, 9, 8), 1),
    ],
)
def test_starts_are_read_as_people_type_them(start):
    env = make()
    env.reset(options={"start": start})
    assert env.state == ((0, 1, 4, 3), (4, 3, 9, 8), 1)


@pytest.mark.parametrize(
    ("start", "message"),
    [
        ("143.4390", "'143.4390'.*coordinates from 1 to 9"),
        ("143.439", "'143.439'.*four coordinates"),
        ("13144.53", "speeds above 9"),
        (2222, "2222.*as in '143.4398'"),
        ("1111.1111", "add up to 4.*speed_sum=8"),
        ({"speeds": [2, 2, 2, 2], "coords": [1, 2, 3]}, r"coords must be four.*\[1, 2, 3\]"),
        ({"speeds": [2, 2, 2, 2], "coords": [1, 2, 3, 4], "tier": 5}, "tier.*1 to 4, not 5"),
        ({"speed": [2, 2, 2, 2]}, "'speed'. Did you mean 'speeds'"),
    ],
)
def test_a_bad_start_is_named_and_changes_nothing(start, message):
    env = make()
    env.reset(seed=1)
    state = env.state
    with pytest.raises(CylinderError, match=message):
        env.reset(options={"start": start})
    assert env.state == state


@pytest.mark.parametrize("speed_sum", [0, 37, 8.0, "8", True])
def test_the_speed_sum_is_from_1_to_36(speed_sum):
    with pytest.raises(CylinderError, match="speed_sum must be a whole number from 1 to 36"):
        make(speed_sum=speed_sum)


def test_a_start_given_to_the_constructor_lasts_and_sets_the_sum():
    env = make(start="9999.1234")
    for seed in range(3):
        env.reset(seed=seed)
        assert env.state == ((9, 9, 9, 9), (1, 2, 3, 4), 1)


@pytest.mark.parametrize("speed_sum", [1, 8, 36])
def test_every_way_to_share_the_speeds_has_one_number(speed_sum):
    setup = numbering.setup_of(4, 9, [speed_sum], speed_sum)
    numbers = range(0, setup.tier_size, 9**4)
    found = [numbering.state_at(setup, number).speeds for number in numbers]
    shares = itertools.product(range(speed_sum + 1), repeat=3)
    assert sorted(found) == [(*s, speed_sum - sum(s)) for s in shares if sum(s) <= speed_sum]


@given(st.integers(1, 36), st.integers(0, 10**9))
def test_numbers_and_states_are_one_to_one(speed_sum, drawn):
    setup = numbering.setup_of(4, 9, [speed_sum], speed_sum)
    number = drawn % (5 * setup.tier_size)
    assert numbering.number_of(setup, numbering.state_at(setup, number)) == number


def test_starts_are_uniform_and_on_tier_1_unless_asked():
    envs = gymnasium.make_vec("Cylinder/Ladder-v0", 33_000, observation="raw")
    rows, _ = envs.reset(seed=0)
    for columns, kinds in ((rows[:, :4], 165), (rows[:, 4:6], 81), (rows[:, 6:8], 81)):
        counts = np.unique(columns, axis=0, return_counts=True)[1]
        assert len(counts) == kinds
        assert ((counts - counts.mean()) ** 2 / counts.mean()).sum() < 1.5 * kinds
    assert set(rows[:, 8]) == {1}
    envs = gymnasium.make_vec("Cylinder/Ladder-v0", 100, observation="raw", any_tier=True)
    assert set(envs.reset(seed=0)[0][:, 8]) == {1, 2, 3, 4}


def test_features_are_the_gaps_the_tier_and_the_speeds():
    start = {"speeds": [0, 1, 4, 3], "coords": [4, 3, 9, 8], "tier": 2}
    features, _ = make().reset(options={"start": start})
    gaps = [(b - a) % 9 for a, b in itertools.combinations([4, 3, 9, 8, 9], 2)]
    parts = [np.eye(9)[gaps].ravel(), np.eye(5)[1], np.eye(9)[[0, 1, 4, 3]].ravel()]
    assert features.tolist() == np.concatenate(parts).tolist()


def test_the_forecast_has_the_gaps_that_key_0_would_leave():
    plain, ahead = make(speed_sum=20), make(speed_sum=20, forecast=True)
    for seed in range(20):
        plain.reset(seed=seed)
        assert (ahead.reset(seed=seed)[0][:90] == plain.step(0)[0][:90]).all()
    with pytest.raises(CylinderError, match="forecast changes observation='features'"):
        make(forecast=True, observation="raw")


@pytest.mark.parametrize(
    ("reward", "total"), [("moves", -6), ("sparse", 1), ("shaped", pytest.approx(1.3))]
)
def test_the_return_of_the_shortest_win(reward, total):
    env = make(start="2222.2222", reward=reward)
    env.reset()
    assert sum(env.step(key)[1] for key in (4, 1, 4, 2, 3, 1)) == total
