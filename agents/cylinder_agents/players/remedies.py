"""What to give in place of a network that cannot be used as it is.

Each remedy is tried, and an error shows only the lines that work.
"""

import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, TypeAlias

from cylinder_agents.core.task import Array
from cylinder_agents.players.answers import described, parts_of

Function: TypeAlias = Callable[..., Any]
Remedies: TypeAlias = dict[str, Function]
"""Other things to give, each by the line that a user would write for it."""

_FIXED_BATCH_SIZES = [2**power for power in range(9)]


class UnreadableError(Exception):
    """A network ran, and its answer was of no use. The arguments are a message and that answer."""


def by_item(f: Function, answer: Any, name: str = "f") -> Remedies:
    """For a function that answers with several things."""

    def item(key: Any, x: Array, **masks: Array) -> Any:
        return f(x, **masks)[key]

    head, call = as_written(takes_masks(f), name)
    return {
        f"{head} {call}[{key!r}]  # {described(part)}": _like(f, partial(item, key))
        for key, part in parts_of(answer)
    }


def by_submodule(f: Any, attempt: Callable[[Function], Any]) -> Remedies:
    """For a module that holds the network, and is not one itself."""
    remedies: Remedies = {}
    for name, module in getattr(f, "named_children", list)():
        if name.isidentifier():
            remedies[f"f.{name}"] = module
            with suppress(Exception):
                try:
                    attempt(module)
                except UnreadableError as error:
                    remedies |= by_item(module, error.args[1], f"f.{name}")
    return remedies


def by_rows(f: Function) -> Iterator[Remedies]:
    """For a function of one observation, and then for one of a batch of some fixed size."""

    def one_by_one(x: Array, **masks: Array) -> list[Any]:
        return [f(one, **{k: v[row] for k, v in masks.items()}) for row, one in enumerate(x)]

    def repeated(size: int, x: Array) -> list[Any]:
        return [f(one[None][[0] * size])[0] for one in x]

    if takes_masks(f):
        line = "lambda x, action_masks: [f(s, action_masks=m) for s, m in zip(x, action_masks)]"
        yield {line: _like(f, one_by_one)}
        return
    yield {"lambda x: [f(one) for one in x]": one_by_one}
    for size in _FIXED_BATCH_SIZES:
        batch = "one[None]" + f"[[0] * {size}]" * (size > 1)
        yield {f"lambda x: [f({batch})[0] for one in x]": partial(repeated, size)}


def _like(f: Function, remedy: Function) -> Function:
    """The remedy, asking for the masks if `f` does."""
    if takes_masks(f):
        return lambda x, action_masks: remedy(x, action_masks=action_masks)
    return remedy


def as_written(masked: bool, name: str = "f") -> tuple[str, str]:
    """The head of a lambda, and its call of the user's function."""
    if masked:
        return "lambda x, action_masks:", f"{name}(x, action_masks=action_masks)"
    return "lambda x:", f"{name}(x)"


def those_that_work(groups: Iterable[Remedies], attempt: Callable[[Function], Any]) -> str:
    """Advice from the first group in which any remedy works, or nothing."""

    def works(remedy: Function) -> bool:
        try:
            attempt(remedy)
        except Exception:
            return False
        return True

    for remedies in groups:
        if lines := [line for line, remedy in remedies.items() if works(remedy)]:
            return advice(lines)
    return ""


def advice(lines: list[str]) -> str:
    which = "this" if len(lines) == 1 else "the one of these that you mean"
    return "\n    ".join([f" Where f is what you gave, give {which}:", *lines])


def lacks_forward(function: Any) -> bool:
    forward = getattr(function, "forward", None)
    return getattr(forward, "__name__", "") == "_forward_unimplemented"


def takes_masks(function: Function) -> bool:
    try:
        return (
            "action_masks" in inspect.signature(getattr(function, "forward", function)).parameters
        )
    except ValueError:  # compiled code may not say what it takes
        return False
