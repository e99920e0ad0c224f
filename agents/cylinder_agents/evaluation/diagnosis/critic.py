"""What an agent believes that its play is worth, and the play that such a belief implies."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cylinder_agents.core.policy import Agent, RawPolicy, as_array
from cylinder_agents.core.task import Array, FiniteTask, Task
from cylinder_agents.core.trial import some_observations
from cylinder_agents.solvers.mdp import best_of
from cylinder_agents.solvers.posing import observed, rewarded, state_problem
from cylinder_envs.support.errors import CylinderError, quoted

Estimates = Callable[[Array, Array, Any, Array], tuple[Any, Any]]
"""(observations, masks, state, episode_start) -> values or action values, and the next state."""


@dataclass(frozen=True)
class Critic:
    task: FiniteTask
    """With the observations that it expects."""
    estimates: Estimates
    gives_action_values: bool | None = None
    """None if either will do."""

    @classmethod
    def of(cls, agent: Agent[FiniteTask]) -> "Critic | None":
        """From a policy's `estimates`, which has a state of its own."""
        own = getattr(agent.policy, "estimates", None)
        if own is None:
            return None
        return cls(
            agent.task, lambda seen, _, state, begins: own(seen, state=state, episode_start=begins)
        )

    def ask(
        self, observation: Array, masks: Array, state: Any = None, begins: Array | None = None
    ) -> tuple[Array, Any]:
        """A value for each observation, or a row of action values."""
        begins = np.ones(len(masks), dtype=np.bool_) if begins is None else begins
        answer, state = self.estimates(observation, masks, state, begins)
        values, (count, actions) = as_array(answer), masks.shape
        by_action, by_state = [(count, actions)], [(count,), (count, 1)]
        shapes = {True: by_action, False: by_state, None: by_action + by_state}[
            self.gives_action_values
        ]
        if values.shape not in shapes or values.dtype.kind not in "fiu":
            raise CylinderError(
                f"For {count} observations the values must be numbers of shape {shapes[0]}, not "
                f"{quoted(answer)} of shape {values.shape}."
            )
        if not np.isfinite(best_of(values.reshape(count, -1))).all():  # a masked action may be -inf
            raise CylinderError("Some of the agent's values are NaN or infinite. Has it diverged?")
        is_by_state = values.shape in by_state and not self.gives_action_values
        return values.reshape(count) if is_by_state else values, state

    def gives_state_values(self) -> bool:
        return self.ask(*some_observations(self.task))[0].ndim == 1

    def has_memory(self) -> bool:
        return self.ask(*some_observations(self.task))[1] is not None

    def unsteadiness(self) -> str | None:
        """None if it says the same again, and the same of one observation alone as in a batch."""
        observation, masks = some_observations(self.task)

        def about(rows: slice) -> Array:
            return self.ask(observation[rows].copy(), masks[rows].copy())[0]

        together, again = about(slice(None)), about(slice(None))
        alone = np.concatenate([about(slice(row, row + 1)) for row in range(len(masks))])
        rounding = 1e-4 * np.abs(together[np.isfinite(together)].astype(np.float64)).max(initial=0)
        if np.array_equal(together, again) and np.allclose(together, alone, 0, rounding):
            return None
        return (
            "Its estimates do not repeat, or depend on the rest of the batch, as they do with "
            "dropout or batch normalisation in training mode."
        )


class GreedyPolicy:
    """Takes the action with the highest value, and the lowest of them in a tie."""

    def __init__(self, critic: Critic) -> None:
        self._critic = critic

    def predict(
        self,
        observation: Array,
        state: Any = None,
        episode_start: Array | None = None,
        deterministic: bool = False,
        action_masks: Any = None,
    ) -> tuple[Array, Any]:
        values, state = self._critic.ask(observation, action_masks, state, episode_start)
        return values.argmax(axis=1), state


class LookaheadPolicy(RawPolicy):
    """Tries each action in the rules, and takes the best by its reward and the value after it."""

    runs_users_code = True

    def __init__(self, critic: Critic, discount: float) -> None:
        task = critic.task
        if task.is_partially_observed or (
            isinstance(task, Task) and task.observation.observer.note
        ):
            raise CylinderError(
                f"Values alone do not say how to play {task.env}, where a player cannot look "
                "ahead. Give the agent too, or action values as q."
            )
        super().__init__(task.seen_raw(reveal=True))
        self._critic, self._discount = critic, discount
        self._problem = observed(rewarded(state_problem(task), task), task)
        self._observe = self._problem.observer(task)

    def act(self, rows: Array, state: Any, begins: Array) -> tuple[Array, None]:
        """The best key to press is the best to choose, even if keys stick."""
        mdp, numbers = self._problem.mdp, self._problem.space.numbers_of(rows)
        actions = np.tile(np.arange(mdp.action_count), len(rows))
        moves = mdp.transitions(numbers.repeat(mdp.action_count), actions)
        if moves.nnz:
            reached, which = np.unique(moves.indices, return_inverse=True)
            moves.data *= self._critic.ask(*self._observe(reached))[0][which]
        later = moves.sum(axis=1).reshape(len(rows), -1)
        return (mdp.rewards(numbers) + self._discount * later).argmax(axis=1), None
