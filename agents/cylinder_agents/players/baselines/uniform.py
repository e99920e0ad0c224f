"""The player who presses any key."""

import numpy as np

from cylinder_agents.core.policy import StochasticPolicy
from cylinder_agents.core.task import Array, Task


class Uniform(StochasticPolicy):
    """Every key is equally likely, refused and blocked ones too."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self._count = task.world.action_count

    def action_probabilities(self, observation: Array) -> Array:
        return np.full((len(observation), self._count), 1 / self._count)
