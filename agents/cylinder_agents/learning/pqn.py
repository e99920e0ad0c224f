"""PQN: Q-learning on fresh batches, with no replay buffer and no target network.

It follows "Simplifying Deep Temporal Difference Learning" (Gallici and others, 2024), but learns
from each move only once. The pass of the network that chooses a move is then also the one that the
update differentiates.
"""

from itertools import pairwise
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from pydantic import Field
from torch import Tensor, nn

from cylinder_agents.core.policy import Agent
from cylinder_agents.core.task import Array, Task
from cylinder_agents.learning.config import Config, Count, Schedule, Share, Weight, value_at
from cylinder_agents.learning.footprint import dense_layers, network_needs
from cylinder_agents.learning.learner import Checkpoints
from cylinder_agents.learning.network_learner import (
    CommonSettings,
    Inputs,
    Linear,
    NetworkLearner,
    allowed,
    horizon,
    lambda_returns,
)
from cylinder_agents.learning.run import Arrays
from cylinder_envs.support.memory import require_room

_FIRST_VALUES = 0.7  # as a share of the lowest return, since a bias would take long to get there


class Hyperparameters(CommonSettings):
    net_arch: list[Count] = Field(default=[160, 160], min_length=1)
    gamma: Share = 0.9
    n_steps: Count = 1
    q_lambda: Share = 0.0
    temperature: Weight | Schedule = 0.2
    """Moves are drawn from the softmax of the action values over this."""
    exploration: Share | Schedule = 0.1
    """The share of moves that are instead drawn evenly from the unmasked keys."""


class QNetwork(nn.Module):
    """In each layer half of the units scale the others, so that it can say "this and that"."""

    def __init__(self, task: Task, layers: list[int], first_value: float) -> None:
        super().__init__()
        widths = [spaces.flatdim(task.observation.space), *layers]
        self.hidden = nn.ModuleList(Linear(a, 2 * b) for a, b in pairwise(widths))
        self.output = nn.Linear(widths[-1], task.world.action_count)
        nn.init.constant_(self.output.bias, first_value)

    def forward(self, inputs: Tensor) -> Tensor:
        for depth, layer in enumerate(self.hidden):
            gates, signals = layer(inputs).chunk(2, dim=-1)
            outputs = gates.relu() * signals
            inputs = inputs + outputs if depth and inputs.shape == outputs.shape else outputs
        values: Tensor = self.output(inputs.float())  # bfloat16 cannot tell near values apart
        return values


class PQNLearner(NetworkLearner[QNetwork]):
    def __init__(self, config: Config, steps: int, arrays: Arrays | None) -> None:
        self._settings = Hyperparameters.read(config.hyperparameters)
        super().__init__(config, steps, arrays, self._settings)

    @staticmethod
    def check(config: Config) -> None:
        settings = Hyperparameters.read(config.hyperparameters)
        inputs = spaces.flatdim(config.task.observation.space)
        layers = dense_layers([inputs, *(2 * width for width in settings.net_arch)])
        require_room("This config", network_needs(layers, config.n_envs * (settings.n_steps + 1)))

    @staticmethod
    def new_network(config: Config, task: Task) -> QNetwork:
        layers, lowest = Hyperparameters.read(config.hyperparameters).net_arch, _bounds(config)[0]
        pays_by_move = config.training_task.reward.name == "moves"
        return QNetwork(task, layers, _FIRST_VALUES * lowest if pays_by_move else 0)

    @staticmethod
    def agent(config: Config, arrays: Arrays, task: Task) -> Agent:
        gamma = Hyperparameters.read(config.hyperparameters).gamma
        objective = {"gamma": gamma, "reward": config.training_task.reward.name}
        network = PQNLearner.network_for(config, task, arrays)
        return Agent(config.name, QPlayer(network, task, objective), task)

    def learn(self, checkpoints: Checkpoints) -> None:
        settings, bounds = self._settings, _bounds(self.config)
        envs = self.config.training_task.vector_env(self.config.n_envs, copy=False)
        shape = settings.n_steps, envs.num_envs
        rewards, best = np.zeros(shape, np.float32), np.zeros((shape[0] + 1, shape[1]), np.float32)
        won, ended, is_move = np.zeros((3, *shape), np.bool_)

        observations, info = envs.reset(seed=self.seed)
        inputs = self.inputs(observations)
        while self.steps < self.config.steps:
            checkpoints.offer(self)
            chosen = []
            for step in range(settings.n_steps):
                values = self.network(inputs)
                known = _by_key(values, info["action_mask"])
                best[step], actions = known.max(axis=0), self._choose(known)
                chosen.append(values.gather(1, self.tensor(actions[:, None]))[:, 0])
                is_move[step] = ~ended[step - 1]  # the step after an ending only deals a start
                observations, rewards[step], won[step], timed_out, info = envs.step(actions)
                inputs, ended[step] = self.inputs(observations), won[step] | timed_out
            with torch.no_grad():
                best[-1] = _by_key(self.network(inputs), info["action_mask"]).max(axis=0)
            self.steps += int(np.count_nonzero(is_move))

            targets = lambda_returns(
                rewards, best[1:], won, ended, settings.gamma, settings.q_lambda
            )
            errors = torch.stack(chosen) - self.tensor(targets.clip(*bounds))
            self.descend((errors * self.tensor(is_move)).square().mean())
        checkpoints.take(self)

    def _choose(self, values: Array) -> Array:
        """The largest of the values plus Gumbel noise is a draw from their softmax."""
        temperature, exploration = (
            value_at(setting, self.progress)
            for setting in (self._settings.temperature, self._settings.exploration)
        )
        noise = -np.log(1e-9 - np.log(self.random.random(values.shape, np.float32) + 1e-9))
        explores = self.random.random(values.shape[1]) < exploration
        evenly = np.where(values > -np.inf, noise, -np.inf)
        return np.asarray(np.where(explores, evenly, values + temperature * noise).argmax(axis=0))


def _by_key(values: Tensor, masks: Array) -> Array:
    """A row for each key, so that NumPy's loops run along the envs. A masked key has no value."""
    return np.where(masks.T.astype(np.bool_, order="C"), values.numpy(force=True).T.copy(), -np.inf)


def _bounds(config: Config) -> tuple[float, float]:
    """Of any return. Without them, the values of states that it cannot win from would run away."""
    task = config.training_task
    moves = horizon(task, Hyperparameters.read(config.hyperparameters).gamma)
    return moves * min(*task.reward.payoffs, 0), moves * max(*task.reward.payoffs, 0)


class QPlayer:
    runs_users_code = False

    def __init__(self, network: QNetwork, task: Task, objective: dict[str, Any]) -> None:
        self._network, self._inputs, self.objective = network, Inputs(task), objective
        self.env_options = task.observation.options

    def predict(
        self,
        observation: Array,
        state: None = None,
        episode_start: Array | None = None,
        deterministic: bool = False,
        action_masks: Array | None = None,
    ) -> tuple[Array, None]:
        values, _ = self.estimates(observation)
        return np.where(allowed(action_masks, values.shape), values, -np.inf).argmax(axis=-1), None

    @torch.no_grad()
    def estimates(
        self, observation: Array, state: None = None, episode_start: Array | None = None
    ) -> tuple[Array, None]:
        shape = self._inputs.batch_shape(observation)
        values = torch.cat([self._network(rows) for _, rows in self._inputs.in_parts(observation)])
        return values.numpy().reshape(*shape, values.shape[-1]), None
