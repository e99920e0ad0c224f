"""The maze's rules. The player is a pointer into the maze's bytes, and his cell is its offset.

The author's description says that key 7 can walk past the last cell into the program's own bytes.
We read that as key 6, since the program lies after the maze.
"""

from enum import IntEnum
from typing import NamedTuple

from cylinder_envs.core.primitives import each, narrow, pick, recall
from cylinder_envs.core.rules import WON

SIDE = 9
CELLS = SIDE * SIDE
"""The original's size, which is that of every maze file."""
MIN_SIDE, MAX_SIDE = 3, 15
"""A cell's number must fit in a byte, and a row's walls in one integer."""
SCREEN_ROWS = 22
"""Below these the depth mark would leave the screen, so the pointer stops."""

Columns = tuple[None, ...]
"""The side, as a tuple's length. The compiler knows that length, and divides by a constant far
faster than by a variable. The items are None because those cost nothing to pass."""
COLUMNS = (None,) * SIDE

LEFT, DOWN, UP, RIGHT = range(4)
"""The actions."""
KEYS = ("5", "6", "7", "8")
DIRECTIONS = ("left", "down", "up", "right")
WALLS = bytes([4, 1, 8, 2])
"""The bit of a cell's value that walls off each direction."""
_WALL_CHOICES = tuple(WALLS)  # a vector instruction can choose among these, but not look up a byte
WALLED_IN = 15

NO_TREASURE = -1
HELD = -2


class Setup(NamedTuple):
    cells: bytes = b""
    """The value of every cell in the SCREEN_ROWS."""
    start_cells: bytes = b""
    treasure_cells: bytes = b""
    """Where the treasure lies for each of `start_cells`. Empty if there is none."""
    checks_walls: bool = True
    loops: int = 0
    """How many a generated layout has."""
    columns: Columns = COLUMNS


class State(NamedTuple):
    cell: int
    """Below 0 once the player is out."""
    treasure: int = NO_TREASURE
    """The cell it lies in, or HELD, or NO_TREASURE."""


class Screen(NamedTuple):
    walls: int
    row: int
    """-1 once the player is out."""
    holding: int


class Event(IntEnum):
    WON = WON
    MOVED = 1
    BLOCKED = 2
    FOUND_TREASURE = 3
    DISCOVERED = 4
    """A move to a new cell. The rules call it MOVED: only the player's notes can tell."""


def start_at(setup: Setup, number: int) -> State:
    treasure = setup.treasure_cells[number] if len(setup.treasure_cells) else NO_TREASURE
    return State(pick(setup.start_cells, number), treasure)


def move(setup: Setup, state: State, action: int) -> tuple[State, Event]:
    cell, treasure = state
    reached = walk(setup, cell, pick(setup.cells, cell), action)
    if (reached < 0) & (treasure >= 0):  # the exit stays shut until the treasure is held
        reached = cell
    if (reached == treasure) & (treasure >= 0):
        return State(reached, HELD), Event.FOUND_TREASURE
    return State(reached, treasure), outcome(cell, reached)


def walk(setup: Setup, cell: int, walls: int, action: int) -> int:
    """Where a key leads. Nothing is clamped: left from column 0 is the end of the row above."""
    side = len(setup.columns)
    reached = cell + pick(steps(side), action)
    is_off_screen = reached >= SCREEN_ROWS * side
    return cell if is_blocked(setup.checks_walls, walls, action) | is_off_screen else reached


@narrow
def place_of(cell: int, side: int) -> tuple[int, int]:
    """The row and the column."""
    return cell // side, cell % side


def steps(side: int) -> tuple[int, int, int, int]:
    """What each action adds to the cell."""
    return -1, side, -side, 1


def opposite(action: int) -> int:
    return LEFT + RIGHT - action


def is_blocked(checks_walls: bool, walls: int, action: int) -> bool:
    return checks_walls & ((walls & pick(_WALL_CHOICES, action)) != 0)


def outcome(cell: int, reached: int) -> Event:
    if reached < 0:
        return Event.WON
    return Event.BLOCKED if reached == cell else Event.MOVED


def screen(setup: Setup, state: State) -> Screen:
    cell, treasure = state
    walls = pick(setup.cells, cell if cell >= 0 else 0) * (cell >= 0)
    return Screen(walls, cell // len(setup.columns), 1 if treasure == HELD else 0)


def useful(setup: Setup, screen: Screen) -> tuple[bool, ...]:
    # A mask with nothing in it breaks samplers, so a walled-in cell allows every key.
    walls = 0 if screen.walls == WALLED_IN else screen.walls
    return recall(each, _is_open, _WALL_CHOICES, walls * setup.checks_walls)


def _is_open(_place: int, wall: int, walls: int) -> bool:
    return (walls & wall) == 0
