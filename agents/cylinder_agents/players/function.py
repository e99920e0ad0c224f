"""A user's function, module or table as a policy, by what its answers mean."""

from typing import Any

import numpy as np

from cylinder_agents.core.policy import Seeded, sample
from cylinder_agents.core.task import Array, FiniteTask
from cylinder_agents.players.answers import Meaning
from cylinder_agents.players.network import Network, load_network
from cylinder_envs.support.errors import CylinderError

_OPTIONAL_METHODS = ("action_probabilities", "reseed")


class FunctionPolicy:
    """Plays the actions that a network gives, or the action to which it gives the best score."""

    def __init__(self, network: Network, task: FiniteTask) -> None:
        self.network, self._shape = network, task.observation_space.shape

    @property
    def cannot_sample(self) -> str | None:
        if self.network.meaning is not Meaning.SCORES:
            return None
        return (
            f"{self.network.label} gives a score for each action, which does not say how to "
            f"sample. {self.network.advice_on_sampling()}"
        )

    def predict(
        self,
        observation: Array,
        state: Any = None,
        episode_start: Array | None = None,
        deterministic: bool = False,
        action_masks: Array | None = None,
    ) -> tuple[Array, None]:
        if np.shape(observation) == self._shape:  # from a user's own loop over one env
            masks = None if action_masks is None else np.asarray(action_masks, dtype=np.bool_)[None]
            return self._act(np.asarray(observation)[None], masks, deterministic).reshape(()), None
        return self._act(observation, action_masks, deterministic), None

    def _act(self, observation: Array, masks: Array | None, deterministic: bool) -> Array:
        if self.network.meaning is Meaning.ACTIONS:
            return self.network(observation, masks)
        return np.asarray(self._scores(observation, masks).argmax(axis=1))

    def _scores(self, observation: Array, masks: Array | None) -> Array:
        scores = self.network(observation, masks)
        if not np.isfinite(scores.max(axis=1)).all():  # a masked action may have minus infinity
            raise CylinderError(
                f"{self.network.label} gives scores that are NaN or infinite. Has it diverged?"
            )
        return scores


class SamplingPolicy(FunctionPolicy, Seeded):
    """Draws from a network's distribution or the softmax of its logits, or plays their mode."""

    def _act(self, observation: Array, masks: Array | None, deterministic: bool) -> Array:
        if deterministic:
            return super()._act(observation, masks, deterministic)
        return sample(self.action_probabilities(observation, masks), self.random)

    def action_probabilities(self, observation: Array, action_masks: Array | None = None) -> Array:
        weights = self._scores(observation, action_masks).astype(np.float64)
        if self.network.meaning is Meaning.LOGITS:
            weights = np.exp(weights - weights.max(axis=1, keepdims=True))
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def function_policy(name: str, given: Any, task: FiniteTask, keyword: str) -> FunctionPolicy:
    """`keyword` is the one that it was given with. Only an agent or logits can be played."""
    network = load_network(name, given, task, keyword)
    if network.meaning in (Meaning.LOGITS, Meaning.DISTRIBUTION):
        return SamplingPolicy(network, task)
    policy = FunctionPolicy(network, task)
    vars(policy).update({n: getattr(given, n) for n in _OPTIONAL_METHODS if hasattr(given, n)})
    return policy
