"""A way to lay a game's states out flat, for maps of values, choices and errors."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

OFF_GRID = -1


class Axis(NamedTuple):
    name: str
    labels: Sequence[int]


class Grid(NamedTuple):
    rows: Axis
    """From the top down."""
    columns: Axis
    locate: Callable[[NDArray[Any]], tuple[NDArray[Any], NDArray[Any]]]
    """Flattened states -> the row and the column of each, counted from 0."""
    walls: Sequence[tuple[float, float, float, float]] = ()
    """Lines to draw, as (x, y, x, y). A place's centre is at x = its column and y = its row."""
    exits: Sequence[int] = ()
    """The columns above which a way leads out."""
    starts: Sequence[int] = ()
    """The places to mark as those where an episode may begin."""
    is_numbered: bool = False
    """Whether a place's number is the value of the game's `region_field`."""

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows.labels), len(self.columns.labels)

    def places(self, fields: NDArray[Any]) -> NDArray[Any]:
        """Each flattened state's place, counted along the rows, or OFF_GRID."""
        (rows, columns), (height, width) = self.locate(fields), self.shape
        is_inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        return np.where(is_inside, rows * width + columns, OFF_GRID)
