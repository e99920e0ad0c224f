"""The player who presses any key."""

from typing import Any

import numpy as np

from cylinder_agents.core.policy import StochasticPolicy
from cylinder_agents.core.task import Array
from cylinder_envs.core.game import Game


class Uniform(StochasticPolicy):
    """Every key is equally likely, refused and blocked ones too."""

    def __init__(self, game: Game[Any]) -> None:
        super().__init__(game)
        self._count = len(game.keys)

    def action_probabilities(self, observation: Array) -> Array:
        return np.full((len(observation), self._count), 1 / self._count)
