"""The best player we can find who goes by the current screen alone.

No fixed choice for each screen escapes the shipped maze from every start, so he plays by
probabilities. They are fitted by gradient descent on his exact mean score.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from cylinder_agents.core.policy import StochasticPolicy
from cylinder_agents.core.task import Array, Task
from cylinder_agents.solvers.exploring import explored_space
from cylinder_agents.solvers.policy_evaluation import policy_gradient
from cylinder_agents.solvers.posing import problem_over

_CERTAIN = 50
_ITERATIONS = 100
_RESTRAINTS = (1e-2, 1e-3, 0.0)
"""Weights on the logits' squares, eased in turn. Unrestrained, he gives up on the hard starts."""


class Memoryless(StochasticPolicy):
    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self._space, self._move_limit = explored_space(task.world), task.move_limit
        problem = problem_over(self._space)
        self._mdp = problem.mdp
        self._shown = self._space.screens.shown[problem.states(np.arange(problem.mdp.size))]
        shape = len(self._space.screens.distinct), task.world.action_count
        logits = np.zeros(shape).ravel()
        for restraint in _RESTRAINTS:
            limit = {"maxiter": _ITERATIONS}
            logits = minimize(self._score, logits, (restraint,), "L-BFGS-B", True, options=limit).x
        # Where one key always is best, descent only creeps towards it.
        one_key = [np.tile(_CERTAIN * row, shape[0]) for row in np.eye(shape[1])]
        logits = min([logits, *one_key], key=lambda candidate: self._score(candidate, 0)[0])
        # One more row, of even chances, for a screen that no start leads to.
        self._table = softmax(np.vstack([logits.reshape(shape), np.zeros(shape[1])]), axis=1)

    def action_probabilities(self, observation: Array) -> Array:
        return np.asarray(self._table[self._space.screen_numbers(observation)])

    def _score(self, logits: Array, restraint: float) -> tuple[float, Array]:
        """The mean moves over all starts plus the restraint, and the gradient of that."""
        mdp, shown = self._mdp, self._shown
        by_screen = softmax(logits.reshape(-1, mdp.action_count), axis=1)
        value, slope = policy_gradient(mdp, by_screen[shown], self._move_limit)
        gradient = np.zeros_like(by_screen)
        np.add.at(gradient, shown, -slope)
        return float(restraint * logits @ logits - value), gradient.ravel() + 2 * restraint * logits
