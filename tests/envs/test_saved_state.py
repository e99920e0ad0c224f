import gymnasium
import numpy as np
import pytest

from cylinder_envs import CylinderError

UP, RIGHT = 2, 3


def play(env, keys):
    return [(step[0].tobytes(), *step[1:3]) for step in map(env.step, keys)]


@pytest.mark.parametrize("options", [{}, {"history": 3, "visits": True, "reward": "shaped"}])
def test_play_goes_on_from_a_restored_state_as_it_did(options):
    env = gymnasium.make("Cylinder/MazeTreasure-v0", **options).unwrapped
    env.reset(seed=0)
    before, after = np.random.default_rng(0).integers(4, size=(2, 30))
    play(env, before)
    saved, first = env.clone_state(), play(env, after)
    env.reset()
    env.restore_state(saved)
    assert {env.clone_state()} == {saved}
    assert play(env, after) == first


def test_a_win_is_restored_as_a_win_and_can_be_taken_back():
    env = gymnasium.make("Cylinder/Maze-v0").unwrapped
    env.reset(options={"start": 8})
    before, _, won = env.clone_state(), env.step(UP), env.clone_state()
    env.restore_state(before)
    assert env.step(UP)[2]
    env.restore_state(won)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(UP)
    with pytest.raises(CylinderError, match="what clone_state"):
        env.restore_state(env.state)


@pytest.mark.parametrize("way", ["restore", "assign"])
def test_a_search_meets_fresh_slips_of_the_last_key(way):
    env = gymnasium.make("Cylinder/Maze-v0", sticky=0.25).unwrapped
    env.reset(seed=0, options={"start": 60})
    env.step(RIGHT)
    saved, slips = env.clone_state(), 0
    for _ in range(2000):
        env.restore_state(saved)
        if way == "assign":
            env.state = env.state
        slips += env.step(UP)[4]["pressed"] == RIGHT
    assert slips / 2000 == pytest.approx(0.25, abs=0.03)
    with pytest.raises(CylinderError, match="does not say which key may stick"):
        env.state = 8


def test_a_restored_state_of_numpys_integers_plays_in_pythons():
    env = gymnasium.make("Cylinder/Ladder-v0").unwrapped
    env.reset(seed=0)
    saved = env.clone_state()
    narrow = saved.state._replace(speeds=tuple(np.int8(saved.state.speeds)))
    env.restore_state(saved._replace(state=narrow))
    env.step(0)
    assert {type(speed) for speed in env.state.speeds} == {int}
