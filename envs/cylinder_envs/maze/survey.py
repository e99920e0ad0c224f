"""What can be said of a layout by walking it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from cylinder_envs.maze.layout import Layout
from cylinder_envs.maze.rules import DIRECTIONS, WALLS, Setup, opposite, steps, walk

OUTSIDE = -1

Passages = Mapping[int, list[int]]
"""The cells that one move leads to from each cell."""


def passages(setup: Setup) -> Passages:
    return {
        cell: [max(walk(setup, cell, walls, action), OUTSIDE) for action in range(len(WALLS))]
        for cell, walls in enumerate(setup.cells)
    }


def reachable(ways: Passages, origins: Iterable[int]) -> set[int]:
    found = set(origins)
    frontier = list(found)
    for cell in frontier:
        fresh = set(ways.get(cell, ())) - found
        found |= fresh
        frontier += fresh
    return found


def with_a_way_out(ways: Passages) -> set[int]:
    backwards = defaultdict(list)
    for cell, targets in ways.items():
        for target in targets:
            backwards[target].append(cell)
    return reachable(backwards, [OUTSIDE]) - {OUTSIDE}


def dead_ends(layout: Layout) -> list[int]:
    return [cell for cell, walls in enumerate(layout.maze) if walls.bit_count() == 3]


def exits(layout: Layout) -> list[tuple[int, str]]:
    """Each opening to the outside, as a cell and a direction."""
    return [(cell, DIRECTIONS[action]) for cell, action, to in _openings(layout) if to < 0]


def one_way_walls(layout: Layout) -> list[tuple[int, int]]:
    """The pairs of cells where the first is open to the second, which has a wall there."""
    return [
        (cell, to)
        for cell, action, to in _openings(layout)
        if 0 <= to < len(layout.cells) and layout.cells[to] & WALLS[opposite(action)]
    ]


def no_way_out(layout: Layout, stuck: list[int]) -> str:
    """Says which starts cannot be won, and why."""
    row, column = divmod(stuck[0], layout.side)
    others = f", nor from {len(stuck) - 1} more start cells" if len(stuck) > 1 else ""
    cause = "walls shut it off from every exit" if exits(layout) else "the top row has no opening"
    return (
        f"There is no way out from cell {stuck[0]} (row {row}, column {column}, counting from 0)"
        f"{others}: {cause}. Mend the maze, or choose other cells with start_cells."
    )


def _openings(layout: Layout) -> list[tuple[int, int, int]]:
    return [
        (cell, action, cell + step)
        for cell, walls in enumerate(layout.maze)
        for action, step in enumerate(steps(layout.side))
        if not walls & WALLS[action]
    ]
