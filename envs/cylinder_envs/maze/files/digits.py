"""Cells written out: hex digits on one line or nine, or a table of 0 to 15 from a spreadsheet."""

import re
from itertools import groupby
from typing import NamedTuple

from cylinder_envs.maze.layout import Layout
from cylinder_envs.maze.rules import CELLS, SIDE, WALLED_IN
from cylinder_envs.support.errors import CylinderError, quoted

_SEPARATORS = re.compile(r"[\s,;|:/\[\](){}\"'=\x1a]+")
_CODE = re.compile(
    r"""
    ^[^=:]{0,60}[G-Z_][^=:]{0,60}[=:](?=\s?(?:[\w.]+\()?[\[({])  # the name that an array is given
    | \b(?:(?:NP|NUMPY|TORCH)\.\w+|ARRAY|TENSOR|MATRIX)(?=\()
    | \b(?:DTYPE|DEVICE)=.*
    | (?<=[\])},\s])\#\s.* | (?<=[\]},]\s)//.*  # a comment at the end of a row
    """,
    re.VERBOSE,
)
_QUOTED_ZERO_DECIMALS = re.compile(r'(?<=[0-9]),0+(?=")')
_ZERO_DECIMALS = re.compile(r"(?<=[0-9]),0+\b")
_NUMBER = re.compile(r"[+-]?[0-9]{1,9}(?:\.[0-9]*)?(?:E[+-][0-9]{1,2})?")
_HEX_CELL = re.compile(r"(?:0X|\$)?0?(?P<digit>[0-9A-F])")
_HEX_RUN = re.compile(r"[0-9A-F]+")
_MARK_BETWEEN_RUNS = re.compile(r"(?<=[0-9A-F]{3})[-_.](?=[0-9A-F]{3})")
_RULE = re.compile(r"[-_+]+")
_OCCUPANCY_MARKS = 2  # other values than 0 and 1, for a start and a goal
_COUNTING = [[str(n) for n in range(first, first + SIDE)] for first in (0, 1)]
_LABELS = [*_COUNTING, list("ABCDEFGHI")]


class Row(NamedTuple):
    line: int
    cells: list[str]


def read(text: str) -> Layout:
    rows = [Row(number, _split(line)) for number, line in enumerate(text.upper().split("\n"), 1)]
    block = _without_labels(_longest_block([row for row in rows if row.cells]))
    count = sum(len(row.cells) for row in block)
    # Rows of a table must each be whole: 8 cells in one and 10 in the next is no maze.
    is_table = len(block) > 1 and sum(len(row.cells) == SIDE for row in block) * 2 > len(block)
    for row in block if is_table else ():
        if len(row.cells) != SIDE:
            raise CylinderError(f"Line {row.line} has {len(row.cells)} cells, not {SIDE}.")
    if count != CELLS:
        first, last = block[0].line, block[-1].line
        place = f"Line {first} has" if first == last else f"Lines {first} to {last} have"
        raise CylinderError(f"{place} {count} cells, not {CELLS} ({SIDE} rows of {SIDE}).")
    values = bytes(_value(row, n) for row in block for n in range(len(row.cells)))
    layout = Layout.of(values)
    if 1 in values and sum(value > 1 for value in values) <= _OCCUPANCY_MARKS:
        raise CylinderError(
            "This looks like an occupancy grid, with 0 and 1 for floor and wall, but here a value "
            f"from 0 to 15 gives a cell's four walls. As such a grid, {SIDE} by {SIDE} cells take "
            f"{2 * SIDE + 1} rows of {2 * SIDE + 1}. If the values do give walls, write them on "
            f"one line with nothing else: {layout.digits}"
        )
    return layout


def _split(line: str) -> list[str]:
    """A line's cells as written. Runs of hex digits are taken apart."""
    if line.lstrip().startswith("# "):
        return []
    line = _CODE.sub("", line)
    # "12,0" is one number only in quotes, or where something else separates the cells.
    has_other_separator = any(line.count(mark) >= SIDE - 1 for mark in ";\t")
    line = (_ZERO_DECIMALS if has_other_separator else _QUOTED_ZERO_DECIMALS).sub("", line)
    line = _MARK_BETWEEN_RUNS.sub(" ", line)
    words = [word for word in _SEPARATORS.split(line) if word and not _RULE.fullmatch(word)]
    runs = [word for word in words if len(word) > 2 and "." not in word and _is_mostly_hex(word)]
    if len("".join(runs)) < SIDE - 2 or len(runs) * 2 < len(words):
        return words
    return list("".join(filter(_is_mostly_hex, words)))


def _is_mostly_hex(word: str) -> bool:
    return sum(map(len, _HEX_RUN.findall(word))) >= 0.85 * len(word)


def _is_data(row: Row) -> bool:
    """A typo leaves a row as data, to be reported. A title or a footer is not."""
    plausible = sum(bool(_NUMBER.fullmatch(c) or _HEX_CELL.fullmatch(c)) for c in row.cells)
    return plausible >= 0.75 * len(row.cells)


def _longest_block(rows: list[Row]) -> list[Row]:
    blocks = [list(block) for is_data, block in groupby(rows, _is_data) if is_data]
    if not blocks:
        raise CylinderError(
            f"Found no maze. Give {CELLS} hex digits, a {SIDE} by {SIDE} table of 0 to 15, a "
            f"drawing of {SIDE} by {SIDE} cells, a BASIC listing, or a .p or .z81 file."
        )
    return max(blocks, key=lambda block: sum(len(row.cells) for row in block))


def _without_labels(block: list[Row]) -> list[Row]:
    """Drop a title made of digits, column headings and row numbers."""
    first, *rest = (row.cells for row in block)
    if sum(map(len, rest)) >= CELLS:
        is_title = len(first) < SIDE - 1 and len(first) < len(rest[0])
        if is_title or _are_labels(first[-SIDE:]):
            block = block[1:]
    has_spare_column = all(len(row.cells) == SIDE + 1 for row in block)
    if has_spare_column and _are_labels([row.cells[0] for row in block]):
        return [Row(row.line, row.cells[1:]) for row in block]
    return block


def _are_labels(cells: list[str]) -> bool:
    return [f"{float(c):g}" if _NUMBER.fullmatch(c) else c for c in cells] in _LABELS


def _value(row: Row, place: int) -> int:
    cell = row.cells[place]
    if digit := _HEX_CELL.fullmatch(cell):
        return int(digit["digit"], 16)
    if _NUMBER.fullmatch(cell) and float(cell) in range(WALLED_IN + 1):
        return int(float(cell))
    raise CylinderError(
        f"Line {row.line}, value {place + 1}: {quoted(cell)} is not a cell. Use 0 to 15, or 0 to F."
    )
