"""A state as a flat row of integers, and back."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from typing_extensions import TypeVar

State = TypeVar("State", bound=tuple[Any, ...], default=Any)


def flatten(state: tuple[Any, ...]) -> list[int]:
    """A state's integers in the order of its fields, inner tuples spread out."""
    return [n for field in state for n in (field if isinstance(field, tuple) else (field,))]


def unflatten(numbers: Iterable[int], like: State) -> State:
    """The state of `like`'s type and shape that flattens to `numbers`."""
    rest: Iterator[int] = map(int, numbers)
    fields = (
        tuple(next(rest) for _ in field) if isinstance(field, tuple) else next(rest)
        for field in like
    )
    make: Callable[..., State] = type(like)
    return make(*fields)
