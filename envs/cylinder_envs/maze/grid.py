"""The maze's states by the cell that the player is in."""

from cylinder_envs.core.grid import Axis, Grid
from cylinder_envs.maze.rules import CELLS, DOWN, LEFT, RIGHT, SIDE, UP, WALLS

_EDGES = {
    LEFT: (-0.5, -0.5, -0.5, 0.5),
    DOWN: (-0.5, 0.5, 0.5, 0.5),
    UP: (-0.5, -0.5, 0.5, -0.5),
    RIGHT: (0.5, -0.5, 0.5, 0.5),
}


def maze_grid(cells: bytes = b"") -> Grid:
    """With the walls of these cells, where the layout is always the same."""
    walls = [
        (cell % SIDE + left, cell // SIDE + top, cell % SIDE + right, cell // SIDE + bottom)
        for cell, value in enumerate(cells[:CELLS])
        for action, (left, top, right, bottom) in _EDGES.items()
        if value & WALLS[action]
    ]
    axes = Axis("row", range(SIDE)), Axis("column", range(SIDE))
    return Grid(*axes, lambda fields: divmod(fields[:, 0], SIDE), walls)
