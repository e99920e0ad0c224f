"""Cells written out: hex digits on one line or nine, or a table of 0 to 15 from a spreadsheet."""

import re
from itertools import groupby
from typing import NamedTuple

from cylinder_envs.errors import CylinderError, quoted
from cylinder_envs.maze.layout import Layout
from cylinder_envs.maze.rules import CELLS, SIDE, WALLED_IN

_SEPARATORS = re.compile(r"[\s,;|:/\[\](){}\"'=\x1a]+")
_QUOTED_ZERO_DECIMALS = re.compile(r'(?<=[0-9]),0+(?=")')
_ZERO_DECIMALS = re.compile(r"(?<=[0-9]),0+\b")
_NUMBER = re.compile(r"(?P<whole>[+-]?[0-9]{1,9})(?:\.0*)?")
_HEX_CELL = re.compile(r"(?:0X|\$)?0?(?P<digit>[0-9A-F])")
_HEX_RUN = re.compile(r"[0-9A-F]+")
_JOINED_RUNS = re.compile(r"[0-9A-F]{3,}(?:[-_.][0-9A-F]{3,})+")
_RULE = re.compile(r"[-_+]+")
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
    return Layout.of(bytes(_value(row, n) for row in block for n in range(len(row.cells))))


def _split(line: str) -> list[str]:
    """A line's cells as written. Runs of hex digits are taken apart."""
    if line.lstrip().startswith("#"):
        return []
    # "12,0" is one number only where commas are not what separates the cells.
    decimals = _ZERO_DECIMALS if line.count(";") + line.count("\t") >= SIDE - 1 else None
    line = (decimals or _QUOTED_ZERO_DECIMALS).sub("", line) if _has_few_commas(line) else line
    words = [word for word in _SEPARATORS.split(line) if word and not _RULE.fullmatch(word)]
    words = [re.sub("[-_.]", "", word) if _JOINED_RUNS.fullmatch(word) else word for word in words]
    runs = [word for word in words if len(word) > 2 and _is_mostly_hex(word)]
    is_runs = sum(map(len, runs)) >= SIDE - 2 and len(runs) * 2 >= len(words)
    if not is_runs or (
        len(words) >= SIDE and all(map(_NUMBER.fullmatch, words)) and len(runs[0]) < 5
    ):
        return words
    return list("".join(word for word in words if _is_mostly_hex(word)))


def _has_few_commas(line: str) -> bool:
    return line.count(",") <= 2 * SIDE + 2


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
            "Found no maze. Give 81 hex digits, a 9 by 9 table of 0 to 15, a drawing, a BASIC "
            "listing, or a .p or .z81 file."
        )
    return max(blocks, key=lambda block: sum(len(row.cells) for row in block))


def _without_labels(block: list[Row]) -> list[Row]:
    """Drop a title made of digits, column headings and row numbers."""
    if sum(len(row.cells) for row in block[1:]) >= CELLS and (
        len(block[0].cells) < SIDE - 1 or block[0].cells[-SIDE:] in _LABELS
    ):
        return _without_labels(block[1:])
    if all(len(row.cells) == SIDE + 1 for row in block) and [r.cells[0] for r in block] in _LABELS:
        return [Row(row.line, row.cells[1:]) for row in block]
    return block


def _value(row: Row, place: int) -> int:
    cell = row.cells[place]
    if digit := _HEX_CELL.fullmatch(cell):
        return int(digit["digit"], 16)
    if (number := _NUMBER.fullmatch(cell)) and 0 <= int(number["whole"]) <= WALLED_IN:
        return int(number["whole"])
    raise CylinderError(
        f"Line {row.line}, value {place + 1}: {quoted(cell)} is not a cell. Use 0 to 15, or 0 to F."
    )
