"""Two plain operations for rules, each with a faster twin in `compiled.intrinsics`."""

from collections.abc import Sequence
from typing import TypeVar

Number = TypeVar("Number", bound=float)

SCRATCH_BYTES = 128


def pick(values: Sequence[Number], place: int) -> Number:
    """`values[place]` for a tuple or bytes, and a place of 0 or more.

    Compiled, it is one load. Plain indexing is a jump that the processor often mispredicts.
    """
    return values[place]


def scratch() -> bytearray:
    """SCRATCH_BYTES zeros to work in, which must not outlive the function that asks for them."""
    return bytearray(SCRATCH_BYTES)
