"""A plain function from a batch of observations to actions, as a policy."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from cylinder_agents.core.task import Array, FiniteTask
from cylinder_agents.players.usercode import descends_from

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
