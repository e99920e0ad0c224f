"""The player's screen as a small image: his cell on the left, and a mark for his row beside it."""

from cylinder_envs.core.pixels import GREY, WHITE, fill
from cylinder_envs.core.rules import Notes, Row
from cylinder_envs.maze.notes import Aids
from cylinder_envs.maze.rules import DOWN, LEFT, RIGHT, UP, WALLS, Screen

IMAGE_SIDE = 36
_TILE, _MARK = 8, 4  # pixels
_MARKS_PER_COLUMN = IMAGE_SIDE // _MARK

# The cell is three by three tiles. These are their lines and columns.
_CORNERS = (0, 0), (0, 2), (2, 0), (2, 2)
_SIDES = (LEFT, 1, 0), (DOWN, 2, 1), (UP, 0, 1), (RIGHT, 1, 2)


def write_pixels(aids: Aids, screen: Screen, notes: Notes, image: Row) -> None:
    for line, column in _CORNERS:
        _fill_tile(image, line, column)
    for action, line, column in _SIDES:
        if screen.walls & WALLS[action]:
            _fill_tile(image, line, column)
    player = _TILE + (_TILE - _MARK) // 2
    fill(image, player, player, _MARK, _MARK, WHITE if screen.holding else GREY)
    if screen.row >= 0:  # where the mark would leave the image, it goes on in the next column
        column, line = divmod(screen.row, _MARKS_PER_COLUMN)
        fill(image, line * _MARK, 3 * _TILE + column * _MARK, _MARK, _MARK, GREY)


def _fill_tile(image: Row, line: int, column: int) -> None:
    fill(image, line * _TILE, column * _TILE, _TILE, _TILE, WHITE)
