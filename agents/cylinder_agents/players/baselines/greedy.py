"""The ladder player who looks one move ahead."""

import numpy as np

from cylinder_agents.core.policy import StochasticPolicy
from cylinder_agents.core.task import END, Array, Task
from cylinder_agents.solvers.numbered import NumberedSpace


class Greedy(StochasticPolicy):
    """Takes a move that leaves him highest, and among those any at random."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self._space = NumberedSpace(task.world)
        self._moves_at_least = task.game.moves_at_least

    def action_probabilities(self, observation: Array) -> Array:
        numbers = np.maximum(self._space.numbers_of(observation), 0)  # after a win, any will do
        successors = self._space.successors(numbers)
        tiers_left = np.where(successors == END, 0.0, self._moves_at_least(successors))
        tiers_left[successors == numbers[:, None]] = np.inf  # a key that changes nothing is no move
        best = tiers_left == tiers_left.min(axis=1, keepdims=True)
        return np.asarray(best / best.sum(axis=1, keepdims=True))
