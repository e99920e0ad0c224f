"""A chart of the cells that the player has entered, and the blank patch behind each opening.

He sees his row but counts his column from where he began, so he does not know at first where the
maze's edge is. Any *line* between two columns that he has not crossed may be that edge, where the
one passage round the cylinder would change his row.
"""

from cylinder_envs.core.primitives import scratch
from cylinder_envs.core.rules import Notes
from cylinder_envs.maze.rules import DOWN, LEFT, RIGHT, UP, WALLS, opposite

# The chart's bytes, counted from `chart` in the notes. After a byte for each line comes one for
# each place, which holds 0, or a mark for the key that led in.
_COLUMN, _INNER_LINES, _EDGE_IS_CROSSED, _LINES = range(4)

_UNCROSSED, _INNER, _EDGE = range(3)
_FIRST_MARK = 2  # of action 0, so that NO_ACTION at the start is a mark too
_NOWHERE = -1


def chart_size(side: int) -> int:
    return _LINES + side + side * side


def mark(notes: Notes, chart: int, side: int, row: int, action: int, changed_row: bool) -> None:
    """Chart the cell in `row` that `action` led to."""
    if action in (LEFT, RIGHT):
        column = notes[chart + _COLUMN]
        line = _LINES + _line(side, column, action)
        if notes[chart + line] == _UNCROSSED:
            notes[chart + line] = _EDGE if changed_row else _INNER
            notes[chart + (_EDGE_IS_CROSSED if changed_row else _INNER_LINES)] += 1
        notes[chart + _COLUMN] = (column + (1 if action == RIGHT else side - 1)) % side
    places, here = chart + _LINES + side, _place(side, row, notes[chart + _COLUMN])
    if here != _NOWHERE and not notes[places + here]:
        notes[places + here] = _FIRST_MARK + action


def leads_back(notes: Notes, chart: int, side: int, row: int, action: int) -> bool:
    """Whether this key undoes the one that first brought him into his cell."""
    places, here = chart + _LINES + side, _place(side, row, notes[chart + _COLUMN])
    return here != _NOWHERE and notes[places + here] == _FIRST_MARK + opposite(action)


def patch_beyond(notes: Notes, chart: int, side: int, row: int, action: int) -> tuple[int, int]:
    """How many blank places this key may open up, and how many of them are in the top row."""
    places, here = chart + _LINES + side, _place(side, row, notes[chart + _COLUMN])
    if here == _NOWHERE:
        return 0, 0
    patch, is_in_patch = scratch(), scratch()
    patch[0] = here  # from which only `action` is tried
    size, spread, on_top = 1, 0, 0
    while spread < size:
        for way in range(len(WALLS)):
            key = way if spread else action
            for place in _neighbours(notes, chart, side, patch[spread], key):
                if place != _NOWHERE and not (is_in_patch[place] or notes[places + place]):
                    patch[size], is_in_patch[place] = place, 1
                    size, on_top = size + 1, on_top + (place < side)
        spread += 1
    return size - 1, on_top


def _neighbours(notes: Notes, chart: int, side: int, place: int, action: int) -> tuple[int, int]:
    """Where a key may lead from a place: straight on, and round the edge."""
    row, column = divmod(place, side)
    if action in (UP, DOWN):
        return _place(side, row + (1 if action == DOWN else -1), column), _NOWHERE
    line, step = notes[chart + _LINES + _line(side, column, action)], 1 if action == RIGHT else -1
    inner_lines_left = side - 1 - notes[chart + _INNER_LINES]
    may_be_inner = line == _INNER or (line == _UNCROSSED and inner_lines_left > 0)
    may_be_edge = line == _UNCROSSED and not notes[chart + _EDGE_IS_CROSSED]
    return (
        _place(side, row, column + step) if may_be_inner else _NOWHERE,
        _place(side, row + step, column + step) if may_be_edge else _NOWHERE,
    )


def _line(side: int, column: int, action: int) -> int:
    """The line that a key crosses. Each has the number of the column on its left."""
    return (column + side - (action == LEFT)) % side


def _place(side: int, row: int, column: int) -> int:
    return row * side + (column + side) % side if 0 <= row < side else _NOWHERE
