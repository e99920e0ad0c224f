"""Reads the walls of a drawing: our own, or one as a maze generator prints it.

Every style is a lattice. Its walls lie an even step apart, and that step follows from its size.
"""

from itertools import chain, product
from typing import NamedTuple

from cylinder_envs.maze.drawing import ACROSS, UPRIGHT
from cylinder_envs.maze.files.sketch import HORIZONTALS, VERTICALS, Line, Sketch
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


def read(sketch: Sketch) -> Layout:
    down, along = _axis(range(len(sketch.lines))), _axis(sketch.columns)
    if down is None or along is None or len(sketch.columns) < max(len(sketch.lines), 2 * SIDE):
        raise CylinderError(_wrong_size(sketch))
    # With one line for a row, underscores are its lower walls, and run on between its cells.
    is_underscored = len(sketch.lines) == SIDE + 1
    if not is_underscored:
        for number in chain(*down.walls):
            _refuse_a_broken_edge(sketch.lines[number], sketch)
    elif len(sketch.lines[-1].marks) < sketch.columns[-1]:
        raise _fault(sketch.lines[-1], sketch.columns[-1], "the line is cut short")
    lines = [Line(n, marks.ljust(sketch.columns.stop)) for n, marks in sketch.lines]
    rows = [[lines[n] for n in span] for span in down.cells]
    middles = {line.marks[n] for row in rows for line in row for c in along.cells for n in c}
    horizontals, verticals = sketch.blocks or HORIZONTALS, sketch.blocks or VERTICALS
    blank = set() if sketch.blocks & {"0", "1"} else {" "}  # among bits it is a missing value
    floor = (middles | _DOORS | blank) - horizontals - verticals
    between = floor | HORIZONTALS | {"."} if is_underscored else floor

    across = [
        [_sides([lines[n] for n in edge], cell, horizontals, floor, ACROSS) for cell in along.cells]
        for edge in down.walls
    ]
    upright = [
        [_sides(row, edge, verticals, between, UPRIGHT) for edge in along.walls] for row in rows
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
        _refuse_stray_walls(row, along, values, sketch.blocks)
    return Layout.of(cells)


def _axis(span: range) -> Axis | None:
    """Where the walls and the cells lie. A wall is one mark thick, or as thick as a cell."""
    step, thickness = divmod(len(span), SIDE)
    if not step or (thickness != 1 and thickness * 2 != step):
        return None
    walls = [range(first, first + thickness) for first in span[::step]]
    width = max(step - thickness, 1)
    return Axis(walls, [range(wall.stop, wall.stop + width) for wall in walls[:-1]])


def _wrong_size(sketch: Sketch) -> str:
    first, last = sketch.lines[0], sketch.lines[-1]
    if sketch.blocks or "+" not in first.marks:
        size = f"is {len(sketch.lines)} marks high and {len(sketch.columns)} wide"
    else:
        rows = sum(line.marks.lstrip().startswith("+") for line in sketch.lines) - 1
        size = f"has {rows} rows of cells and {first.marks.count('+') - 1} columns"
    return (
        f"The drawing on lines {first.number} to {last.number} {size}. A maze is {SIDE} by {SIDE} "
        f"cells of one size, with walls between them: {2 * SIDE + 1} by {2 * SIDE + 1} in blocks."
    )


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


def _refuse_a_broken_edge(line: Line, sketch: Sketch) -> None:
    """A line that was cut, has slipped or is joined to the next must not pass for gaps."""
    beyond = line.marks[sketch.columns.stop :]
    for column in (sketch.columns[0], sketch.columns[-1]):
        corner = line.marks[column : column + 1].strip()
        if not corner or (sketch.blocks and corner not in sketch.blocks):
            raise _fault(line, column, "a corner is missing")
    if (sketch.blocks or VERTICALS | {"+"}).intersection(beyond):
        raise _fault(line, sketch.columns.stop, "the line runs past the right edge")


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
