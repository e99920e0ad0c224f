"""The text drawing that `cylinder-gym maze` prints, with anything above or below it."""

import re

from cylinder_envs.maze.drawing import ACROSS, UPRIGHT
from cylinder_envs.maze.layout import Layout
from cylinder_envs.maze.rules import CELLS, DOWN, LEFT, RIGHT, SIDE, UP, WALLS
from cylinder_envs.support.errors import CylinderError, quoted

_CORNERS = re.compile(r"\s*(\+[- ^vV]{3}){3}")
_PITCH = 4
_WIDTH = SIDE * _PITCH + 1

Line = tuple[int, str]
"""A line and its number."""


def recognises(text: str) -> bool:
    return any(_CORNERS.match(line) for line in text.split("\n"))


def read(text: str) -> Layout:
    lines = list(enumerate(text.lower().expandtabs().split("\n"), 1))
    rules = [(number, line) for number, line in lines if line.lstrip().startswith("+")]
    if len(rules) != SIDE + 1:
        raise CylinderError(
            f"The drawing on lines {rules[0][0]} to {rules[-1][0]} has {len(rules) - 1} rows of "
            f"cells, not {SIDE}."
        )
    indent = rules[0][1].index("+")
    cells = bytearray(CELLS)
    for row, rule in enumerate(rules):
        for column, (above, below) in enumerate(_across(rule, indent)):
            if row > 0:
                cells[(row - 1) * SIDE + column] |= above * WALLS[DOWN]
            if row < SIDE:
                cells[row * SIDE + column] |= below * WALLS[UP]
    for row in range(SIDE):
        sides = _upright(lines[rules[row][0] : rules[row + 1][0] - 1], rules[row][0], indent)
        for column in range(SIDE):
            left, right = sides[column][1], sides[column + 1][0]
            cells[row * SIDE + column] |= left * WALLS[LEFT] | right * WALLS[RIGHT]
    return Layout.of(bytes(cells))


def _across(rule: Line, indent: int) -> list[tuple[bool, bool]]:
    number, line = rule
    if line[indent:].rstrip()[::_PITCH] != "+" * (SIDE + 1):
        raise CylinderError(
            f"Line {number} must have {SIDE + 1} '+' corners, three characters apart and in line "
            "with those of the top edge."
        )
    return [_walls(ACROSS, rule, indent + 1 + _PITCH * column, 3) for column in range(SIDE)]


def _upright(between: list[Line], above: int, indent: int) -> list[tuple[bool, bool]]:
    # A row with no walls is all spaces, which editors strip or drop.
    number, line = next((each for each in between if each[1].strip()), (above + 1, ""))
    if sum(bool(text.strip()) for _, text in between) > 1 or len(line.rstrip()) > indent + _WIDTH:
        raise CylinderError(f"Line {number} must be one row of {SIDE} cells between two edges.")
    padded = (number, line.ljust(indent + _WIDTH))
    for place, character in enumerate(line):
        if character in "|<>" and (place - indent) % _PITCH:
            raise CylinderError(f"Line {number}, character {place + 1}: a wall is not under a '+'.")
    return [_walls(UPRIGHT, padded, indent + _PITCH * side, 1) for side in range(SIDE + 1)]


def _walls(
    marks: dict[tuple[bool, bool], str], line: Line, place: int, width: int
) -> tuple[bool, bool]:
    found = line[1][place : place + width]
    for walls, mark in marks.items():
        if mark == found:
            return walls
    raise CylinderError(
        f"Line {line[0]}, character {place + 1}: {quoted(found)} is none of "
        f"{', '.join(map(repr, marks.values()))}."
    )
