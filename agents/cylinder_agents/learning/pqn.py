"""PQN: Q-learning on fresh batches, with no replay buffer and no target network.

It follows "Simplifying Deep Temporal Difference Learning" (Gallici and others, 2024), but learns
from each move only once. The pass of the network that chooses a move is then also the one that the
update differentiates.
"""

from functools import partial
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
from cylinder_agents.learning.footprint import training_needs
from cylinder_agents.learning.network_learner import (
    NetworkLearner,
    allowed,
    horizon,
    needs_rescaling,
)
from cylinder_agents.learning.run import Arrays
from cylinder_agents.learning.trainer import (
    CommonSettings,
    Envs,
    Linear,
    Preprocessor,
    Trainer,
    lambda_returns,
    seeded,
    sizes_of,
)
from cylinder_envs.support.memory import require_room

_FIRST_VALUES = 0.7  # the output's first bias, as a share of the lowest return


class Hyperparameters(CommonSettings):
    """`learning_rate`, `device` and `precision` are in `trainer.CommonSettings`."""

    net_arch: list[Count] = Field(default=[160, 160], min_length=1)
    """The widths of the gated layers."""
    gamma: Share = 0.9
    n_steps: Count = 1
    """The moves of each env in an update."""
    q_lambda: Share = 0.0
    """The λ of their returns."""
    temperature: Weight | Schedule = 0.2
    """Moves are drawn from the softmax of the action values over this."""
    exploration: Share | Schedule = 0.1
    """The share of moves that are instead drawn evenly from the unmasked actions."""


class QNetwork(nn.Module):
    """Gated linear units (ReGLU), with a skip connection around each layer that keeps its width."""

    def __init__(
        self, inputs: int, actions: int, layers: list[int], first_value: float = 0
    ) -> None:
        super().__init__()
        widths = [inputs, *layers]
        self.hidden = nn.ModuleList(Linear(a, 2 * b) for a, b in pairwise(widths))
        self.output = nn.Linear(widths[-1], actions)
        nn.init.constant_(self.output.bias, first_value)

    def forward(self, inputs: Tensor) -> Tensor:
        for depth, layer in enumerate(self.hidden):
            gates, signals = layer(inputs).chunk(2, dim=-1)
            outputs = gates.relu() * signals
            inputs = inputs + outputs if depth and inputs.shape == outputs.shape else outputs
        values: Tensor = self.output(inputs.float())  # bfloat16 cannot tell near values apart
        return values


def train_pqn(envs: Envs, steps: int, seed: int = 0, **hyperparameters: Any) -> QNetwork:
    """Train a Q-network for `steps` moves, summed over any Gymnasium vector env.

    Observations are a Box or Discrete, and actions Discrete. `info["action_mask"]` is heeded where
    there is one. The autoreset mode must be NextStep, Gymnasium's default: others are refused.
    The keywords are the fields of `Hyperparameters`. The envs are left open.
    """
    settings = Hyperparameters.read(hyperparameters)
    with seeded(seed):
        network = QNetwork(*sizes_of(envs), settings.net_arch)
    PQN(envs, network, settings, steps, seed).train()
    return network


class PQN(Trainer):
    """Targets are clipped to `return_bounds`."""

    def __init__(
        self,
        envs: Envs,
        network: QNetwork,
        settings: Hyperparameters,
        total_steps: int,
        seed: int,
        rescale: bool = False,
        return_bounds: tuple[float, float] = (-np.inf, np.inf),
    ) -> None:
        super().__init__(envs, network, settings, total_steps, seed, rescale)
        self._settings, self._return_bounds = settings, return_bounds
        self._ended = np.zeros(envs.num_envs, np.bool_)

    def update(self) -> None:
        settings, chosen = self._settings, []
        shape = settings.n_steps, self.envs.num_envs
        rewards, best = np.empty(shape, np.float32), np.empty((shape[0] + 1, shape[1]), np.float32)
        terminated, ended, is_move = np.empty((3, *shape), np.bool_)
        for step in range(settings.n_steps):
            values = self.network(self.inputs)
            masked = self._masked(values)
            best[step], actions = masked.max(axis=0), self._choose(masked)
            chosen.append(values.gather(1, self.tensor(actions[:, None]))[:, 0])
            is_move[step] = ~self._ended
            rewards[step], terminated[step], truncated = self.step(actions)
            ended[step] = self._ended = terminated[step] | truncated
        with torch.no_grad():
            best[-1] = self._masked(self.network(self.inputs)).max(axis=0)
        self.steps += int(np.count_nonzero(is_move))

        targets = lambda_returns(
            rewards, best[1:], terminated, ended, settings.gamma, settings.q_lambda
        )
        errors = torch.stack(chosen) - self.tensor(targets.clip(*self._return_bounds))
        self.descend((errors * self.tensor(is_move)).square().mean())

    def _masked(self, values: Tensor) -> Array:
        """By action and env, with minus infinity for a masked action."""
        return np.where(self.masks, values.numpy(force=True).T.copy(), -np.inf)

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


class PQNLearner(NetworkLearner[QNetwork]):
    @staticmethod
    def check(config: Config) -> None:
        settings = Hyperparameters.read(config.hyperparameters)
        inputs = spaces.flatdim(config.task.observation.space)
        network = partial(PQNLearner.new_network, config, config.task)
        batch = config.n_envs * (settings.n_steps + 1)
        require_room("This config", training_needs(network, inputs, batch))

    @staticmethod
    def new_network(config: Config, task: Task) -> QNetwork:
        layers, lowest = Hyperparameters.read(config.hyperparameters).net_arch, _bounds(config)[0]
        sizes = spaces.flatdim(task.observation.space), task.world.action_count
        pays_by_move = config.training_task.reward.name == "moves"
        return QNetwork(*sizes, layers, _FIRST_VALUES * lowest if pays_by_move else 0)

    @staticmethod
    def agent(config: Config, arrays: Arrays, task: Task) -> Agent:
        gamma = Hyperparameters.read(config.hyperparameters).gamma
        objective = {"gamma": gamma, "reward": config.training_task.reward.name}
        network = PQNLearner.network_for(config, task, arrays)
        return Agent(config.name, QPolicy(network, task, objective), task)

    def new_trainer(self, envs: Envs, network: QNetwork) -> PQN:
        config, settings = self.config, Hyperparameters.read(self.config.hyperparameters)
        rescale = needs_rescaling(config.task)
        return PQN(envs, network, settings, config.steps, self.seed, rescale, _bounds(config))


def _bounds(config: Config) -> tuple[float, float]:
    """The lowest and highest return of an episode. They keep hopeless states' values in range."""
    task = config.training_task
    moves = horizon(task, Hyperparameters.read(config.hyperparameters).gamma)
    return moves * min(*task.reward.payoffs, 0), moves * max(*task.reward.payoffs, 0)


class QPolicy:
    runs_users_code = False

    def __init__(self, network: QNetwork, task: Task, objective: dict[str, Any]) -> None:
        self._network, self.objective = network, objective
        self._inputs = Preprocessor(task.observation.space, needs_rescaling(task))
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
