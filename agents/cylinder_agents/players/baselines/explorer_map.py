"""The explorer's map, drawn by dead reckoning, and what it says of the parts still blank.

He sees his row but not his column, so the map is in *places*: the cell, shifted by a constant that
depends on the unknown first column. He keeps a likelihood for each that it could be.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import solveh_banded

from cylinder_agents.core.task import Array
from cylinder_envs.maze.rules import DOWN, LEFT, RIGHT, UP, WALLS, Screen, steps

_OPEN_INSIDE = 0.5
_LEAK = 1e-4  # keeps the equations solvable when a blank region has no way in
_LEAST_ODDS = 1e-9


class _Places(NamedTuple):
    """What is true of each place, by first column and place."""

    exists: Array
    top_row: Array
    downward: Array
    rightward: Array
    seam: Array


@cache
def _places(side: int) -> _Places:
    count = side * side
    cell = np.arange(count + side - 1) - (side - 1) + np.arange(side)[:, None]
    exists = (cell >= 0) & (cell < count)
    return _Places(
        exists=exists,
        top_row=exists & (cell < side),
        downward=exists & (cell + side < count),
        rightward=exists & (cell + 1 < count),
        seam=cell % side == side - 1,
    )


class ExplorerMap:
    def __init__(self, side: int, screen: Screen) -> None:
        self.side, self.screen = side, screen
        self._open_at_seam = 1 / (side - 1)  # one passage round the cylinder
        self.here = screen.row * side + side - 1
        self.rooms: dict[int, Screen] = {}
        self._first_column = np.ones(side)
        self._seam_is_found = False
        self._enter()

    def follow(self, action: int, screen: Screen) -> bool:
        """Reckon where a key led, and say whether it moved him."""
        before, self.screen = self.screen, screen
        changed_row = screen.row != before.row
        if action in (UP, DOWN):
            moved = changed_row
        else:
            moved = changed_row or screen.walls != before.walls or not before.walls & WALLS[action]
            self._seam_is_found |= changed_row
        if moved:
            self.here += steps(self.side)[action]
            if self.here not in self.rooms:
                self._enter()
        return moved

    def ways_from(self, place: int) -> list[int]:
        return [action for action, wall in enumerate(WALLS) if not self.rooms[place].walls & wall]

    def is_exit(self, place: int, action: int) -> bool:
        return action == UP and self.rooms[place].row == 0

    def prospects(self, openings: list[int]) -> tuple[Array, Array]:
        """For the place beyond each opening: the odds that the goal lies that way, and the cells.

        In a random tree, the path from a cell joins the known part where a random walk from that
        cell would first touch it. That is the current through each opening in a grid of resistors.
        """
        side, facts = self.side, _places(self.side)
        count = facts.exists.shape[1]
        weights = self._first_column / self._first_column.sum()
        blank = np.ones(count + side)
        blank[[place for place in self.rooms if 0 <= place < count]] = 0
        seam = 0.0 if self._seam_is_found else self._open_at_seam / _OPEN_INSIDE
        right = (
            weights
            @ (facts.rightward * np.where(facts.seam, seam, 1))
            * blank[:count]
            * blank[1 : count + 1]
        )
        down = weights @ facts.downward * blank[:count] * blank[side:]
        places = np.array(openings)
        is_mapped = (places >= 0) & (places < count)

        bands = np.zeros((side + 1, count))
        bands[0] = _LEAK + right + down + np.bincount(places[is_mapped], minlength=count)
        bands[0, 1:] += right[:-1]
        bands[0, side:] += down[:-side]
        bands[1], bands[side] = -right, -down
        goals = facts.top_row if self.screen.holding else facts.exists
        sources = np.stack([weights @ goals, weights @ facts.exists], axis=1) * blank[:count, None]
        currents = solveh_banded(bands, sources, lower=True, check_finite=False)
        odds, cells = currents[places % count].T * is_mapped
        return odds + _LEAST_ODDS, cells

    def _enter(self) -> None:
        """Map a new place, and weigh the first columns by its row and its side walls."""
        self.rooms[self.here] = self.screen
        side = self.side
        rows, columns = np.divmod(self.here - (side - 1) + np.arange(side), side)
        likelihood = np.where(rows == self.screen.row, 1.0, _LEAST_ODDS)
        for action, edge in ((LEFT, 0), (RIGHT, side - 1)):
            is_open = np.where(columns == edge, self._open_at_seam, _OPEN_INSIDE)
            likelihood *= 1 - is_open if self.screen.walls & WALLS[action] else is_open
        self._first_column *= likelihood
        self._first_column /= self._first_column.max()
