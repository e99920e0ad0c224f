"""The player who presses any key."""

import numpy as np

from cylinder_agents.core.policy import StochasticPolicy
from cylinder_agents.core.task import Array, FiniteTask


class Uniform(StochasticPolicy):
    """Every key is equally likely, refused and blocked ones too."""

    def __init__(self, task: FiniteTask) -> None:
        super().__init__(task)
        self._count = task.action_count

    def action_probabilities(self, observation: Array) -> Array:
        return np.full((len(observation), self._count), 1 / self._count)
