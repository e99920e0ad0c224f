"""Finds a drawing among titles and notes, as lines with one mark in each column.

Most lines of a drawing begin and end in its outer wall. So the commonest pair of ends tells where
the drawing lies, and what its walls are made of.
"""

import re
import unicodedata
from collections import Counter
from itertools import accumulate, pairwise
from typing import NamedTuple

from cylinder_envs.maze.rules import SIDE

HORIZONTALS = frozenset("-_=\u2013\u2014─━═")
VERTICALS = frozenset("|¦│┃║")
BOX_DRAWING = frozenset(map(chr, range(0x2500, 0x2580)))
_UPRIGHTS = VERTICALS | {"+"} | BOX_DRAWING - HORIZONTALS

_BRACKETED_ROW = re.compile(rf"\[([^\[\]]{{{SIDE},}})\]")
_ROW_NUMBER = re.compile(r"^ *+[0-9]++[,;\t ]", re.MULTILINE)
_NUMBER = re.compile(r"[+-]?[0-9]+(?:[.,][0-9]*)?(?:e[+-][0-9]+)?|true|false")
_IGNORED = str.maketrans({'"': " ", "'": " ", "\ufe0f": None, "\x1a": None})


class Line(NamedTuple):
    number: int
    marks: str


class Frame(NamedTuple):
    lines: list[Line]
    columns: range
    """From the left edge to the right."""
    blocks: frozenset[str]
    """The marks that walls are built of. There are none if walls are drawn as strokes."""


def find(text: str) -> Frame | None:
    lines = [line for line in _lines(text) if line.marks]
    ends = Counter(_ends(marks) for _, marks in lines if len(marks.strip()) > SIDE)
    if not ends:
        return None
    columns, border = ends.most_common(1)[0][0]
    left_edge = {marks[columns.start : columns.start + 1] for _, marks in lines}
    if "|" in border and any("+++" in marks for _, marks in lines) and not left_edge & VERTICALS:
        border = frozenset("+")
    blocks = frozenset() if "|" in border or left_edge & VERTICALS else border
    ink = blocks or border | _UPRIGHTS | HORIZONTALS
    edges = [n for n, (_, marks) in enumerate(lines) if _is_an_edge(marks, columns, ink)]
    drawn = (
        lines[edges[0] : edges[-1] + 1] if edges else []
    )  # two drawings make one that is too high
    return Frame(drawn, columns, blocks) if len(drawn) >= SIDE else None


def _ends(marks: str) -> tuple[range, frozenset[str]]:
    """A line's extent and its outer marks, with "|" for any corner or upright stroke."""
    span = range(len(marks) - len(marks.lstrip()), len(marks))
    return span, frozenset("|" if m in _UPRIGHTS else m for m in (marks[span.start], marks[-1]))


def _is_an_edge(marks: str, columns: range, ink: frozenset[str]) -> bool:
    """Whether a line is mostly wall and spans most of the drawing, but is no title's underline."""
    drawn = marks[columns.start : columns.stop].strip()
    walls = sum(mark in ink for mark in drawn)
    is_underline = set(drawn) <= HORIZONTALS - {"_"} and "|" in ink
    return (
        not is_underline
        and len(drawn) * 2 > len(columns)
        and walls * 2 > len(drawn.replace(" ", ""))
    )


def _lines(text: str) -> list[Line]:
    text = unicodedata.normalize("NFKC", text).lower().translate(_IGNORED)
    arrays = list(_BRACKETED_ROW.finditer(text))  # whose rows may be wrapped, or share a line
    if len(arrays) > SIDE + 1:
        gaps = pairwise([0, *(row.start() for row in arrays)])
        numbers = accumulate(text.count("\n", start, stop) for start, stop in gaps)
        return [Line(n + 1, _marks(row[1])) for n, row in zip(numbers, arrays, strict=True)]
    if len(set(_ROW_NUMBER.findall(text))) > 2 * SIDE:
        text = _ROW_NUMBER.sub("", text)
    return [Line(n, _marks(line)) for n, line in enumerate(text.split("\n"), 1)]


def _marks(line: str) -> str:
    """A line as it stands, or if it is a row of a table, a mark for each value."""
    delimiter = next((mark for mark in ";\t," if line.count(mark) >= SIDE - 1), None)
    values = [value.strip() for value in line.split(delimiter)]
    if not delimiter and not (len(values) >= SIDE and all(map(_NUMBER.fullmatch, values))):
        return line.expandtabs().rstrip().rstrip(", ")
    return "".join(map(_mark, values)).rstrip()


def _mark(value: str) -> str:
    if _NUMBER.fullmatch(value):
        number = {"true": "1", "false": "0"}.get(value, value).replace(",", ".")
        value = f"{float(number):g}"
    return "?" if len(value) > 1 else value or " "
