"""Refuses 81 values that stand for something other than our walls."""

from itertools import permutations

import numpy as np

from cylinder_envs.maze.layout import Layout
from cylinder_envs.maze.rules import DIRECTIONS, SIDE, WALLS
from cylinder_envs.support.errors import CylinderError


def refuse_an_occupancy_grid(layout: Layout) -> None:
    """Such a grid is all 0 and 1, but for a start and a goal."""
    if 1 in layout.maze and sum(value > 1 for value in layout.maze) <= 2:
        raise CylinderError(
            "This looks like an occupancy grid, with 0 and 1 for floor and wall, but here a value "
            f"from 0 to 15 gives a cell's four walls. As such a grid, {SIDE} by {SIDE} cells take "
            f"{2 * SIDE + 1} rows of {2 * SIDE + 1}. If the values do give walls, write them on "
            f"one line with nothing else: {layout.digits}"
        )


def refuse_other_bits(layout: Layout) -> None:
    """Neighbours agree about the walls between them only under the right order of bits."""
    cells = np.frombuffer(layout.maze, np.uint8).reshape(SIDE, SIDE)
    for order in permutations(WALLS):  # ours comes first
        left, down, up, right = (cells & bit > 0 for bit in order)
        pairs = (right[:, :-1], left[:, 1:]), (down[:-1], up[1:])
        if not all(a.any() and not a.all() and (a == b).all() for a, b in pairs):
            continue
        # If a set bit is a way out, then every cell has one, and the border has few.
        border = np.array([left[:, 0], down[-1], up[0], right[:, -1]])
        marks_openings = cells.all() and border.sum() < (~border).sum()
        if bytes(order) == WALLS and not marks_openings:
            return
        walls = np.array([left, down, up, right]) ^ marks_openings
        raise CylinderError(
            f"These values seem to add up a cell's {'openings' if marks_openings else 'walls'} as "
            f"{_legend(bytes(order))}, but here they add up its walls as {_legend(WALLS)}. In our "
            f"digits, that maze is {_digits(walls)}. To play the values as they stand, give them "
            f"in place of a file: maze={layout.digits}"
        )


def _legend(bits: bytes) -> str:
    return ", ".join(f"{bit} {way}" for bit, way in sorted(zip(bits, DIRECTIONS, strict=True)))


def _digits(walls: np.ndarray) -> str:
    return Layout.of(bytes(np.tensordot(list(WALLS), walls, 1).ravel().tolist())).digits
