"""Reads the walls of a drawing: our own, or one as a maze generator prints it.

Every style is a lattice. Its walls lie an even step apart, and that step follows from its size.

- Walls are strokes, or blocks of any character. A block may be doubled, or have a space after it.
- Whatever most of the border is made of is the wall, so in a grid of bits either 0 or 1 may be.
- Marks inside cells, such as a path, are ignored. They may stand in a gap, as may S, E and G.
- >, <, ^ and v in a wall's place mark a wall that is open in that direction only.
- A gap in the top edge is the way out, and one in the left or right edge leads round the cylinder.
"""

import re
import unicodedata
from itertools import chain, pairwise, product
from typing import NamedTuple

from cylinder_envs.maze.drawing import ACROSS, UPRIGHT
from cylinder_envs.maze.files.frame import BOX_DRAWING, HORIZONTALS, VERTICALS, Frame, Line
from cylinder_envs.maze.layout import Layout
from cylinder_envs.maze.rules import DOWN, LEFT, RIGHT, SIDE, UP, WALLED_IN, WALLS
from cylinder_envs.support.errors import CylinderError, quoted

Sides = tuple[bool, bool]
"""Whether the cell before a wall's place (above or to the left) has it, and the cell after."""

_WALL, _GAP = (True, True), (False, False)
_DOORS = frozenset("seg")  # start, end and goal


class Axis(NamedTuple):
    walls: list[range]
    cells: list[range]


def read(frame: Frame) -> Layout:
    lines = _with_a_line_for_each_wall(frame)
    down, along = _axis(range(len(lines))), _axis(frame.columns)
    if not down or not along or len(frame.columns) < len(lines):
        raise CylinderError(
            f"The drawing on lines {lines[0].number} to {lines[-1].number} is {len(frame.lines)} "
            f"marks high and {len(frame.columns)} wide. A maze is {SIDE} by {SIDE} cells of one "
            f"size, with walls between them: {2 * SIDE + 1} by {2 * SIDE + 1} in blocks."
        )
    for number in chain(*down.walls):
        _refuse_a_broken_edge(lines[number], frame)
    lines = [Line(n, marks.ljust(frame.columns.stop)) for n, marks in lines]
    rows = [[lines[n] for n in span] for span in down.cells]
    middles = {line.marks[n] for row in rows for line in row for c in along.cells for n in c}
    horizontals, verticals = frame.blocks or HORIZONTALS, frame.blocks or VERTICALS
    floor = (middles | _DOORS | {" "}) - horizontals - verticals
    if frame.blocks & {"0", "1"} or not any(" " in marks.strip() for _, marks in frame.lines):
        floor -= {" "}  # where the floor has a mark of its own, a blank is a missing value

    across = [
        [_sides([lines[n] for n in edge], cell, horizontals, floor, ACROSS) for cell in along.cells]
        for edge in down.walls
    ]
    upright = [
        [_sides(row, edge, verticals, floor, UPRIGHT) for edge in along.walls] for row in rows
    ]
    cells = bytes(
        across[row][column][1] * WALLS[UP]
        | across[row + 1][column][0] * WALLS[DOWN]
        | upright[row][column][1] * WALLS[LEFT]
        | upright[row][column + 1][0] * WALLS[RIGHT]
        for row, column in product(range(SIDE), repeat=2)
    )
    for number, row in enumerate(rows):
        values = cells[number * SIDE : (number + 1) * SIDE]
        _refuse_stray_walls(row, along, values, frame.blocks)
    return Layout.of(cells)


def _with_a_line_for_each_wall(frame: Frame) -> list[Line]:
    """The lines, with those put in that a compact style or an editor leaves out."""
    if frame.blocks:
        return frame.lines
    top, *rest = frame.lines
    if "_" in top.marks and len(rest) == SIDE:
        # Each line holds a row's upright walls, and as underscores its lower ones.
        lines = [_underscores(top, frame.columns)]
        for line in rest:
            lines += [
                Line(line.number, re.sub("[_.]", " ", line.marks)),
                _underscores(line, frame.columns),
            ]
        if len(rest[-1].marks) < frame.columns[-1]:
            raise _fault(rest[-1], frame.columns[-1], "the line is cut short")
        return lines
    if len(rest) == SIDE and BOX_DRAWING.intersection(top.marks):  # every line is one of corners
        lines = [top]
        for above, below in pairwise([*frame.lines, Line(rest[-1].number + 1, "")]):
            lines += [_between_corners(above, below), below]
        return lines[:-2]
    lines = [top]
    for above, below in pairwise(frame.lines):
        if above.marks.lstrip()[0] == below.marks.lstrip()[0] == "+":
            lines.append(Line(below.number - 1, ""))  # editors drop a row that has no walls
        lines.append(below)
    return lines


