"""What an agent believes that its play is worth, and the play that such a belief implies."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from cylinder_agents.core.policy import Agent, RawPolicy
from cylinder_agents.core.task import Array, Task
from cylinder_agents.solvers.dynamic_programming import best_of
from cylinder_agents.solvers.exploring import whole_space
from cylinder_agents.solvers.mdp import WIN
from cylinder_agents.solvers.optimum import require_reward_by_state
from cylinder_envs.compiled.observing import Observations
from cylinder_envs.support.errors import CylinderError, quoted

Estimates = Callable[[Array, Array, Any, Array], tuple[Any, Any]]
"""(observations, masks, state, episode_start) -> values or action values, and the next state."""

_CHECKED = 64


@dataclass(frozen=True)
class Critic:
    task: Task
    """With the observations that it expects."""
    estimates: Estimates
    gives_action_values: bool | None = None
    """None if either will do."""

    @classmethod
    def of(cls, agent: Agent) -> "Critic | None":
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
        answer = answer.detach().cpu() if hasattr(answer, "detach") else answer  # a tensor
        values, (count, actions) = np.asarray(answer), masks.shape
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
        return values.reshape(count) if values.shape in by_state else values, state

    def is_steady(self) -> bool:
        """Whether it says the same again, and the same of one observation alone as in a batch."""
        envs = self.task.vector_env(_CHECKED, autoreset_mode="SameStep")  # a won state has no value
        random = np.random.default_rng(0)
        envs.reset(seed=0)
        for actions in random.integers(self.task.world.action_count, size=(3, _CHECKED)):
            observation, *_, info = envs.step(actions)

        def about(rows: slice) -> Array:
            return self.ask(observation[rows].copy(), info["action_mask"][rows] > 0)[0]

        together, again = about(slice(None)), about(slice(None))
        alone = np.concatenate([about(slice(row, row + 1)) for row in range(_CHECKED)])
        rounding = 1e-4 * np.abs(together[np.isfinite(together)].astype(np.float64)).max(initial=0)
        return np.array_equal(together, again) and np.allclose(together, alone, 0, rounding)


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
        if task.is_in_the_dark or task.observation.observer.note:
            raise CylinderError(
                f"Values alone do not say how to play {task.env}, where a player cannot look "
                "ahead. Give the agent too, or action values as q."
            )
        require_reward_by_state(task)
        super().__init__(task.seen_raw(reveal=True))
        self._critic, self._discount, self._space = critic, discount, whole_space(task.world)
        self._observe = Observations(task.world, task.observation).of

    def act(self, rows: Array, state: Any, begins: Array) -> tuple[Array, None]:
        """The best key to press is the best to choose, even if keys stick."""
        space, numbers = self._space, self._space.numbers_of(rows)
        reached = space.successors(numbers)
        later = np.zeros(reached.shape)
        if (goes_on := reached != WIN).any():
            fields, pressed = space.fields_of(reached[goes_on]), goes_on.nonzero()[1]
            later[goes_on], _ = self._critic.ask(*self._observe(fields, pressed=pressed))
        rewards = np.array(self._critic.task.reward.payoffs)[space.plain.mdp.events[numbers]]
        return (rewards + self._discount * later).argmax(axis=1), None
