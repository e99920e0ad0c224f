"""The ladder at other sizes, on several sums, and as pixels."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from hypothesis import given
from hypothesis import strategies as st

from by_hand import WIN, ladder_move, ladder_states
from cylinder_envs import CylinderError
from cylinder_envs.ladder import State, display


def make(name="Ladder-v0", **options):
    return gymnasium.make(f"Cylinder/{name}", **options).unwrapped


SIZES = st.fixed_dictionaries(
    {
        "tiers": st.integers(2, 6),
        "ring": st.integers(3, 12),
        "speed_sum": st.lists(st.integers(1, 36), min_size=1, max_size=3),
    }
)


@given(SIZES, st.integers(0, 10**6))
def test_every_size_plays_by_the_rule_sheet(size, seed):
    env, move = make(any_tier=True, reward="shaped", **size), ladder_move(size["ring"])
    env.reset(seed=seed)
    for key in np.random.default_rng(seed).integers(size["tiers"] + 1, size=30).tolist():
        before = env.state
        observation, reward, won, _, info = env.step(key)
        assert (WIN if won else env.state) == move(before, key)
        assert reward == pytest.approx(1 if won else 0.1 * (env.state.tier - before.tier))
        assert info["action_mask"].tolist() == [1, *(speed > 0 for speed in env.state.speeds)]
        assert observation in env.observation_space
        if won:
            break


@given(SIZES, st.integers(0, 2**62))
def test_a_state_is_found_again_from_its_number_and_its_written_start(size, drawn):
    game = make(any_tier=True, **size).game
    state = game.deal(drawn)
    assert game.numbering.number_of(game.setup, state) == drawn % game.numbering.size
    assert game.read_start(game.write_start(state)) == state
    if size["tiers"] != 4 or max(state.speeds) <= 9:  # the calculator's own display carries
        assert game.read_start(display(state)) == state._replace(tier=1)


def test_several_sums_deal_each_of_their_starts_once():
    game = make(tiers=3, ring=3, speed_sum=[5, 1, 2], any_tier=True).game
    expected = [state for total in (1, 2, 5) for state in ladder_states(3, 3, total)]
    assert sorted(map(game.start_at, game.starts)) == sorted(expected)


def test_a_state_looks_the_same_among_several_sums_and_in_its_own():
    among, alone = make(speed_sum=[6, 7, 10]), make(speed_sum=7, max_speed=10)
    assert among.observation_space == alone.observation_space
    seen, _ = alone.reset(seed=0)
    assert (among.reset(options={"start": alone.state})[0] == seen).all()
    with pytest.raises(CylinderError, match=r"add up to 8.*speed_sum=\[6, 7, 10\]"):
        among.reset(options={"start": "2222.2222"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tiers": 1}, "tiers must be a whole number from 2 to 6"),
        ({"tiers": 7}, "tiers must be a whole number from 2 to 6"),
        ({"ring": 2}, "ring must be a whole number from 3 to 12"),
        ({"ring": 13}, "ring must be a whole number from 3 to 12"),
        ({"speed_sum": []}, "speed_sum must be a whole number from 1 to 36"),
        ({"speed_sum": [4, 37]}, "from 1 to 36, not 37"),
        ({"max_speed": 7}, "can reach 8 here, but with max_speed=7"),
        ({"tiers": 3, "start": "2222.2222"}, "three speeds, a point and three coordinates"),
        ({"ring": 5, "start": "2222.2226"}, "coords must be a whole number from 1 to 5"),
    ],
)
def test_a_size_out_of_range_is_refused_with_the_limit(options, message):
    with pytest.raises(CylinderError, match=message):
        make(**options)


def test_the_classic_start_is_all_twos_at_any_size():
    env = make("LadderClassic-v0", tiers=5, ring=4)
    env.reset()
    assert env.state == State((2,) * 5, (2,) * 5, 1)


@pytest.mark.parametrize(
    ("name", "size"), [("Tiny", (2, 5, 4)), ("Small", (3, 7, 6)), ("Large", (5, 7, 10))]
)
def test_the_named_sizes_are_the_ladder_with_those_options(name, size):
    named = make(f"Ladder{name}-v0")
    spelled = make(**dict(zip(("tiers", "ring", "speed_sum"), size, strict=True)))
    assert data_equivalence(named.reset(seed=3), spelled.reset(seed=3), exact=True)
    check_env(named, skip_render_check=True)


@pytest.mark.parametrize("size", [(2, 12, 36), (3, 5, 3), (6, 3, 1)])
def test_no_two_states_have_the_same_pixels(size):
    tiers, ring, speed_sum = size
    game = make(tiers=tiers, ring=ring, speed_sum=speed_sum, observation="pixels").game
    count, images = game.numbering.size // tiers * (tiers + 1), set()  # the won states too
    for number in range(count):
        image = np.zeros(game.observer.space.shape, np.uint8)
        game.observer.write(game.setup, game.start_at(number), None, image)
        images.add(hash(image.tobytes()))
    assert len(images) == count
