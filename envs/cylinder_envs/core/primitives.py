"""Plain operations for rules and kernels, each with a faster twin in `compiled.intrinsics`."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import count, repeat
from typing import Any, TypeVar

from cylinder_envs.core.state import State, flatten, unflatten

Number = TypeVar("Number", bound=float)
Item = TypeVar("Item")
Function = TypeVar("Function")

SCRATCH_BYTES = 256


def narrow(function: Function) -> Function:
    """Promises that every number which the function works out fits in 16 bits, with a sign."""
    function.is_narrow = True  # type: ignore[attr-defined]
    return function


def pick(values: Sequence[Number], place: int) -> Number:
    """`values[place]` for a tuple or bytes, and a place of 0 or more.

    Compiled, it has no branch. Plain indexing is a jump that the processor often mispredicts.
    """
    return values[place]


@lru_cache(maxsize=1 << 12)  # for the single env, where calls cost more than the arithmetic
def each(function: Callable[..., Item], values: tuple[int, ...], *shared: Any) -> tuple[Item, ...]:
    """A tuple of a pure `function(place, value, *shared)`, with places counted from 1.

    Numba has no other way to build a tuple whose length is not written out.
    """
    return tuple(map(function, count(1), values, *map(repeat, shared)))


def scratch() -> bytearray:
    """SCRATCH_BYTES zeros to work in, which must not outlive the function that asks for them."""
    return bytearray(SCRATCH_BYTES)


def load_state(numbers: Any, first: int, stride: int, like: State) -> State:
    """The state whose fields lie `stride` apart in `numbers`. `like` only gives its type."""
    return unflatten(numbers[first::stride].tolist(), like)


def store_state(numbers: Any, first: int, stride: int, like: State, state: State) -> None:
    fields = flatten(state)
    numbers[first : first + stride * len(fields) : stride] = fields
