"""A network that learns how far each state is from a win, from targets of its own making.

At each state that it plays through, it tries every action in the rules, and moves its estimate
towards one more than its least estimate for the states reached. It never asks the solver.
"""

from functools import partial
from typing import Annotated, Any

import numpy as np
import torch
from gymnasium import spaces
from pydantic import Field
from torch import nn

from cylinder_agents.core.policy import Agent
from cylinder_agents.core.task import END, Array, Task
from cylinder_agents.learning.config import Config, Count, Positive, Schedule, Share, value_at
from cylinder_agents.learning.footprint import training_needs
from cylinder_agents.learning.learner import Checkpoints, Learner
from cylinder_agents.learning.muon import Muon
from cylinder_agents.learning.run import Arrays
from cylinder_agents.learning.value.lookahead import Beam, Lookahead, look_ahead
from cylinder_agents.learning.value.network import ValueNetwork
from cylinder_agents.learning.weights import arrays_of, restore_network, restore_optimiser
from cylinder_agents.solvers.numbered import NumberedSpace
from cylinder_agents.solvers.space import MAX_SOLVED
from cylinder_agents.support.settings import Settings
from cylinder_envs.support.errors import CylinderError
from cylinder_envs.support.memory import require_room

_WARM_UP_UPDATES = 30


class Hyperparameters(Settings):
    net_arch: list[Count] = Field(default=[128, 64], min_length=1)
    """The widths of the gated layers."""
    groups: Count = 1
    """The state numbers are cut into so many equal ranges, each with biases of its own."""
    learning_rate: Positive | Schedule = Schedule(start=5e-3, end=0.0)
    exploration: Share = 0.3
    """The share of training moves that are made at random."""
    search_evaluations: Annotated[Count, Field(le=10_000)] = 200
    """The most states that `+search` values for one move."""
    search_width: Count = 8
    """The lines that it keeps."""


class ValueLearner(Learner):
    def __init__(self, config: Config, steps: int, arrays: Arrays | None) -> None:
        super().__init__(config, steps, arrays)
        self._settings = Hyperparameters.read(config.hyperparameters)
        self._network = ValueNetwork(
            config.task, self._settings.net_arch, self._settings.groups, self.seed
        )
        self._optimiser = Muon(self._network.parameters(), self._rate())
        if arrays:
            restore_network(self._network, arrays)
            restore_optimiser(self._optimiser, arrays)

    @staticmethod
    def check(config: Config) -> None:
        task, settings = config.training_task, Hyperparameters.read(config.hyperparameters)
        if task.world.hides_state or not task.world.numbering:
            raise CylinderError(
                f"ValueLearning looks ahead from the whole state, so it needs a game that hides "
                f"nothing and numbers its states. {config.env} is not one."
            )
        if (task.observation.kind, task.reward.name) != ("features", "moves"):
            raise CylinderError(
                'ValueLearning needs observation = "features" and reward = "moves".'
            )
        if task.world.sticky:
            raise CylinderError(
                "ValueLearning looks ahead as if every key did as asked. With sticky keys use DQN "
                "or PPO, or train with sticky = 0."
            )
        if task.world.numbering.size > MAX_SOLVED:
            raise CylinderError(
                f"ValueLearning is limited to {MAX_SOLVED:,} states, and this game has "
                f"{task.world.numbering.size:,}."
            )
        if settings.search_evaluations < task.world.action_count:
            raise CylinderError(f"search_evaluations must be at least {task.world.action_count}.")
        network = partial(ValueNetwork, task, settings.net_arch, settings.groups)
        inputs = spaces.flatdim(task.observation.space)
        needs = training_needs(network, inputs, config.n_envs, "net_arch and groups")
        require_room("This config", needs)

    @staticmethod
    def learns_by_state_number(config: Config) -> bool:
        return Hyperparameters.read(config.hyperparameters).groups > 1

    @staticmethod
    def agent(config: Config, arrays: Arrays, task: Task) -> Agent:
        settings = Hyperparameters.read(config.hyperparameters)
        network = ValueNetwork(task, settings.net_arch, settings.groups)
        restore_network(network, arrays)
        raw = task.seen_raw()
        glance = Lookahead(raw, network.moves_left, Beam(task.world.action_count, width=1))
        beam = Beam(settings.search_evaluations, settings.search_width)
        return Agent(config.name, glance, raw, task, Lookahead(raw, network.moves_left, beam))

    def learn(self, checkpoints: Checkpoints) -> None:
        task, count = self.config.training_task, self.config.n_envs
        space, random = NumberedSpace(task.world), np.random.default_rng(self.seed)
        states, moves = np.full(count, END), np.zeros(count, dtype=np.int64)
        most_moves = self.config.task.move_limit  # or a state with no win left would rise for ever
        while self.steps < self.config.steps:
            checkpoints.offer(self)
            is_over = (states < 0) | (moves == task.move_limit)
            starts = task.draw_starts(count, random)
            states, moves = np.where(is_over, starts, states), np.where(is_over, 0, moves) + 1
            reached, left = look_ahead(space, self._network.moves_left, states[:, None])
            self._fit(states, np.minimum(1 + left.min(axis=1), most_moves))
            self.steps += count

            explores = random.random((count, 1)) < self._settings.exploration
            at_random = np.where(np.isfinite(left), random.random(left.shape), np.inf)
            states = reached[np.arange(count), np.where(explores, at_random, left).argmin(axis=1)]
        checkpoints.take(self)

    def arrays(self) -> Arrays:
        return arrays_of(self._network, self._optimiser)

    def _fit(self, states: Array, targets: Array) -> None:
        loss: Any = nn.functional.mse_loss(self._network(states), torch.tensor(targets))
        if not loss.isfinite():
            raise self.diverged()
        self._optimiser.param_groups[0]["lr"] = self._rate()
        self._optimiser.zero_grad()
        loss.backward()
        self._optimiser.step()

    def _rate(self) -> float:
        rate = value_at(self._settings.learning_rate, self.steps / self.config.steps)
        return rate * min((self.steps / self.config.n_envs + 1) / _WARM_UP_UPDATES, 1)
