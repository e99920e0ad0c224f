"""Cells written out: hex digits on one line or nine, or a table of 0 to 15.

A line is a row if most of its words are values. Rows that follow each other must hold 81 cells.
Cells may be separated by spaces, tabs, commas, semicolons, colons, slashes or bars. A title, column
headings, row numbers, blank rows and `#` comment lines are passed over.
"""

import re
import string
from itertools import groupby
from typing import NamedTuple

from cylinder_envs.maze.layout import Layout
from cylinder_envs.maze.rules import CELLS, SIDE, WALLED_IN
from cylinder_envs.support.errors import CylinderError, quoted

_CODE = re.compile(
    r"""
    ^(?=[^=:G-Z_]*+[G-Z_])[^=:]*+[=:](?=\s?(?:[\w.]*+[\[({]|"?\w{9}))  # the name that it is given
    | \b(?:(?:NP|NUMPY|TORCH)\.\w+|ARRAY|TENSOR|MATRIX)(?=\()
    | \b(?:DTYPE|DEVICE)=.*
    | (?<![^\s\]),}])(?:\#(?![A-Z/0]++[!?,;\t])|//).*  # a comment, but not #REF!
    """,
    re.VERBOSE,
)
_SEPARATORS = re.compile(r"[\s,;|:/\[\](){}\"'=\x1a]+|(?<=[0-9A-F]{3})[-_.](?=[0-9A-F]{3})")
_RULE = re.compile(r"[-_+]*")
_NUMBER = re.compile(r"[+-]?[0-9]{1,9}(?:\.[0-9]*)?(?:E[+-][0-9]{1,2})?")
_HEX_CELL = re.compile(r"(?:0X|\$)?0?(?P<digit>[0-9A-F])")
_COUNTING = [[str(n) for n in range(first, first + SIDE)] for first in (0, 1)]
_LABELS = [*_COUNTING, list("ABCDEFGHI")]


class Row(NamedTuple):
    line: int
    cells: list[str]


def read(text: str) -> Layout:
    rows = [Row(number, _cells(line)) for number, line in enumerate(text.upper().split("\n"), 1)]
    runs = groupby((row for row in rows if row.cells), _is_mostly_values)
    blocks = [_without_labels(list(block)) for is_values, block in runs if is_values]
    if not blocks:
        raise CylinderError(
            f"Found no maze. Give {CELLS} hex digits, a {SIDE} by {SIDE} table of 0 to 15, a "
            f"drawing of {SIDE} by {SIDE} cells, a BASIC listing, or a .p or .z81 file."
        )
    block, *others = sorted(blocks, key=_count, reverse=True)
    for row in block if len(block) == SIDE else ():
        if len(row.cells) != SIDE:
            raise CylinderError(f"Line {row.line} has {len(row.cells)} cells, not {SIDE}.")
    first, last = block[0].line, block[-1].line
    if _count(block) != CELLS:
        place = f"Line {first} has" if first == last else f"Lines {first} to {last} have"
        raise CylinderError(f"{place} {_count(block)} cells, not {CELLS} ({SIDE} rows of {SIDE}).")
    if others and _count(others[0]) == CELLS:
        raise CylinderError(f"Mazes begin on lines {first} and {others[0][0].line}. Keep only one.")
    return Layout.of(bytes(_value(row, n) for row in block for n in range(len(row.cells))))


def _cells(line: str) -> list[str]:
    """A line's cells as written. A run of digits is taken apart, with any typo in it."""
    # "12,0" is one number only in quotes, or where something else separates the cells.
    has_other_separator = any(line.count(mark) >= SIDE - 1 for mark in ";\t")
    line = re.sub(r"(?<=\d),0++\b" if has_other_separator else r'(?<=\d),0++(?=")', "", line)
    words = [word for word in _SEPARATORS.split(_CODE.sub("", line)) if not _RULE.fullmatch(word)]
    return [cell for word in words for cell in (word if _is_a_run(word) else [word])]


def _is_a_run(word: str) -> bool:
    strays = sum(mark not in string.hexdigits for mark in word)
    return len(word) > 2 and "." not in word and strays <= len(word) // SIDE


def _is_mostly_values(row: Row) -> bool:
    """A typo leaves a row as values, to be reported. A title or a footer has too many words."""
    words = sum(not (_NUMBER.fullmatch(cell) or _HEX_CELL.fullmatch(cell)) for cell in row.cells)
    return not words or (len(row.cells) >= SIDE and words * 2 < len(row.cells))


def _count(block: list[Row]) -> int:
    return sum(len(row.cells) for row in block)


def _without_labels(block: list[Row]) -> list[Row]:
    """Drop a title made of digits, column headings and row numbers."""
    if _count(block[1:]) >= CELLS and len(block[1].cells) != len(block[0].cells) < SIDE - 1:
        block = block[1:]
    if _count(block[1:]) >= CELLS and _are_labels(block[0].cells[-SIDE:]):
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
