"""The ladder player who looks one move ahead."""

from typing import Any

import numpy as np

from cylinder_agents.core.policy import StochasticPolicy
from cylinder_agents.core.task import Array
from cylinder_agents.solvers.space import WIN
from cylinder_agents.solvers.table import NumberedSpace
from cylinder_envs.core.game import Game
from cylinder_envs.ladder.rules import TIERS


class Greedy(StochasticPolicy):
    """Takes a move that leaves him highest, and among those any at random."""

    def __init__(self, game: Game[Any]) -> None:
        super().__init__(game)
        self._space = NumberedSpace(game)

    def action_probabilities(self, observation: Array) -> Array:
        numbers = np.maximum(self._space.numbers_of(observation), 0)  # after a win, any will do
        successors = self._space.successors(numbers)
        # States are numbered tier by tier.
        heights = np.where(successors == WIN, TIERS, successors // (self._space.size // TIERS))
        heights[successors == numbers[:, None]] = -1  # a key that changes nothing is no move
        best = heights == heights.max(axis=1, keepdims=True)
        return np.asarray(best / best.sum(axis=1, keepdims=True))
