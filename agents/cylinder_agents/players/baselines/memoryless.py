"""The best player we can find who goes by the current screen alone.

No fixed choice for each screen escapes the shipped maze from every start, so he plays by
probabilities. They are fitted by gradient descent on his exact mean score.
"""

from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from cylinder_agents.core.policy import StochasticPolicy
from cylinder_agents.core.task import Array
from cylinder_agents.solvers.space import WIN, ExploredSpace, every_start
from cylinder_envs.core.game import Game

_CERTAIN = 50
_ITERATIONS = 100
_RESTRAINTS = (1e-2, 1e-3, 0.0)
"""Weights on the logits' squares, eased in turn. Unrestrained, he gives up on the hard starts."""


class Memoryless(StochasticPolicy):
    def __init__(self, game: Game[Any], move_limit: int) -> None:
        super().__init__(game)
        starts = every_start(game)
        self._space = space = ExploredSpace(game, starts)
        screens, self._shown = space.screens
        self._successors = space.transitions()
        self._move_limit = move_limit
        dealt = np.bincount(space.numbers_of_states(starts), minlength=space.size)
        self._first = dealt / len(starts)
        shape = len(screens), len(game.keys)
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
        size, action_count = self._successors.shape
        by_screen = softmax(logits.reshape(-1, action_count), axis=1)
        chances = by_screen[self._shown]
        targets = self._successors.ravel() % (size + 1)  # WIN is one past the last state

        occupancy: list[Array] = [self._first]
        for _ in range(self._move_limit - 1):
            flow = occupancy[-1][:, None] * chances
            occupancy.append(np.bincount(targets, flow.ravel(), size + 1)[:WIN])
        remaining, slope = np.zeros(size + 1), np.zeros_like(chances)
        for share in reversed(occupancy):
            costs = 1 + remaining[self._successors]
            remaining[:WIN] = (chances * costs).sum(axis=1)
            slope += share[:, None] * (costs - remaining[:WIN, None])

        gradient = np.zeros_like(by_screen)
        np.add.at(gradient, self._shown, slope * chances)
        score = self._first @ remaining[:WIN] + restraint * logits @ logits
        return float(score), gradient.ravel() + 2 * restraint * logits
