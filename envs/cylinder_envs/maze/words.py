"""The maze in words. A fixed layout is part of the rules, since perfect play knows it."""

from collections.abc import Iterable
from functools import partial

from cylinder_envs.core.narrator import Narrator
from cylinder_envs.maze.rules import DIRECTIONS, SCREEN_ROWS, WALLED_IN, WALLS, Screen, Setup

_MOVES = """\
You are in a maze of {side} rows and {side} columns, each numbered from 0. Row 0 is at the top, \
and column 0 is on the left. You win by leaving the maze at the top. You are told your row and \
which sides of your cell are open, but never your column.

Key 5 goes left, 6 down, 7 up and 8 right. The maze is wound round a cylinder: left from column 0 \
leads to column {last} of the row above, and right from column {last} leads to column 0 of the row \
below. So you are out once you go up from row 0, or left from its column 0."""
_WALLS_BLOCK = "A key does nothing unless that side of your own cell is open. It is still a move."
_WALLS_ARE_PAINT = "Walls are only painted on: every key works, whether that side is open or not."
_GENERATED = """\
The layout is new in each game, and you have no map. It has one exit, in the top wall of row 0, \
and one passage round the cylinder. The rest of its border is closed. {paths}"""
_TREASURE = """\
The exit is shut until you hold the treasure, which you pick up by entering its cell. You cannot \
see it before that. It lies in one of these dead ends, as (row, column): {places}. It is never in \
the cell where you start, and always in one that you can reach and leave. Every such pair of a \
start and a dead end is equally likely."""


def narrator(setup: Setup) -> Narrator:
    side, has_treasure = len(setup.columns), bool(setup.treasure_cells)
    parts = [
        _MOVES.format(side=side, last=side - 1),
        _WALLS_BLOCK if setup.checks_walls else _WALLS_ARE_PAINT,
        _map(setup.cells, side) if setup.cells else _generated(setup.loops),
        _starts(sorted(set(setup.start_cells)), side),
    ]
    if has_treasure:
        parts.append(_TREASURE.format(places=_places(sorted(set(setup.treasure_cells)), side)))
    return Narrator("\n\n".join(parts), partial(_describe, has_treasure))


def _describe(has_treasure: bool, screen: Screen) -> str:
    if screen.row < 0:
        return "You are out of the maze."
    seen = f"You are in row {screen.row}. Open sides: {', '.join(_open(screen.walls)) or 'none'}."
    held = " You hold the treasure." if screen.holding else " You do not have the treasure."
    return seen + held * has_treasure


def _open(walls: int) -> list[str]:
    return [way for way, wall in zip(DIRECTIONS, WALLS, strict=True) if not walls & wall]


def _map(cells: bytes, side: int) -> str:
    rows = max(side, -(-len(cells.rstrip(bytes([WALLED_IN]))) // side))
    codes = ["".join(way[0].upper() for way in _open(walls)) or "-" for walls in cells]
    lines = [f"Row {row}: {' '.join(codes[row * side :][:side])}" for row in range(rows)]
    return "\n".join(
        [
            "This is the map. It gives the open sides of each cell, from column 0 on, as L (left), "
            "D (down), U (up) and R (right), or as - if there is none.",
            *lines,
            f"Any further rows, down to row {SCREEN_ROWS - 1}, have no open sides. No key takes "
            "you below that row.",
        ]
    )


def _generated(loops: int) -> str:
    more = f", and then {loops} more of its inner walls were taken down" if loops else ""
    return _GENERATED.format(paths=f"It was built with just one path between any two cells{more}.")


def _starts(cells: list[int], side: int) -> str:
    if cells == list(range(cells[0] // side * side, side * side)):
        return f"You start in a random cell of rows {cells[0] // side} to {side - 1}."
    return f"You start in one of these cells at random, as (row, column): {_places(cells, side)}."


def _places(cells: Iterable[int], side: int) -> str:
    return ", ".join(str(divmod(cell, side)) for cell in cells)
