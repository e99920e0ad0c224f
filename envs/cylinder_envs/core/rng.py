"""The random numbers behind every deal, the same in plain Python and in compiled code.

This is SplitMix64 narrowed to 62 bits: Python's unbounded integers and Numba's wrapping ones then
agree, and no sum overflows. A stream is one integer, so each env of a batch carries its own.
"""

from collections.abc import Iterator

SPAN = 1 << 62
_MASK = SPAN - 1
_STRIDE = 0x278DDE6E5FD29F05  # SPAN over the golden ratio; odd, so a stream visits every value


def scramble(number: int) -> int:
    """A one-to-one mix of 62 bits, in which every bit of the result depends on all of them."""
    number &= _MASK
    number = ((number ^ (number >> 29)) * 0x3F58476D1CE4E5B9) & _MASK
    number = ((number ^ (number >> 26)) * 0x14D049BB133111EB) & _MASK
    return number ^ (number >> 30)


def draw(stream: int) -> tuple[int, int]:
    """The stream moved on, and its next random number, from 0 to SPAN - 1."""
    stream = (stream + _STRIDE) & _MASK
    return stream, scramble(stream)


def random_numbers(seed: int) -> Iterator[int]:
    """The numbers that an env deals its starts by, once it is reset with `seed`."""
    stream = scramble(seed)
    while True:
        stream, drawn = draw(stream)
        yield drawn
