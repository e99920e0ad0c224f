"""The ladder player who looks one move ahead."""

import numpy as np

from cylinder_agents.core.policy import StochasticPolicy
from cylinder_agents.core.task import Array, Task
from cylinder_agents.solvers.mdp import WIN
from cylinder_agents.solvers.numbered import NumberedSpace
from cylinder_envs.ladder.rules import TIERS


class Greedy(StochasticPolicy):
    """Takes a move that leaves him highest, and among those any at random."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self._space = NumberedSpace(task.world)

    def action_probabilities(self, observation: Array) -> Array:
        numbers = np.maximum(self._space.numbers_of(observation), 0)  # after a win, any will do
        successors = self._space.successors(numbers)
        # States are numbered tier by tier.
        heights = np.where(successors == WIN, TIERS, successors // (self._space.size // TIERS))
        heights[successors == numbers[:, None]] = -1  # a key that changes nothing is no move
        best = heights == heights.max(axis=1, keepdims=True)
        return np.asarray(best / best.sum(axis=1, keepdims=True))
