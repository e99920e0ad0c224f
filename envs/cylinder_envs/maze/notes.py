"""What the player can note down from his screens and keys alone.

The notes are a list of frames, newest first, each a screen with the key that led to it. If visits
are counted, his position by dead reckoning and a count for each position follow, and then his
chart if he keeps one.
"""

from typing import NamedTuple

from cylinder_envs.core.rules import NO_ACTION, Notes
from cylinder_envs.maze.chart import chart_size, mark
from cylinder_envs.maze.rules import DOWN, UP, Columns, Event, Screen, is_blocked, steps

# A frame's bytes. Row and action are stored plus one, so that zeros are an empty frame.
WALLS_BYTE, ROW_BYTE, HOLDING_BYTE, ACTION_BYTE = range(4)
FRAME_BYTES = 4

_POSITIONS = 256  # more than the cells in reach, so reckoning modulo this never confuses two
_MOST_VISITS = 255


class Aids(NamedTuple):
    """The observer's setup: what the player keeps and is shown. It holds no layout."""

    columns: Columns
    checks_walls: bool
    has_treasure: bool
    history: int
    counts_visits: bool
    shows_visits: bool
    shows_chart: bool


def notes_size(aids: Aids) -> int:
    return chart_byte(aids) + (chart_size(len(aids.columns)) if aids.shows_chart else 0)


def chart_byte(aids: Aids) -> int:
    return _position_byte(aids) + (1 + _POSITIONS if aids.counts_visits else 0)


def note_frame(aids: Aids, screen: Screen, notes: Notes, action: int, event: int) -> int:
    for place in range(aids.history * FRAME_BYTES - 1, -1, -1):
        notes[place + FRAME_BYTES] = notes[place]
    notes[WALLS_BYTE] = screen.walls
    notes[ROW_BYTE] = screen.row + 1
    notes[HOLDING_BYTE] = screen.holding
    notes[ACTION_BYTE] = action + 1
    return event


def note_visit(aids: Aids, screen: Screen, notes: Notes, action: int, event: int) -> int:
    """The frame, and the visit too."""
    is_new = _count_visit(aids, screen, notes, action)
    note_frame(aids, screen, notes, action, event)
    return Event.DISCOVERED.value if is_new and event == Event.MOVED else event


def visits_beyond(aids: Aids, notes: Notes, action: int) -> int:
    """How often the player has entered the cell next to him in this direction."""
    return notes[_position_byte(aids) + 1 + _position_beyond(aids, notes, action)]


def _position_beyond(aids: Aids, notes: Notes, action: int) -> int:
    return (notes[_position_byte(aids)] + steps(len(aids.columns))[action]) % _POSITIONS


def _position_byte(aids: Aids) -> int:
    return (aids.history + 1) * FRAME_BYTES


def _count_visit(aids: Aids, screen: Screen, notes: Notes, action: int) -> bool:
    """Reckon the move from the last frame and the new screen. True if it led somewhere new."""
    here = _position_byte(aids)
    same_row = screen.row + 1 == notes[ROW_BYTE]
    if action != NO_ACTION:
        if is_blocked(aids.checks_walls, notes[WALLS_BYTE], action) or (
            same_row and action in (UP, DOWN)
        ):
            return False
        notes[here] = _position_beyond(aids, notes, action)
    if aids.shows_chart:
        mark(notes, chart_byte(aids), len(aids.columns), screen.row, action, not same_row)
    if screen.holding != notes[HOLDING_BYTE]:  # the way out is a new search
        for position in range(_POSITIONS):
            notes[here + 1 + position] = 0
    count = here + 1 + notes[here]
    notes[count] = min(notes[count] + 1, _MOST_VISITS)
    return notes[count] == 1
