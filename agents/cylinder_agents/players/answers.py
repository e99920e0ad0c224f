"""What a network's answer may mean, and how it is read as an array."""

from collections.abc import Iterator
from enum import Enum
from typing import Any

import numpy as np

from cylinder_agents.core.policy import as_array
from cylinder_agents.core.task import Array
from cylinder_envs.support.errors import quoted

_ROUNDING = 0.02  # of probabilities in bfloat16


class Meaning(Enum):
    """Each value says what a batch of `count` observations must be answered with."""

    ACTIONS = "as many whole numbers from 0 to {last}"
    SCORES = "scores of shape ({count}, {actions})"
    DISTRIBUTION = "a categorical distribution"
    LOGITS = "logits of shape ({count}, {actions})"
    ACTION_VALUES = "action values of shape ({count}, {actions})"
    VALUES = "values of shape ({count},)"

    def in_words(self, count: int, actions: int) -> str:
        return self.value.format(count=count, actions=actions, last=actions - 1)

    def read(self, answer: Any, count: int, actions: int) -> Array | None:
        """A number or a row for each observation, or None if the answer cannot mean this.

        Axes of length 1 make no difference. A distribution is anything that has `probs`.
        """
        answer = answer[0] if has_empty_memory(answer) else answer
        if self is Meaning.DISTRIBUTION:  # SB3's own hold one of torch's
            answer = getattr(getattr(answer, "distribution", answer), "probs", None)
        shape = (count,) if self in (Meaning.ACTIONS, Meaning.VALUES) else (count, actions)
        array = _numbers(answer)
        if array is None or array.squeeze().shape != tuple(size for size in shape if size != 1):
            return None
        array = array.reshape(shape)
        if self is Meaning.ACTIONS:
            is_action = (array >= 0) & (array < actions) & (array == np.floor(array))
            return array.astype(np.int64) if is_action.all() else None
        return None if self is Meaning.DISTRIBUTION and not are_probabilities(array) else array


MEANINGS = {
    "agent": (Meaning.ACTIONS, Meaning.SCORES, Meaning.DISTRIBUTION),
    "logits": (Meaning.LOGITS, Meaning.DISTRIBUTION),
    "q": (Meaning.ACTION_VALUES,),
    "v": (Meaning.VALUES,),
}
"""By the keyword that a network was given with."""


def has_empty_memory(answer: Any) -> bool:
    """Whether it is a pair of the answer and None, as SB3 and Tianshou give without a memory."""
    return isinstance(answer, tuple) and len(answer) == 2 and answer[1] is None


def are_probabilities(rows: Array) -> bool:
    return bool((rows >= 0).all() and np.allclose(rows.sum(axis=1), 1, 0, _ROUNDING))


def parts_of(answer: Any) -> Iterator[tuple[Any, Any]]:
    """The index or key of each item in a tuple or a mapping, and that item."""
    if isinstance(answer, tuple):
        yield from enumerate(answer)
    elif hasattr(answer, "items"):
        yield from answer.items()


def described(answer: Any) -> str:
    if parts := list(parts_of(answer)):
        return f"a {type(answer).__name__} of {len(parts)}"
    if (array := _numbers(answer)) is None or not array.ndim:
        return quoted(answer)
    first = array.ravel()[:3].astype(float).round(3).tolist()
    return f"numbers of shape {array.shape} that begin {first}"


def _numbers(answer: Any) -> Array | None:
    try:
        array = as_array(answer)
    except (TypeError, ValueError, RuntimeError, LookupError):  # it is made of unlike parts
        return None
    if array.dtype == bool:
        return array.astype(np.int8)
    return array if array.dtype.kind in "fiu" else None
