"""Plain operations for rules and kernels, each with a faster twin in `compiled.intrinsics`."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import count, repeat
from typing import Any, TypeVar

import numpy as np

from cylinder_envs.core.state import State, flatten, unflatten

Number = TypeVar("Number", bound=float)
Item = TypeVar("Item")
Function = TypeVar("Function")

SCRATCH_BYTES = 256
_REMEMBERED = 40_000  # enough for Ladder-v0, in about 12 MB
_misses = count(1)


def narrow(function: Function) -> Function:
    """Promises that every number which the function works out fits in 16 bits, with a sign."""
    function.is_narrow = True  # type: ignore[attr-defined]
    return function


def pick(values: Sequence[Number], place: int) -> Number:
    """`values[place]` for a tuple or bytes, and a place of 0 or more.

    Compiled, it has no branch. Plain indexing is a jump that the processor often mispredicts.
    """
    return values[place]


def each(function: Callable[..., Item], values: tuple[int, ...], *shared: Any) -> tuple[Item, ...]:
    """A tuple of `function(place, value, *shared)`, with places counted from 1.

    Numba has no other way to build a tuple whose length is not written out.
    """
    return tuple(map(function, count(1), values, *map(repeat, shared)))


def each_pair(
    function: Callable[..., Item], firsts: tuple[int, ...], seconds: tuple[int, ...], shared: int
) -> tuple[Item, ...]:
    """A tuple of `function(first, second, shared)`."""
    items = []  # a loop is quicker here than `map` or a comprehension
    for place, first in enumerate(firsts):
        items.append(function(first, seconds[place], shared))
    return tuple(items)


def _cached(function: Function) -> Function:
    """`functools.cache`, but with the function's own type."""
    return cache(function)  # type: ignore[arg-type, return-value]


@_cached
def recall(function: Callable[..., Item], *arguments: Any) -> Item:
    """A pure `function(*arguments)`. Python remembers the answer, and compiled code works it out.

    All is forgotten once there is too much, since a hit in an `lru_cache` costs far more.
    """
    if next(_misses) % _REMEMBERED == 0:
        recall.cache_clear()  # type: ignore[attr-defined]
    return function(*arguments)


def paste(write: Callable[..., None], row: Any, values: tuple[int, ...], shared: int) -> None:
    """`write(row, values, shared)`, remembered likewise. It sets ones in a row of zeros."""
    row[...] = recall(_written, write, len(row), values, shared)


def _written(write: Callable[..., None], length: int, *arguments: Any) -> Any:
    row = np.zeros(length, np.uint8)
    write(row, *arguments)
    return row


def scratch() -> bytearray:
    """SCRATCH_BYTES zeros to work in, which must not outlive the function that asks for them."""
    return bytearray(SCRATCH_BYTES)


def load_state(numbers: Any, first: int, stride: int, like: State) -> State:
    """The state whose fields lie `stride` apart in `numbers`. `like` only gives its type."""
    return unflatten(numbers[first::stride].tolist(), like)


def store_state(numbers: Any, first: int, stride: int, like: State, state: State) -> None:
    fields = flatten(state)
    numbers[first : first + stride * len(fields) : stride] = fields
