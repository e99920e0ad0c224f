"""A critic's estimates, row by row, beside the true values of the play that they are of."""

from functools import cached_property
from itertools import islice

import numpy as np

from cylinder_agents.core.task import Array
from cylinder_agents.evaluation.diagnosis.critic import Critic
from cylinder_agents.evaluation.diagnosis.suspects import Fits, Moves, fitting_faults
from cylinder_agents.evaluation.diagnosis.values import Values
from cylinder_agents.solvers.policy_evaluation import expectation

_ROUNDING = 1e-5  # a network's single precision


class Estimates:
    def __init__(self, critic: Critic, values: Values) -> None:
        answers, play = values.play.estimates(critic), values.play
        self.values, self.action_values = values, answers if answers.ndim > 1 else None
        self.own: Array = (
            expectation(play.policy, answers) if answers.ndim > 1 else answers.astype(np.float64)
        )
        """Of the move that the agent makes."""
        self.rewards = values.as_known(play.rewards)
        self.next = values.as_known(play.chain.matrix @ self.own)
        """The estimate to expect after the move, where an ending is worth 0."""
        self._has_optimum = values.follower.objective.has_optimum

    @cached_property
    def endings(self) -> Array:
        """The chance that the move ends the episode."""
        chances = self.values.as_known(1 - self.values.play.chain.matrix.sum(axis=1))
        return np.where(chances > _ROUNDING, chances, 0)

    def fits(self) -> Fits:
        """The luck of single episodes, or what a critic cannot see, may look like a fault."""
        if self.values.has_luck:
            return Fits([], [])
        return fitting_faults(self._moves(), not self.values.follower.is_partially_observed)

    def _moves(self) -> Moves:
        values, play = self.values, self.values.play
        rows, exploration = np.flatnonzero(values.visits > 0), None
        last = next(islice(play.chain.distributions(play.starts), values.move_limit - 1, None))
        if self.action_values is not None:
            at_random = self.action_values.mean(axis=1, where=np.isfinite(self.action_values))
            exploration = (play.chain.matrix @ (at_random - self.own))[rows]
        return Moves(
            weights=values.sets["visited"][rows],
            estimates=self.own[rows],
            rewards=self.rewards[rows],
            next_estimates=self.next[rows],
            endings=self.endings[rows],
            timeouts=last[rows] / values.visits[rows],
            exploration=exploration,
            at_start=float(play.starts @ self.own),
            discount=values.discount,
            largest_reward=float(np.abs(np.concatenate(values.task.possible_rewards)).max()),
        )

    def at(self, rows: Array, with_luck: bool = False) -> dict[str, Array]:
        """The critic's fields of `Figures`, in each of these rows."""
        values, own = self.values, self.own[rows]
        true = (values.returns if with_luck else values.own)[rows]
        figures = {
            "estimate": own,
            "true_value": true,
            "overestimation": own - true,
            "true_error": np.abs(own - values.own[rows]),
            "bellman_error": np.abs(self.rewards[rows] + values.discount * self.next[rows] - own),
        }
        if self._has_optimum:
            best = values.optimal[rows]
            figures["above_optimal"] = (own > best) & ~np.isclose(own, best, _ROUNDING, _ROUNDING)
        return figures
