"""A maze drawn in plain text. `files.drawing` reads the same picture back.

Where two neighbours disagree about a wall, an arrow shows the way that is open.
"""

import math
from collections.abc import Mapping

from cylinder_envs.maze.rules import DOWN, LEFT, RIGHT, UP, WALLS

# By whether the cell before the line (above or to the left) and the cell after it have the wall.
ACROSS = {(True, True): "---", (False, False): "   ", (False, True): " v ", (True, False): " ^ "}
UPRIGHT = {(True, True): "|", (False, False): " ", (False, True): ">", (True, False): "<"}


def draw(cells: bytes, marks: Mapping[int, str] | None = None) -> list[str]:
    """The lines that show a square of cells, with a character from `marks` in a cell's middle."""
    marks, side = marks or {}, math.isqrt(len(cells))

    def walls(first: int, direction: int) -> list[bool]:
        return [bool(value & WALLS[direction]) for value in cells[first : first + side]]

    def across(above: list[bool], below: list[bool]) -> str:
        return "+" + "".join(ACROSS[pair] + "+" for pair in zip(above, below, strict=True))

    lines = []
    above = walls(0, UP)
    for first in range(0, len(cells), side):
        lines.append(across(above, walls(first, UP)))
        lefts, rights = walls(first, LEFT), walls(first, RIGHT)
        sides = [
            UPRIGHT[pair] for pair in zip(lefts[:1] + rights, lefts + rights[-1:], strict=True)
        ]
        middles = [f" {marks.get(first + column, ' ')} " for column in range(side)]
        lines.append("".join(a + b for a, b in zip(sides, [*middles, ""], strict=True)))
        above = walls(first, DOWN)
    return [*lines, across(above, above)]
