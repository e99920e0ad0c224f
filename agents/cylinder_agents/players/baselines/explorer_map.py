"""The explorer's map, drawn by dead reckoning, and what it says of the parts still blank.

He sees his row but not his column, so the map is in *places*: the cell, shifted by a constant that
depends on the unknown first column. He keeps a likelihood for each of the nine it could be.
"""

import numpy as np
from scipy.linalg import solveh_banded

from cylinder_agents.core.task import Array
from cylinder_envs.maze.rules import CELLS, DOWN, LEFT, RIGHT, SIDE, STEPS, UP, WALLS, Screen

_PLACES = CELLS + SIDE - 1
_CELL = np.arange(_PLACES) - (SIDE - 1) + np.arange(SIDE)[:, None]  # by first column and place
_EXISTS = (_CELL >= 0) & (_CELL < CELLS)
_TOP_ROW = _EXISTS & (_CELL < SIDE)
_DOWNWARD = _EXISTS & (_CELL + SIDE < CELLS)
_RIGHTWARD = _EXISTS & (_CELL + 1 < CELLS)
_SEAM = _CELL % SIDE == SIDE - 1

_OPEN_INSIDE = 0.5
_OPEN_AT_SEAM = 1 / (SIDE - 1)  # one passage round the cylinder
_LEAK = 1e-4  # keeps the equations solvable when a blank region has no way in
_LEAST_ODDS = 1e-9


class ExplorerMap:
    def __init__(self, screen: Screen) -> None:
        self.screen = screen
        self.here = screen.row * SIDE + SIDE - 1
        self.rooms: dict[int, Screen] = {}
        self._first_column = np.ones(SIDE)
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
            self.here += STEPS[action]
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
        weights = self._first_column / self._first_column.sum()
        blank = np.ones(_PLACES + SIDE)
        blank[[place for place in self.rooms if 0 <= place < _PLACES]] = 0
        seam = 0.0 if self._seam_is_found else _OPEN_AT_SEAM / _OPEN_INSIDE
        right = (
            weights
            @ (_RIGHTWARD * np.where(_SEAM, seam, 1))
            * blank[:_PLACES]
            * blank[1 : _PLACES + 1]
        )
        down = weights @ _DOWNWARD * blank[:_PLACES] * blank[SIDE:]
        places = np.array(openings)
        is_mapped = (places >= 0) & (places < _PLACES)

        bands = np.zeros((SIDE + 1, _PLACES))
        bands[0] = _LEAK + right + down + np.bincount(places[is_mapped], minlength=_PLACES)
        bands[0, 1:] += right[:-1]
        bands[0, SIDE:] += down[:-SIDE]
        bands[1], bands[SIDE] = -right, -down
        goals = _TOP_ROW if self.screen.holding else _EXISTS
        sources = np.stack([weights @ goals, weights @ _EXISTS], axis=1) * blank[:_PLACES, None]
        currents = solveh_banded(bands, sources, lower=True, check_finite=False)
        odds, cells = currents[places % _PLACES].T * is_mapped
        return odds + _LEAST_ODDS, cells

    def _enter(self) -> None:
        """Map a new place, and weigh the first columns by its row and its side walls."""
        self.rooms[self.here] = self.screen
        rows, columns = np.divmod(self.here - (SIDE - 1) + np.arange(SIDE), SIDE)
        likelihood = np.where(rows == self.screen.row, 1.0, _LEAST_ODDS)
        for action, edge in ((LEFT, 0), (RIGHT, SIDE - 1)):
            is_open = np.where(columns == edge, _OPEN_AT_SEAM, _OPEN_INSIDE)
            likelihood *= 1 - is_open if self.screen.walls & WALLS[action] else is_open
        self._first_column *= likelihood
        self._first_column /= self._first_column.max()
