"""The SB3 adapter against SB3's own `DummyVecEnv` of the plain env."""

import gymnasium
import numpy as np
from gymnasium.utils.env_checker import data_equivalence
from sb3_contrib.common.maskable.utils import get_action_masks, is_masking_supported
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecMonitor

from cylinder_agents import make_vec_env, solve


def pair(env_id, **options):
    dummy = DummyVecEnv([lambda: gymnasium.make(f"Cylinder/{env_id}", **options)] * 6)
    return make_vec_env(env_id, 6, **options), dummy


def test_the_adapter_equals_dummy_vec_env(env_id):
    options = (
        {"start_cells": [8]} if env_id in ("MazeClassic-v0", "Maze-v0", "MazeRandom-v0") else {}
    )
    require_equal(*pair(env_id, **options))


def test_the_adapter_reports_the_pressed_key_as_dummy_vec_env_does():
    require_equal(*pair("LadderTiny-v0", sticky=0.25))


def require_equal(ours, theirs):
    ours.seed(3), theirs.seed(3)
    assert data_equivalence(ours.reset(), theirs.reset(), exact=True)
    assert is_masking_supported(ours)
    endings = 0
    for actions in np.random.default_rng(0).integers(ours.action_space.n, size=(450, 6)):
        step = ours.step(actions)
        assert data_equivalence(step, theirs.step(actions), exact=True)
        assert data_equivalence(ours.reset_infos, theirs.reset_infos, exact=True)
        assert (get_action_masks(ours) == get_action_masks(theirs)).all()
        endings += step[2].sum()
    assert endings >= 6
    assert ours.get_attr("state", [1, 4]) == theirs.get_attr("state", [1, 4])


def test_a_win_on_the_last_move_is_not_bootstrapped():
    envs = make_vec_env("Ladder-v0", 2, observation="raw")
    envs.set_options({"start": "143.4398"})
    envs.reset()
    line = solve("Ladder-v0", "143.4398").actions
    for key in [1] * (100 - len(line)) + line:  # key 1 is refused here
        _, _, dones, (winner, idler) = envs.step(np.array([key, 1]))
    assert dones.all()
    assert (winner["is_success"], winner["TimeLimit.truncated"]) == (True, False)
    assert (idler["is_success"], idler["TimeLimit.truncated"]) == (False, True)
    assert [info["terminal_observation"][8] for info in (winner, idler)] == [5, 1]


def test_sb3s_wrappers_and_rendering_work():
    envs = VecFrameStack(VecMonitor(make_vec_env("MazeClassic-v0", 4, render_mode="rgb_array")), 3)
    envs.set_options({"start": 45})
    assert envs.reset().shape == (4, 93)
    infos = [envs.step(np.full(4, 2))[3] for _ in range(6)][-1]
    assert [info["episode"]["r"] for info in infos] == [-6] * 4
    assert envs.render().shape == (2 * 496, 2 * 720, 3)


def test_attributes_answer_as_dummy_vec_envs_do():
    answers = []
    for envs in pair("Maze-v0", history=2):
        before = [envs.has_attr(name) for name in ("state", "spec", "get_wrapper_attr", "nothing")]
        envs.seed(0)
        envs.reset()
        answers.append(
            [
                before,
                envs.has_attr("state"),
                envs.env_method("get_wrapper_attr", "state", indices=[4, 1]),
                envs.env_method("has_wrapper_attr", name="action_masks"),
                envs.get_attr("get_wrapper_attr", 2)[0]("state"),
                [masks().tolist() for masks in envs.get_attr("action_masks")],
                [(spec.id, spec.max_episode_steps) for spec in envs.get_attr("spec")],
                gymnasium.make(envs.get_attr("spec")[0]).reset(seed=1)[0].tolist(),
            ]
        )
    assert answers[0] == answers[1]
