"""A plain function from a batch of observations to actions, as a policy."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from cylinder_agents.core.policy import Seeded, sample
from cylinder_agents.core.task import Array, FiniteTask
from cylinder_agents.players.usercode import descends_from
from cylinder_envs.support.errors import CylinderError, quoted

_OPTIONAL_METHODS = ("action_probabilities", "reseed")


class FunctionPolicy:
    def __init__(self, function: Callable[..., Any], task: FiniteTask) -> None:
        self._shape = task.observation_space.shape
        self._takes_masks = "action_masks" in _parameters(getattr(function, "forward", function))
        vars(self).update(
            {n: getattr(function, n) for n in _OPTIONAL_METHODS if hasattr(function, n)}
        )
        if descends_from(function, "torch"):
            from cylinder_agents.learning.torch_module import on_arrays

            function = on_arrays(function)
        self._function = function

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
            actions, _ = self.predict(np.asarray(observation)[None], action_masks=masks)
            return np.asarray(actions).reshape(()), None
        keywords = {"action_masks": action_masks} if self._takes_masks else {}
        return self._function(observation, **keywords), None


class SoftmaxPolicy(Seeded):
    """Samples by the softmax of a function's logits, or takes the action with the highest."""

    def __init__(self, logits: FunctionPolicy, task: FiniteTask) -> None:
        self._function, self._actions = logits, task.action_count

    def predict(
        self,
        observation: Array,
        state: Any = None,
        episode_start: Array | None = None,
        deterministic: bool = False,
        action_masks: Array | None = None,
    ) -> tuple[Array, None]:
        if deterministic:
            return self._logits(observation, action_masks).argmax(axis=1), None
        return sample(self.action_probabilities(observation, action_masks), self.random), None

    def action_probabilities(self, observation: Array, action_masks: Array | None = None) -> Array:
        logits = self._logits(observation, action_masks)
        weights = np.exp(logits - logits.max(axis=1, keepdims=True))
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def _logits(self, observation: Array, masks: Array | None) -> Array:
        answer, _ = self._function.predict(observation, action_masks=masks)
        logits, shape = np.asarray(answer, dtype=np.float64), (len(observation), self._actions)
        if logits.shape != shape or not np.isfinite(logits.max(axis=1)).all():
            raise CylinderError(
                f"The logits must be numbers of shape {shape}, not {quoted(answer)}."
            )
        return logits


def accepts(function: Any, **keywords: Any) -> bool:
    """Whether it can be called with an observation and these keywords."""
    try:
        inspect.signature(function).bind_partial(None, **keywords)
    except TypeError:
        return False
    except ValueError:  # compiled code may not say what it takes
        return not keywords
    return True


def _parameters(function: Callable[..., Any]) -> list[str]:
    try:
        return list(inspect.signature(function).parameters)
    except ValueError:
        return []
