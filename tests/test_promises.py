"""Promises that hold across the packages, each checked where no other test would notice."""

import random

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import data_equivalence
from stable_baselines3 import PPO

from cylinder_agents import load_agent, make_vec_env
from cylinder_envs import CylinderError


def global_generators():
    return random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()  # noqa: NPY002


@pytest.mark.parametrize("seed", [None, 1])
def test_a_batch_leaves_the_global_generators_alone(seed):
    before = global_generators()
    envs = gymnasium.make_vec("Cylinder/Maze-v0", 2, max_episode_steps=1)
    envs.reset(seed=seed)
    envs.step([0, 0]), envs.step([0, 0])
    assert data_equivalence(before, global_generators(), exact=True)


def test_loading_a_zip_leaves_the_global_generators_alone(tmp_path):
    PPO("MlpPolicy", make_vec_env("Maze-v0", 2), seed=0, device="cpu").save(tmp_path / "a.zip")
    before = global_generators()
    load_agent("Maze-v0", tmp_path / "a.zip", trust=True)
    assert data_equivalence(before, global_generators(), exact=True)


def test_the_first_action_past_the_last_is_refused(env_id):
    env = gymnasium.make(f"Cylinder/{env_id}")
    env.reset(seed=0)
    with pytest.raises(CylinderError, match="action must be"):
        env.step(int(env.action_space.n))
