import csv
import random
import subprocess
import sys

import gymnasium
import numpy as np
import pytest
import torch
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.logger import configure
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from cylinder_agents import DiagnosisCallback, make_vec_env
from cylinder_envs import CylinderError

MAZE, CELL = "MazeClassic-v0", 49
OPTIONS = {"start_cells": [CELL], "reward": "sparse"}
ROLLOUT = {"n_steps": 8, "batch_size": 32, "n_epochs": 1, "gamma": 0.9, "seed": 0, "device": "cpu"}


def diagnoser(every=64, **options):
    return DiagnosisCallback(MAZE, every, max_episode_steps=10, **options)


def test_it_logs_in_the_envs_units_under_scaling_and_stacking(tmp_path):
    envs = VecNormalize(VecFrameStack(make_vec_env(MAZE, 4, **OPTIONS), 2), gamma=0.9)
    model, callback = PPO("MlpPolicy", envs, **ROLLOUT), diagnoser()
    model.set_logger(configure(str(tmp_path), ["csv", "log"]))
    model.learn(96, callback, log_interval=None)
    model.logger.close()
    with (tmp_path / "progress.csv").open(newline="") as file:
        _, last = csv.DictReader(file)  # after 64 steps, and at the end

    envs.training = False
    scaled = model.policy.predict_values(torch.tensor(envs.reset()))[0].item()
    estimate = scaled * np.sqrt(envs.ret_rms.var + envs.epsilon)
    assert float(last["diagnosis/estimate"]) == pytest.approx(estimate, rel=1e-4)
    assert float(last["diagnosis/optimal_value"]) == pytest.approx(0.9 ** (CELL // 9))
    assert (callback.latest.method, callback.latest.reward) == ("sampled", "sparse")


class Noisy(torch.nn.Tanh):
    """Draws from every global generator, in either mode."""

    def forward(self, inputs):
        noise = torch.rand(()) + random.random() + np.random.random()  # noqa: NPY002
        return super().forward(inputs) + noise / 100


@pytest.mark.parametrize("algorithm", [PPO, DQN])
def test_training_is_the_same_with_it(algorithm):
    def learned(callback):
        settings = ROLLOUT if algorithm is PPO else {"buffer_size": 99, "learning_starts": 8}
        envs = VecNormalize(make_vec_env(MAZE, 4, **OPTIONS))
        network = {"activation_fn": Noisy, "net_arch": [8]}
        model = algorithm("MlpPolicy", envs, policy_kwargs=network, **settings | {"seed": 0})
        model.learn(96, callback)
        modes = [layer.training for layer in model.policy.modules()]
        return model.policy.parameters_to_vector().tolist(), modes, envs.obs_rms.mean.tolist()

    callback = diagnoser(40)
    assert learned(callback) == learned(None)
    assert callback.latest


def test_diverged_values_do_not_end_the_training(caplog):
    model = DQN("MlpPolicy", make_vec_env(MAZE, 4), buffer_size=99, learning_starts=999)
    next(model.q_net.parameters()).data.fill_(torch.nan)
    assert model.learn(64, diagnoser(16)).num_timesteps == 64
    assert caplog.text.count("Has it diverged?") == 1


def test_a_reward_of_the_users_own_is_pointed_out(caplog):
    env = gymnasium.wrappers.TransformReward(gymnasium.make(f"Cylinder/{MAZE}"), lambda r: r / 2)
    PPO("MlpPolicy", env, **ROLLOUT | {"batch_size": 8}).learn(8, diagnoser())
    assert "Name it with --reward" in caplog.text


def test_a_wrapper_of_the_users_own_must_be_vouched_for(caplog):
    env = gymnasium.wrappers.FlattenObservation(gymnasium.make(f"Cylinder/{MAZE}"))
    model = PPO("MlpPolicy", env, **ROLLOUT | {"batch_size": 8})
    plain, vouched = diagnoser(), diagnoser(ignore_wrappers=True, reward="moves")
    model.learn(8, [plain, vouched])
    assert (plain.latest, vouched.latest.gamma) == (None, 0.9)
    assert caplog.text.count("wrapper FlattenObservation") == 1


def test_a_mistake_is_refused_before_any_learning():
    with pytest.raises(CylinderError, match="every"):
        diagnoser(0)
    model = PPO("MlpPolicy", make_vec_env(MAZE, 4), **ROLLOUT)
    with pytest.raises(CylinderError, match="observes"):
        model.learn(32, DiagnosisCallback("Ladder-v0"))
    assert model.num_timesteps == 0


def test_importing_every_name_needs_no_sb3():
    code = "import sys; from cylinder_agents import *; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
