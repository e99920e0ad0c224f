"""Sticky keys in the envs, and in recordings."""

import json
import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env, data_equivalence

from cylinder_envs import CylinderError, RecordEpisodes, read_episodes
from cylinder_envs.core.key_display import key_display


def make(name="LadderTiny-v0", **options):
    return gymnasium.make(f"Cylinder/{name}", **options)


def test_the_last_pressed_key_sticks_by_its_chance_and_never_on_the_first_move():
    envs = gymnasium.make_vec("Cylinder/LadderTiny-v0", 20_000, sticky=0.25)
    assert set(envs.reset(seed=0)[1]["pressed"]) == {-1}
    pressed, ended = [], False
    for key in range(3):
        _, _, won, _, info = envs.step(np.full(20_000, key))
        pressed.append(np.where(ended, -1, info["pressed"]))
        ended |= won
    assert set(pressed[0]) == {0}
    last = pressed[2][pressed[2] >= 0]
    shares = np.bincount(last) / len(last)
    assert shares == pytest.approx([0.25 * 0.25, 0.75 * 0.25, 0.75], abs=0.015)


def test_a_sticky_env_is_the_plain_one_under_the_keys_that_were_pressed(env_id):
    slippery, plain = make(env_id, sticky=0.5, reward="shaped"), make(env_id, reward="shaped")
    keys, slips = slippery.action_space.n, 0
    for episode in range(3):
        seed = None if episode else 5
        seen, shown = slippery.reset(seed=seed)[0], plain.reset(seed=seed)[0]
        assert seen.tolist() == [*shown, *[0] * keys]
        for action in np.random.default_rng(episode).integers(keys, size=20):
            seen, *ours, info = slippery.step(action)
            shown, *theirs, _ = plain.step(info["pressed"])
            assert (seen.tolist(), ours) == ([*shown, *np.eye(keys)[info["pressed"]]], theirs)
            slips += info["pressed"] != action
            if ours[1]:
                break
    assert slips > 5


@pytest.mark.parametrize("observation", ["features", "raw", "index", "pixels"])
def test_every_observation_shows_the_pressed_key_and_nothing_else(observation):
    env = make(observation=observation, sticky=0.5, start="40.11")
    check_env(env.unwrapped, skip_render_check=True)
    by_cause = {}
    for seed in range(60):
        seen, info = env.reset(seed=seed)
        for action in (2, 0, 2, 1):
            look = np.asarray(seen).tobytes()
            assert by_cause.setdefault((env.unwrapped.state, info["pressed"]), look) == look
            assert seen in env.observation_space
            seen, _, won, _, info = env.step(action)
            if won:
                break
    assert len(set(by_cause.values())) == len(by_cause) > len({state for state, _ in by_cause})


def test_the_key_can_be_shown_or_hidden_at_any_chance():
    plain, shown = make().observation_space, make(sticky=0.1).observation_space
    assert make(sticky=0.1, show_pressed=False).observation_space == plain != shown
    assert make(show_pressed=True).observation_space == shown
    assert make(sticky=0).unwrapped.game.options == make().unwrapped.game.options


def test_an_unsigned_or_narrow_observation_of_a_third_game():
    assert key_display("raw", spaces.Box(0, 255, (2,), np.uint8), 3).space.low[-1] == -1
    with pytest.raises(CylinderError, match="too narrow to show which of 5 keys"):
        key_display("features", spaces.Box(0, 1, (4, 4)), 5)


@pytest.mark.parametrize("sticky", [1, 1.5, -0.1, float("nan"), "0.25", True, None])
def test_a_chance_out_of_range_is_refused(sticky):
    with pytest.raises(CylinderError, match="sticky must be a number from 0 to below 1"):
        make(sticky=sticky)


def test_a_copy_slips_alike():
    env = make("Maze-v0", sticky=0.5)
    env.reset(seed=0), env.step(1)
    twin = pickle.loads(pickle.dumps(env))
    assert data_equivalence(*([each.step(n % 4) for n in range(20)] for each in (env, twin)))


@pytest.fixture
def recorded(tmp_path):
    env, told = RecordEpisodes(make("Maze-v0", sticky=0.5, render_mode="ansi"), tmp_path / "e"), []
    env.reset(seed=0)
    for action in [0, 1, 2, 3] * 5:
        pressed = env.step(action)[4]["pressed"]
        assert ("stuck" in env.render()) == (pressed != action)
        told.append(pressed)
    env.close()
    return tmp_path / "e", told


def test_a_recording_keeps_both_keys(recorded):
    file, told = recorded
    (episode,) = read_episodes(file)
    assert episode.trail.actions == [0, 1, 2, 3] * 5 != episode.trail.pressed == told


@pytest.mark.parametrize(
    ("pressed", "message"),
    [(None, "one key for each action"), ([1] * 20, "Move 1 cannot have pressed 1")],
)
def test_pressed_keys_that_cannot_be_are_refused(recorded, pressed, message):
    file, _ = recorded
    file.write_text(json.dumps(json.loads(file.read_text()) | {"pressed": pressed}))
    with pytest.raises(CylinderError, match=message):
        list(read_episodes(file))
