"""Endless layouts in the original's spirit. A level is a number, and that number is its seed.

A layout is a tuple of rows, each one integer with four bits a cell, so that it fits in a state.
"""

from cylinder_envs.core import rng
from cylinder_envs.core.primitives import pick, scratch
from cylinder_envs.maze.layout import Layout
from cylinder_envs.maze.rules import (
    COLUMNS,
    DOWN,
    LEFT,
    RIGHT,
    UP,
    WALLED_IN,
    WALLS,
    Columns,
    opposite,
    place_of,
    steps,
)
from cylinder_envs.support.errors import whole_number

Rows = tuple[int, ...]

TEST_LEVELS = range(-1000, 0)
MAX_LEVELS = 1 << 53
"""The most that JSON readers keep exact."""

# For each set of walls, twelve actions through them: a fair choice among one to four.
_DIE = 12
_CHOICES = bytes(
    action
    for walls in range(WALLED_IN + 1)
    for action in ([a for a, wall in enumerate(WALLS) if walls & wall or not walls] * _DIE)[:_DIE]
)


def read_level(level: object) -> int:
    return whole_number("level", level, TEST_LEVELS.start, MAX_LEVELS - 1)


def max_loops(side: int) -> int:
    """The inner walls of a maze without loops."""
    return 2 * side * (side - 1) - (side * side - 2)


def layout_of(level: int, loops: int, columns: Columns = COLUMNS) -> Rows:
    """The first layout from this seed that belongs to the level's side of the split.

    Content alone decides the side, so no training level can equal a test level.
    """
    stream = rng.scramble(level)
    while True:
        stream, seed = rng.draw(stream)
        rows = _generate(seed, loops, columns)
        if is_test_layout(rows) == (level < 0):
            return rows


def is_test_layout(rows: Rows) -> bool:
    """One layout in 16 is, and more of a small maze's, which may have as few as six.

    A test shows that neither side is empty at any size and loops: `layout_of` would never end.
    """
    digest = 0
    for row in rows:
        digest = rng.scramble(digest ^ row)
    return digest % min(2 * (len(rows) - 1), 16) == 0


def walls_at(rows: Rows, cell: int) -> int:
    row, column = place_of(cell, len(rows))
    return pick(rows, row) >> 4 * column & WALLED_IN


def unpacked(rows: Rows) -> Layout:
    return Layout.of(bytes(walls_at(rows, cell) for cell in range(len(rows) ** 2)), len(rows))


def _generate(stream: int, loops: int, columns: Columns) -> Rows:
    side, openings = len(columns), scratch()
    stream, drawn = rng.draw(stream)
    openings[drawn % side] = WALLS[UP]  # the exit
    stream, drawn = rng.draw(stream)
    stream = _carve(openings, side, side * (1 + drawn % (side - 1)), stream)
    if loops:
        _add_loops(openings, side, loops, stream)
    return _pack(openings, columns)


def _carve(openings: bytearray, side: int, seam: int, stream: int) -> int:
    """Join all cells by a depth-first walk, with the way left from cell `seam` as one passage."""
    barred, path = scratch(), scratch()
    _bar_the_border(barred, side)
    stream, drawn = rng.draw(stream)
    cell, depth = drawn % (side * side), 0
    _bar_the_ways_into(barred, side, cell)
    for _ in range(side * side - 1):
        if cell == seam and not openings[seam] & WALLS[LEFT]:
            action = LEFT
        elif cell == seam - 1 and not openings[seam] & WALLS[LEFT]:
            action = RIGHT
        else:
            while not _unbarred(barred, side, cell):
                depth -= 1
                cell = pick(path, depth)
            stream, drawn = rng.draw(stream)
            action = pick(_CHOICES, _unbarred(barred, side, cell) * _DIE + drawn % _DIE)
        path[depth] = cell
        depth += 1
        cell = _open(openings, side, cell, action)
        _bar_the_ways_into(barred, side, cell)
    return stream


def _add_loops(openings: bytearray, side: int, loops: int, stream: int) -> None:
    barred = scratch()
    _bar_the_border(barred, side)
    while loops:
        stream, drawn = rng.draw(stream)
        cell, action = divmod(drawn % (side * side * len(WALLS)), len(WALLS))
        if _unbarred(barred, side, cell) & ~openings[cell] & WALLS[action]:
            _open(openings, side, cell, action)
            loops -= 1


def _unbarred(barred: bytearray, side: int, cell: int) -> int:
    """The walls that may come down. `barred` begins a row early, so the top needs no check."""
    return WALLED_IN & ~pick(barred, cell + side)


def _bar_the_border(barred: bytearray, side: int) -> None:
    for along in range(side):
        barred[side + along] |= WALLS[UP]
        barred[side * side + along] |= WALLS[DOWN]
        barred[side * (along + 1)] |= WALLS[LEFT]
        barred[side * (along + 2) - 1] |= WALLS[RIGHT]


def _bar_the_ways_into(barred: bytearray, side: int, cell: int) -> None:
    left, down, up, right = steps(side)
    barred[cell + side + left] |= WALLS[RIGHT]
    barred[cell + side + right] |= WALLS[LEFT]
    barred[cell + side + up] |= WALLS[DOWN]
    barred[cell + side + down] |= WALLS[UP]


def _open(openings: bytearray, side: int, cell: int, action: int) -> int:
    """Take a wall down from both sides, and return the cell beyond it."""
    # The mask changes nothing, but spares every index a check for being negative.
    beyond = (cell + pick(steps(side), action)) & 0xFF
    openings[cell] |= pick(WALLS, action)
    openings[beyond] |= pick(WALLS, opposite(action))
    return beyond


def _pack(openings: bytearray, columns: Columns) -> Rows:
    """Compiled code cannot build a tuple in a loop, so this cuts the longest one short."""
    side = len(columns)
    return (
        _row(openings, side, 0), _row(openings, side, 1), _row(openings, side, 2),
        _row(openings, side, 3), _row(openings, side, 4), _row(openings, side, 5),
        _row(openings, side, 6), _row(openings, side, 7), _row(openings, side, 8),
        _row(openings, side, 9), _row(openings, side, 10), _row(openings, side, 11),
        _row(openings, side, 12), _row(openings, side, 13), _row(openings, side, 14),
    )[:side]  # fmt: skip


def _row(openings: bytearray, side: int, row: int) -> int:
    packed = 0
    for column in range(side if row < side else 0):
        packed |= (WALLED_IN - openings[row * side + column]) << 4 * column
    return packed
