"""Trains with one of Stable-Baselines3's algorithms."""

import inspect
import math
import warnings
from typing import Any

import torch
from gymnasium import spaces
from stable_baselines3 import DQN
from stable_baselines3.common.callbacks import BaseCallback

from cylinder_agents.core.policy import Agent
from cylinder_agents.core.task import Task
from cylinder_agents.learning.config import Config
from cylinder_agents.learning.footprint import FLOAT, training_needs
from cylinder_agents.learning.learner import VALIDATION_STARTS, Checkpoints, Learner
from cylinder_agents.learning.run import Arrays
from cylinder_agents.learning.sb3.hyperparameters import (
    algorithm_class,
    policy_class,
    sb3_arguments,
    sees_pixels,
)
from cylinder_agents.learning.sb3.policies import as_policy
from cylinder_agents.learning.sb3.vec_env import CylinderVecEnv
from cylinder_agents.learning.weights import arrays_of, restore_network, restore_optimiser
from cylinder_envs.support.errors import CylinderError
from cylinder_envs.support.memory import require_room

_ONE_HOT = 8 + FLOAT  # torch makes it of 64-bit integers, and SB3 then converts those


class SB3Learner(Learner):
    def __init__(self, config: Config, steps: int, arrays: Arrays | None) -> None:
        super().__init__(config, steps, arrays)
        algorithm, policy = algorithm_class(config.algorithm), policy_class(config)
        envs = CylinderVecEnv(config.training_task, config.n_envs)
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "You have specified a mini-batch size")
                self.model = algorithm(policy, envs, seed=self.seed, **sb3_arguments(config))
        except AssertionError as error:
            raise CylinderError(f"{config.algorithm} refuses these settings: {error}") from None
        self.model.num_timesteps = steps
        if arrays:
            restore_network(self.model.policy, arrays)
            restore_optimiser(self.model.policy.optimizer, arrays)

    @staticmethod
    def check(config: Config) -> None:
        parameters = inspect.signature(algorithm_class(config.algorithm)).parameters
        defaults = {name: parameter.default for name, parameter in parameters.items()}
        require_room("This config", _needs(config, defaults | sb3_arguments(config)))

    @staticmethod
    def agent(config: Config, arrays: Arrays, task: Task) -> Agent:
        with torch.random.fork_rng(devices=[]):
            network = _new_policy(policy_class(config), config, task)
        restore_network(network, arrays)
        default = inspect.signature(algorithm_class(config.algorithm)).parameters["gamma"].default
        gamma = config.hyperparameters.get("gamma", default)
        objective = {"gamma": gamma, "reward": config.training_task.reward.name}
        return Agent(config.name, as_policy(network, task, objective=objective), task)

    def learn(self, checkpoints: Checkpoints) -> None:
        self.model.set_logger(checkpoints.logger)
        callback: list[BaseCallback] = [_Reporter(self, checkpoints)]
        if isinstance(self.model, DQN):
            callback.append(_Refill(self.model))
        try:
            self.model.learn(
                self.config.steps - self.steps, callback, None, reset_num_timesteps=False
            )
        except ValueError as error:
            if "Expected parameter" not in str(error):  # torch's words for NaN in a distribution
                raise
            raise self.diverged() from None

    def arrays(self) -> Arrays:
        return arrays_of(self.model.policy, self.model.policy.optimizer)


class _Reporter(BaseCallback):
    """Counts the learner's steps, and offers a checkpoint before each rollout."""

    def __init__(self, learner: SB3Learner, checkpoints: Checkpoints) -> None:
        super().__init__()
        self._learner, self._checkpoints = learner, checkpoints

    def _on_step(self) -> bool:
        self._learner.steps = self.num_timesteps
        return True

    def _on_rollout_start(self) -> None:
        self._checkpoints.offer(self._learner)

    def _on_training_end(self) -> None:
        self._checkpoints.take(self._learner)


class _Refill(BaseCallback):
    """Holds updates back until the replay buffer has `learning_starts` transitions.

    SB3 counts those from step 0, but a resumed run begins with an empty buffer. Moving its count
    would fill the buffer with random play, and not the agent's own.
    """

    def __init__(self, model: DQN) -> None:
        super().__init__()
        self._dqn, self._gradient_steps = model, model.gradient_steps
        self._empty_until = model.num_timesteps + model.learning_starts

    def _on_step(self) -> bool:
        is_filled = self.num_timesteps > self._empty_until
        self._dqn.gradient_steps = self._gradient_steps if is_filled else 0
        return True


def _new_policy(policy: type, config: Config, task: Task) -> Any:
    sides = task.observation.space, spaces.Discrete(task.world.action_count)
    settings = sb3_arguments(config)["policy_kwargs"] | {"optimizer_class": _no_optimiser}
    return policy(*sides, lambda _: 0.0, **settings)


def _no_optimiser(*_parameters: Any, **_settings: Any) -> None:
    """For a network that only plays. The first optimiser loads torch's compiler, which is slow."""


def _needs(config: Config, settings: dict[str, Any]) -> dict[str, int]:
    space = config.task.observation.space
    inputs = spaces.flatdim(space)  # SB3 turns an index into one-hot
    stored = math.prod(space.shape or ()) * (1 if sees_pixels(config) else FLOAT)
    transitions = settings.get("buffer_size") or settings["n_steps"] * config.n_envs
    batch = max(min(settings.get("batch_size", transitions), transitions), config.n_envs)
    buffer = 2 * transitions * (stored + 8 * FLOAT)  # it holds each observation twice
    needs = {"the buffer (buffer_size, or n_steps times n_envs)": buffer}
    if not isinstance(space, spaces.Box):
        rows = max(batch, min(len(config.task.game.starts), VALIDATION_STARTS))
        part = f'one-hot inputs that are {inputs:,} wide (observation = "features" has none)'
        needs[part] = rows * inputs * _ONE_HOT
    # SB3 moves its layers to the policy's `device`, which is the CPU unless it is overridden.
    policy = type("MetaPolicy", (policy_class(config),), {"device": torch.device("meta")})
    return needs | training_needs(lambda: _new_policy(policy, config, config.task), inputs, batch)
