"""Observations for any game whose screen is a few small numbers."""

import math
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from cylinder_envs.core.pixels import WHITE, fill, image_space
from cylinder_envs.core.rules import Notes, Observer, Row
from cylinder_envs.support.errors import CylinderError

_CELL = 4  # pixels


class Fields(NamedTuple):
    sizes: tuple[int, ...]
    """Each field of the screen is from 0 to below its size."""
    first_features: tuple[int, ...]


def observer_of_fields(kind: str, sizes: tuple[int, ...]) -> Observer[Any, Fields, Any]:
    fields = Fields(tuple(sizes), (0, *accumulate(sizes)))
    if kind == "features":
        return Observer(spaces.Box(0, 1, (sum(sizes),), np.float32), write_features, setup=fields)
    if kind == "raw":
        return Observer(spaces.Box(0, np.array(sizes) - 1, dtype=np.int64), write_raw, setup=fields)
    if kind == "pixels":
        space = image_space(_CELL * (len(sizes) + 2), _CELL * (max(sizes) + 2))
        return Observer(space, write_pixels, setup=fields)
    return Observer(spaces.Discrete(math.prod(sizes)), write_index, setup=fields)


def write_features(fields: Fields, screen: tuple[int, ...], notes: Notes, row: Row) -> None:
    for field in range(len(fields.sizes)):
        row[fields.first_features[field] + _checked(screen[field], fields.sizes[field])] = 1


def write_raw(fields: Fields, screen: tuple[int, ...], notes: Notes, row: Row) -> None:
    for field in range(len(fields.sizes)):
        row[field] = _checked(screen[field], fields.sizes[field])


def write_index(fields: Fields, screen: tuple[int, ...], notes: Notes, row: Row) -> None:
    for field in range(len(fields.sizes)):
        row[0] = row[0] * fields.sizes[field] + _checked(screen[field], fields.sizes[field])


def write_pixels(fields: Fields, screen: tuple[int, ...], notes: Notes, row: Row) -> None:
    """A line for each field, with a square as far along it as the field's value."""
    for field in range(len(fields.sizes)):
        value = _checked(screen[field], fields.sizes[field])
        fill(row, _CELL * (field + 1), _CELL * (value + 1), _CELL, _CELL, WHITE)


def _checked(value: int, size: int) -> int:
    """Compiled code checks no bounds, and a new game's sizes may well be wrong."""
    if not 0 <= value < size:
        raise CylinderError("A field of the game's screen lies outside its screen_sizes.")
    return value
