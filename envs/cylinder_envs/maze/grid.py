"""The maze's states by the cell that the player is in."""

from cylinder_envs.core.grid import Axis, Grid
from cylinder_envs.maze.rules import DOWN, LEFT, RIGHT, UP, WALLS

_EDGES = {
    LEFT: (-0.5, -0.5, -0.5, 0.5),
    DOWN: (-0.5, 0.5, 0.5, 0.5),
    UP: (-0.5, -0.5, 0.5, -0.5),
    RIGHT: (0.5, -0.5, 0.5, 0.5),
}


def maze_grid(side: int, cells: bytes, starts: bytes) -> Grid:
    """With the walls of these cells, where the layout is always the same."""
    walls = [
        (cell % side + left, cell // side + top, cell % side + right, cell // side + bottom)
        for cell, value in enumerate(cells[: side * side])
        for action, (left, top, right, bottom) in _EDGES.items()
        if value & WALLS[action]
    ]
    axes = Axis("row", range(side)), Axis("column", range(side))
    exits = [column for column, value in enumerate(cells[:side]) if not value & WALLS[UP]]
    return Grid(*axes, lambda fields: divmod(fields[:, 0], side), walls, exits, list(starts), True)
