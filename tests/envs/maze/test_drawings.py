"""Mazes as generators print them. Every style is painted here from a plain grid of bits."""

import contextlib
import json

import numpy as np
import pytest

from cylinder_envs import CylinderError
from cylinder_envs.maze.files import load_layout, read_layout

DIGITS = "48BC899AE65A659A527C36EC3D2C2C136CA6676EC36666C365936666D09AC3666C2D35A65137D9937"


def dig(seed, rows=9, columns=9):
    """A depth-first maze with a few loops and two doors, as a grid that is 1 at walls."""
    rng = np.random.default_rng(seed)
    grid = np.ones((2 * rows + 1, 2 * columns + 1), int)
    path = [(1, 1)]
    while path:
        y, x = path[-1]
        grid[y, x] = 0
        near = [(y + 2, x), (y - 2, x), (y, x + 2), (y, x - 2)]
        fresh = [(v, u) for v, u in near if 0 < v < 2 * rows and 0 < u < 2 * columns and grid[v, u]]
        if fresh:
            v, u = fresh[rng.integers(len(fresh))]
            grid[(y + v) // 2, (x + u) // 2] = 0
            path.append((v, u))
        else:
            path.pop()
    for _ in range(seed % 4):
        grid[2 * rng.integers(1, rows), 2 * rng.integers(columns) + 1] = 0
    grid[0, 2 * rng.integers(columns) + 1] = 0
    grid[(-1, -2) if seed % 2 else (2 * rng.integers(rows) + 1, -1)] = 0
    return grid


def digits_of(grid):
    up, down, left, right = grid[:-1:2, 1::2], grid[2::2, 1::2], grid[1::2, :-1:2], grid[1::2, 2::2]
    return "".join(f"{value:X}" for value in (8 * up + down + 4 * left + 2 * right).flat)


def blocks(grid, wall="#", floor=" ", separator=""):
    return "\n".join(separator.join(wall if bit else floor for bit in row) for row in grid)


def strokes(grid, across="--", upright="|", corner=lambda *_: "+", height=1):
    def mark(y, x):
        if y % 2 == x % 2 == 0:
            return corner(np.pad(grid, 1)[y : y + 3, x : x + 3])
        wall = across if x % 2 else upright
        return wall if grid[y, x] else " " * len(wall)

    lines = ["".join(mark(y, x) for x in range(grid.shape[1])) for y in range(len(grid))]
    return "\n".join(line for y, line in enumerate(lines) for _ in range(height if y % 2 else 1))


def joint(near):
    return " ╵╷│╴┘┐┤╶└┌├─┴┬┼"[near[0, 1] + 2 * near[2, 1] + 4 * near[1, 0] + 8 * near[1, 2]]


def underscores(grid):
    def mark(y, x):
        if x % 2:
            return "_" if grid[y, x] else " "
        if y and grid[y - 1, x]:
            return "|"
        return "_" if 0 < x < grid.shape[1] - 1 and grid[y, x - 1] and grid[y, x + 1] else " "

    return "\n".join(
        "".join(mark(y, x) for x in range(grid.shape[1])) for y in range(0, len(grid), 2)
    )


def with_index(grid):
    rows = [f"{n},{row}" for n, row in enumerate(blocks(grid, "1", "0", ",").split())]
    return "\n".join(["," + ",".join(map(str, range(grid.shape[1]))), *rows])


STYLES = {
    "hashes": blocks,
    "letters and dots": lambda grid: blocks(grid, "X", "."),
    "plus signs": lambda grid: blocks(grid, "+"),
    "full blocks": lambda grid: blocks(grid, "█"),
    "double blocks": lambda grid: blocks(grid, "██", "  "),
    "brackets": lambda grid: blocks(grid, "[]", "  "),
    "emoji": lambda grid: blocks(grid, "⬛\ufe0f", "⬜"),
    "spaced": lambda grid: blocks(grid, separator=" "),
    "spaced letters": lambda grid: blocks(grid, "w", "c", " "),
    "scaled": lambda grid: blocks(grid.repeat(2, 0).repeat(2, 1)),
    "with a path": lambda grid: blocks(grid).replace(" ", "S", 1).replace("   ", "***", 5),
    "strings": lambda grid: json.dumps(blocks(grid).split("\n"), indent=2),
    "lists of characters": lambda grid: str([list(row) for row in blocks(grid).split("\n")]),
    "spreadsheet": lambda grid: blocks(grid, "x", "", ";"),
    "bits": lambda grid: blocks(grid, "1", "0"),
    "bits with 0 for wall": lambda grid: blocks(grid, "0", "1", ","),
    "pixels": lambda grid: blocks(grid, "0", "255", "\t"),
    "numpy.savetxt": lambda grid: blocks(grid, f"{1:.18e}", f"{0:.18e}", " "),
    "numpy print": str,
    "numpy repr of floats": lambda grid: repr(grid.astype(float)),
    "numpy repr of bools": lambda grid: repr(grid.astype(bool)),
    "json": lambda grid: json.dumps({"maze": grid.tolist()}),
    "pandas": with_index,
    "one wide": lambda grid: strokes(grid, "-"),
    "two wide": strokes,
    "tall": lambda grid: strokes(grid, "-----", height=2),
    "round corners": lambda grid: strokes(grid, "---", corner=lambda _: "o"),
    "box drawing": lambda grid: strokes(grid, "───", "│", joint),
    "underscores": underscores,
    "one line a row": lambda grid: "\n".join(strokes(grid, "─", "│", joint).split("\n")[::2]),
    "heavy, one line a row": lambda grid: "\n".join(
        strokes(grid, "───", "│", joint).split("\n")[::2]
    ).translate(str.maketrans("╵╷│╴┘┐┤╶└┌├─┴┬┼", "╹╻┃╸┛┓┫╺┗┏┣━┻┳╋")),
}
SAVINGS = [
    lambda text: text.encode(),
    lambda text: "\r\n\r\n".join(f"  {line}".rstrip() for line in text.split("\n")).encode(
        "utf-16"
    ),
    lambda text: f"# Maze 7, seed 1234\n\n{text}\nSolved in 31 moves.\n".encode("utf-8-sig"),
]


@pytest.mark.parametrize("name", ["blocks.txt", "two-wide.txt", "numpy-repr.txt"])
def test_the_samples_hold_the_same_maze(data, name):
    assert load_layout(data / "mazes" / name).digits == DIGITS


def test_a_drawing_with_one_line_for_each_row(data):
    file = data / "mazes" / "one-line-a-row.txt"
    assert load_layout(file).digits == (
        "ECBC89AC265936E5365AC9348A6E53D936765998992C3C9A6C936E5A5359B66C3C9AC936591B51993"
    )


@pytest.mark.parametrize("style", STYLES)
def test_a_drawing_that_has_lost_or_gained_a_line_is_never_another_maze(style):
    lines = STYLES[style](grid := dig(2)).split("\n")
    for n in range(len(lines)):
        for damaged in (lines[:n] + lines[n + 1 :], lines[: n + 1] + lines[n:]):
            with contextlib.suppress(CylinderError):
                found = read_layout("\n".join(damaged).encode()).digits
                is_an_open_row = style in ("one wide", "two wide") and n % 2  # as documented
                assert found == digits_of(grid) or is_an_open_row, "\n".join(damaged)


def test_half_of_a_drawing_is_not_taken_for_one_with_a_line_for_each_row():
    with pytest.raises(CylinderError, match="does not meet"):
        read_layout("\n".join(STYLES["box drawing"](dig(0)).split("\n")[:10]).encode())


def test_a_small_occupancy_grid_is_not_read_as_digits(data):
    with pytest.raises(CylinderError, match="occupancy grid"):
        load_layout(data / "mazes" / "occupancy.csv")


@pytest.mark.parametrize("style", STYLES)
def test_every_style_gives_the_maze_that_it_shows(style):
    for seed in range(12):
        grid = dig(seed)
        text = STYLES[style](grid)
        assert read_layout(SAVINGS[seed % 3](text)).digits == digits_of(grid), text


@pytest.mark.parametrize("style", STYLES)
def test_a_maze_of_another_size_is_refused(style):
    for rows, columns in [(8, 9), (9, 10), (10, 10), (9, 18), (18, 18), (14, 14), (9, 12)]:
        with pytest.raises(CylinderError, match=r"9 (by|rows of) 9"):
            read_layout(STYLES[style](dig(1, rows, columns)).encode())


def test_a_corridor_may_run_out_at_the_side():
    grid = dig(0)
    grid[17, 1:] = 0
    assert read_layout(blocks(grid).encode()).digits == digits_of(grid)


def test_neither_of_two_drawings_is_chosen():
    with pytest.raises(CylinderError, match="lines 1 to 39 is 39 marks high"):
        read_layout(f"{blocks(dig(0))}\nAnother one:\n{blocks(dig(1))}".encode())


def test_a_cell_that_is_walled_in_may_be_filled_in():
    grid = dig(0)
    grid[4:7, 4:7] = 1
    assert read_layout(blocks(grid).encode()).digits == digits_of(grid)


@pytest.mark.parametrize(
    "style", ["hashes", "two wide", "box drawing", "underscores", "one line a row"]
)
@pytest.mark.parametrize("number", [5, 6])
def test_a_line_that_has_slipped_is_named(style, number):
    lines = STYLES[style](dig(0)).split("\n")
    lines[number - 1] = f" {lines[number - 1]}"
    with pytest.raises(CylinderError, match=f"Line {number}, column"):
        read_layout("\n".join(lines).encode())


@pytest.mark.parametrize("style", ["hashes", "bits", "two wide", "box drawing"])
def test_a_last_line_that_is_cut_is_not_taken_for_gaps(style):
    with pytest.raises(CylinderError, match=r"Line 19, .* a corner is missing"):
        read_layout(STYLES[style](dig(0))[:-4].encode())


@pytest.mark.parametrize("value", ["", "nan"])
def test_a_missing_bit_is_not_taken_for_a_gap(value):
    text = blocks(dig(0), "1", "0", ",").replace("\n1,", f"\n{value},", 1)
    with pytest.raises(CylinderError, match=r"Line 2, column 1: .* is neither"):
        read_layout(text.encode())


def test_an_unknown_mark_in_a_wall_is_not_taken_for_a_gap():
    with pytest.raises(CylinderError, match="Line 2, column 1: 'l' is neither"):
        read_layout(strokes(dig(0)).replace("|", "l", 1).encode())
