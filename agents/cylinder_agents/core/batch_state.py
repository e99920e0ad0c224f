"""Finds the episodes in a policy's state, whose layout is its own, to drop finished ones."""

from typing import Any

from cylinder_agents.core.task import Array


class UnknownLayoutError(Exception):
    """Nothing tells which part of the state belongs to which episode."""


def keep_episodes(state: Any, kept: Array, count: int) -> Any:
    """The state of a batch of `count` episodes, cut down to those in the places `kept`.

    It must be made of arrays or tensors with just one axis of that length, or of lists of it.
    """
    if state is None:
        return None
    if type(state) is dict:
        return {name: keep_episodes(part, kept, count) for name, part in state.items()}
    if isinstance(state, tuple):
        parts = [keep_episodes(part, kept, count) for part in state]
        return type(state)(*parts) if hasattr(state, "_fields") else tuple(parts)
    if type(state) is list:
        return _keep_in_list(state, kept, count)
    shape = tuple(getattr(state, "shape", ()))
    if shape.count(count) != 1:
        raise UnknownLayoutError
    return state[(slice(None),) * shape.index(count) + (kept.tolist(),)]


def _keep_in_list(state: list[Any], kept: Array, count: int) -> list[Any]:
    """A list has either an item for each episode, or parts that each hold every episode."""
    if len(state) != count:
        return [keep_episodes(part, kept, count) for part in state]
    if any(_has_length(item, count) for item in state):
        raise UnknownLayoutError
    return [state[place] for place in kept]


def _has_length(item: Any, count: int) -> bool:
    if isinstance(item, dict):
        return any(_has_length(part, count) for part in item.values())
    if isinstance(item, list | tuple):
        return len(item) == count or any(_has_length(part, count) for part in item)
    return count in getattr(item, "shape", ())
