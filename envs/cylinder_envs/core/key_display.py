"""Adds the key that was really pressed to the end of any game's observation.

- `features` get it one-hot, and all zeros after a reset.
- `raw` gets one more number, which is -1 after a reset.
- `index` grows by (key + 1) times the number of plain indices.
- `pixels` get a white mark in four more lines at the bottom.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from cylinder_envs.core.pixels import WHITE
from cylinder_envs.core.rules import NO_ACTION, Row
from cylinder_envs.support.errors import CylinderError

_STRIP = 4  # lines under an image


class KeyDisplay(NamedTuple):
    """Both functions take `span` first."""

    space: "spaces.Box | spaces.Discrete[Any]"
    """That of the whole observation."""
    own_part: Callable[[int], Any]
    """The index of the part of a row that the game's observer fills."""
    write: Callable[[int, int, Row], None]
    span: int


def no_display(space: "spaces.Box | spaces.Discrete[Any]") -> KeyDisplay:
    return KeyDisplay(space, _whole, _write_nothing, 0)


def key_display(kind: str, space: "spaces.Box | spaces.Discrete[Any]", keys: int) -> KeyDisplay:
    if isinstance(space, spaces.Discrete):
        wider = spaces.Discrete(int(space.n) * (keys + 1), start=space.start)
        return KeyDisplay(wider, _whole, _write_index, int(space.n))
    if len(space.shape) > 1:
        if space.shape[-1] < keys:
            raise CylinderError(
                f"An observation of shape {space.shape} is too narrow to show which of {keys} keys "
                "was pressed. Pass show_pressed=False, and read it from info."
            )
        wider_box = _extended(space, _STRIP, 0, WHITE, axis=-2)
        return KeyDisplay(wider_box, _above_strip, _write_strip, space.shape[-1] // keys)
    if kind == "features":
        return KeyDisplay(_extended(space, keys, 0, 1), _before, _write_one_hot, keys)
    return KeyDisplay(_extended(space, 1, NO_ACTION, keys - 1), _before, _write_number, 1)


def _extended(space: spaces.Box, count: int, low: int, high: int, axis: int = -1) -> spaces.Box:
    needed = np.int8 if high <= np.iinfo(np.int8).max else np.uint8
    dtype: Any = np.promote_types(space.dtype, needed)
    lows, highs = (np.atleast_1d(bound).astype(dtype) for bound in (space.low, space.high))
    widths = [(0, 0)] * lows.ndim
    widths[axis] = 0, count
    lows, highs = (
        np.pad(lows, widths, constant_values=low),
        np.pad(highs, widths, constant_values=high),
    )
    return spaces.Box(lows, highs, dtype=dtype)


def _whole(span: int) -> slice:
    return slice(None)


def _before(span: int) -> slice:
    return slice(None, -span)


def _above_strip(span: int) -> tuple[Any, ...]:
    return ..., slice(None, -_STRIP), slice(None)


def _write_nothing(span: int, pressed: int, row: Row) -> None:
    pass


def _write_index(span: int, pressed: int, row: Row) -> None:
    row[0] += span * (pressed + 1)


def _write_number(span: int, pressed: int, row: Row) -> None:
    row[-1] = pressed


def _write_one_hot(span: int, pressed: int, row: Row) -> None:
    if pressed != NO_ACTION:
        row[pressed - span] = 1


def _write_strip(span: int, pressed: int, row: Row) -> None:
    if pressed != NO_ACTION:
        row[..., -_STRIP:, pressed * span : (pressed + 1) * span] = WHITE
