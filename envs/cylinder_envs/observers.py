"""Observations for any game whose screen is a few small numbers."""

import math
from itertools import accumulate
from typing import Any

import numpy as np
from gymnasium import spaces

from cylinder_envs.errors import CylinderError
from cylinder_envs.game import Notes, Observer, Row


def observer_of_fields(kind: str, sizes: tuple[int, ...]) -> Observer:
    """Each field of the screen is from 0 to below its size."""
    count, firsts = len(sizes), (0, *accumulate(sizes))

    def write_features(setup: Any, screen: Any, notes: Notes, row: Row) -> None:
        for field in range(count):
            row[firsts[field] + _checked(screen[field], sizes[field])] = 1

    def write_raw(setup: Any, screen: Any, notes: Notes, row: Row) -> None:
        for field in range(count):
            row[field] = _checked(screen[field], sizes[field])

    def write_index(setup: Any, screen: Any, notes: Notes, row: Row) -> None:
        for field in range(count):
            row[0] = row[0] * sizes[field] + _checked(screen[field], sizes[field])

    if kind == "features":
        return Observer(spaces.Box(0, 1, (sum(sizes),), np.float32), write_features)
    if kind == "raw":
        return Observer(spaces.Box(0, np.array(sizes) - 1, dtype=np.int64), write_raw)
    return Observer(spaces.Discrete(math.prod(sizes)), write_index)


def _checked(value: int, size: int) -> int:
    """Compiled code checks no bounds, and a new game's sizes may well be wrong."""
    if not 0 <= value < size:
        raise CylinderError("A field of the game's screen lies outside its screen_sizes.")
    return value