def _underscores(line: Line, columns: range) -> Line:
    """A line's lower walls, between corners."""
    marks = list(line.marks.ljust(columns.stop))
    for column in columns[:: max(len(columns) // SIDE, 1)]:
        marks[column] = "+"
    return Line(line.number, "".join(marks))


def _between_corners(above: Line, below: Line) -> Line:
    """The upright walls that two lines of box-drawing corners stretch towards each other."""
    down, up = _arms(above, "DOWN"), _arms(below, "UP")
    if down != up:
        raise _fault(below, min(down ^ up), "a wall does not meet the line above")
    return Line(below.number, "".join(" |"[n in up] for n in range(len(below.marks))))


def _arms(line: Line, way: str) -> set[int]:
    names = {n: unicodedata.name(m).split() for n, m in enumerate(line.marks) if m in BOX_DRAWING}
    return {n for n, name in names.items() if way in name or "VERTICAL" in name}


def _axis(span: range) -> Axis | None:
    """Where the walls and the cells lie. A wall is one mark thick, or as thick as a cell."""
    step, thickness = divmod(len(span), SIDE)
    if step < 2 or (thickness != 1 and thickness * 2 != step):
        return None
    walls = [range(first, first + thickness) for first in span[::step]]
    return Axis(walls, [range(wall.stop, after.start) for wall, after in pairwise(walls)])


def _sides(
    lines: list[Line], columns: range, ink: frozenset[str], floor: set[str], own: dict[Sides, str]
) -> Sides:
    """What stands in one wall's place. `own` has our marks for it, with the one-way arrows."""
    arrows = {mark.strip(): sides for sides, mark in own.items() if sides not in (_WALL, _GAP)}
    found = set()
    for line in lines:
        marks = line.marks[columns.start : columns.stop]
        core = marks.strip()
        if core and set(core) <= ink and marks.index(core) * 2 + len(core) == len(marks):
            found.add(_WALL)
        elif core in arrows:
            found.add(arrows[core])
        elif set(marks) <= floor:
            found.add(_GAP)
        else:
            found.clear()
        if len(found) != 1:
            raise _fault(line, columns.start, f"{quoted(marks)} is neither a whole wall nor a gap")
    return found.pop()


def _refuse_a_broken_edge(line: Line, frame: Frame) -> None:
    """A line that was cut, has slipped or is joined to the next must not pass for gaps."""
    beyond = line.marks[frame.columns.stop :]
    for column in (frame.columns[0], frame.columns[-1]):
        corner = line.marks[column : column + 1].strip()
        if not corner or (frame.blocks and corner not in frame.blocks):
            raise _fault(line, column, "a corner is missing")
    if (frame.blocks or VERTICALS | {"+"}).intersection(beyond):
        raise _fault(line, frame.columns.stop, "the line runs past the right edge")


def _refuse_stray_walls(row: list[Line], along: Axis, cells: bytes, blocks: frozenset[str]) -> None:
    """A wall out of place shows a line that has slipped, or a maze of another size."""
    allowed = {column for wall in along.walls for column in wall}
    if blocks:  # a cell that is walled in may be filled in, and row numbers look like bits
        solid = [span for span, cell in zip(along.cells, cells, strict=True) if cell == WALLED_IN]
        allowed = allowed.union(range(along.walls[0].start), *solid)
    walls = blocks or VERTICALS | {"<", ">"}
    for line in row:
        for column, mark in enumerate(line.marks):
            if mark in walls and column not in allowed:
                raise _fault(line, column, "a wall is out of line with the corners")


def _fault(line: Line, column: int, fault: str) -> CylinderError:
    return CylinderError(
        f"Line {line.number}, column {column + 1}: {fault}, in a drawing of {SIDE} by {SIDE} cells."
    )
