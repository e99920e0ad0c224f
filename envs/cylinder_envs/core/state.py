"""A state as a flat row of integers, and back."""

from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate
from typing import Any

from numpy.typing import NDArray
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


def unflatten_all(rows: NDArray[Any], like: State) -> list[State]:
    """The same for each row of an array, but a column at a time, which is far faster."""
    fields = (
        map(tuple, rows[:, place].tolist())
        if isinstance(field, tuple)
        else rows[:, place.start].tolist()
        for field, place in zip(like, columns_of(like).values(), strict=True)
    )
    return list(map(type(like), *fields))


def columns_of(like: Any) -> dict[str, slice]:
    """Where each field of such a state lies once it is flattened."""
    ends = [0, *accumulate(len(field) if isinstance(field, tuple) else 1 for field in like)]
    return dict(zip(like._fields, map(slice, ends, ends[1:]), strict=True))
