"""Runs a `Trainer` as the `Learner` of a config, on the compiled batch of one of our games."""

from abc import abstractmethod
from typing import Generic, TypeVar

import numpy as np
from torch import nn

from cylinder_agents.core.task import Array, Task
from cylinder_agents.learning.config import Config
from cylinder_agents.learning.learner import Checkpoints, Learner
from cylinder_agents.learning.run import Arrays
from cylinder_agents.learning.trainer import Envs, Trainer, seeded
from cylinder_agents.learning.weights import arrays_of, restore_network, restore_optimiser
from cylinder_envs.support.errors import CylinderError

Network = TypeVar("Network", bound=nn.Module)


class NetworkLearner(Learner, Generic[Network]):
    def __init__(self, config: Config, steps: int, arrays: Arrays | None) -> None:
        super().__init__(config, steps, arrays)
        envs = config.training_task.vector_env(config.n_envs, copy=False)
        network = self.network_for(config, config.task, arrays, self.seed)
        self._trainer = self.new_trainer(envs, network)
        self._trainer.steps = steps
        if arrays:
            restore_optimiser(self._trainer.optimiser, arrays)

    @staticmethod
    @abstractmethod
    def new_network(config: Config, task: Task) -> Network: ...

    @abstractmethod
    def new_trainer(self, envs: Envs, network: Network) -> Trainer: ...

    @classmethod
    def network_for(
        cls, config: Config, task: Task, arrays: Arrays | None, seed: int = 0
    ) -> Network:
        with seeded(seed):
            network = cls.new_network(config, task)
        if arrays is not None:
            restore_network(network, arrays)
        return network

    def learn(self, checkpoints: Checkpoints) -> None:
        while self.steps < self.config.steps:
            checkpoints.offer(self)
            self._trainer.update()
            self.steps = self._trainer.steps
        checkpoints.take(self)

    def arrays(self) -> Arrays:
        return arrays_of(self._trainer.network, self._trainer.optimiser)


def needs_rescaling(task: Task) -> bool:
    """Features are already of about unit size, but pixels and raw fields are not."""
    return task.observation.kind != "features"


def horizon(task: Task, gamma: float) -> float:
    """The discounted number of moves in an episode that lasts to its limit."""
    return task.move_limit if gamma == 1 else (1 - gamma**task.move_limit) / (1 - gamma)


def allowed(action_masks: Array | None, shape: tuple[int, ...]) -> Array:
    """The masks as booleans. They are required, since masked actions' outputs are never trained."""
    if action_masks is None:
        raise CylinderError(
            'This agent was trained with masks. Pass action_masks=info["action_mask"].'
        )
    return np.asarray(action_masks, dtype=np.bool_).reshape(shape)
