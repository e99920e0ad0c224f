"""Endless layouts in the original's spirit. A level is a number, and that number is its seed.

A layout is nine rows, each one integer with four bits a cell, so that it fits in a state.
"""

from cylinder_envs.core import rng
from cylinder_envs.core.primitives import pick, scratch
from cylinder_envs.maze.rules import (
    CELLS,
    DOWN,
    LEFT,
    RIGHT,
    SIDE,
    STEPS,
    UP,
    WALLED_IN,
    WALLS,
    opposite,
)

Rows = tuple[int, ...]

TEST_LEVELS = range(-1000, 0)
MAX_LEVELS = 1 << 53
"""The most that JSON readers keep exact."""
MAX_LOOPS = 2 * SIDE * (SIDE - 1) - (CELLS - 2)
"""The inner walls of a maze without loops."""

_TEST_SHARE = 16

# For each cell, the walls that have another cell of the flat map behind them.
_INNER_WALLS = bytes(
    WALLS[LEFT] * (cell % SIDE > 0)
    + WALLS[RIGHT] * (cell % SIDE < SIDE - 1)
    + WALLS[UP] * (cell >= SIDE)
    + WALLS[DOWN] * (cell < CELLS - SIDE)
    for cell in range(CELLS)
)
# For each set of walls, twelve actions through them: a fair choice among one to four.
_DIE = 12
_CHOICES = bytes(
    action
    for walls in range(WALLED_IN + 1)
    for action in ([a for a, wall in enumerate(WALLS) if walls & wall or not walls] * _DIE)[:_DIE]
)


def layout_of(level: int, loops: int) -> Rows:
    """The first layout from this seed that belongs to the level's side of the split.

    Content alone decides the side, so no training level can equal a test level.
    """
    stream = rng.scramble(level)
    while True:
        stream, seed = rng.draw(stream)
        rows = _generate(seed, loops)
        if is_test_layout(rows) == (level < 0):
            return rows


def is_test_layout(rows: Rows) -> bool:
    digest = 0
    for row in rows:
        digest = rng.scramble(digest ^ row)
    return digest % _TEST_SHARE == 0


def walls_at(rows: Rows, cell: int) -> int:
    return pick(rows, cell // SIDE) >> 4 * (cell % SIDE) & WALLED_IN


def _generate(stream: int, loops: int) -> Rows:
    openings = scratch()
    stream, drawn = rng.draw(stream)
    openings[drawn % SIDE] = WALLS[UP]  # the exit
    stream, drawn = rng.draw(stream)
    stream = _carve(openings, SIDE * (1 + drawn % (SIDE - 1)), stream)
    while loops:
        stream, drawn = rng.draw(stream)
        cell, action = divmod(drawn % (CELLS * len(WALLS)), len(WALLS))
        if _INNER_WALLS[cell] & ~openings[cell] & WALLS[action]:
            _open(openings, cell, action)
            loops -= 1
    return (
        _row(openings, 0), _row(openings, 1), _row(openings, 2),
        _row(openings, 3), _row(openings, 4), _row(openings, 5),
        _row(openings, 6), _row(openings, 7), _row(openings, 8),
    )  # fmt: skip


def _carve(openings: bytearray, seam: int, stream: int) -> int:
    """Join all cells by a depth-first walk, with the way left from cell `seam` as one passage."""
    entered = scratch()  # for each cell, the walls behind which the walk has already been
    path = scratch()
    stream, drawn = rng.draw(stream)
    cell, depth = drawn % CELLS, 0
    _enter(entered, cell)
    for _ in range(CELLS - 1):
        if cell == seam and not openings[seam] & WALLS[LEFT]:
            action = LEFT
        elif cell == seam - 1 and not openings[seam] & WALLS[LEFT]:
            action = RIGHT
        else:
            while not _unentered(entered, cell):
                depth -= 1
                cell = pick(path, depth)
            stream, drawn = rng.draw(stream)
            action = pick(_CHOICES, _unentered(entered, cell) * _DIE + drawn % _DIE)
        path[depth] = cell
        depth += 1
        cell = _open(openings, cell, action)
        _enter(entered, cell)
    return stream


def _unentered(entered: bytearray, cell: int) -> int:
    return pick(_INNER_WALLS, cell) & ~pick(entered, cell + SIDE)


def _enter(entered: bytearray, cell: int) -> None:
    """Tell a cell's neighbours. `entered` begins one row early, so the top row needs no check."""
    entered[cell + SIDE + STEPS[LEFT]] |= WALLS[RIGHT]
    entered[cell + SIDE + STEPS[RIGHT]] |= WALLS[LEFT]
    entered[cell + SIDE + STEPS[UP]] |= WALLS[DOWN]
    entered[cell + SIDE + STEPS[DOWN]] |= WALLS[UP]


def _open(openings: bytearray, cell: int, action: int) -> int:
    """Take a wall down from both sides, and return the cell beyond it."""
    beyond = cell + pick(STEPS, action)
    openings[cell] |= pick(WALLS, action)
    openings[beyond] |= pick(WALLS, opposite(action))
    return beyond


def _row(openings: bytearray, row: int) -> int:
    packed = 0
    for column in range(SIDE):
        packed |= (WALLED_IN - openings[row * SIDE + column]) << 4 * column
    return packed
