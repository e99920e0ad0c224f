"""Finds a drawing in a text, among titles and notes, and what its walls are drawn with.

Whether it is typed as characters or kept as a table of bits, it comes out as one mark a column.
"""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from statistics import mode
from typing import NamedTuple

from cylinder_envs.maze.rules import CELLS, SIDE

HORIZONTALS = frozenset("-_=\u2013\u2014─━═")
VERTICALS = frozenset("|¦│┃║")
_STROKES = HORIZONTALS | VERTICALS | {"+", *map(chr, range(0x2500, 0x2580))}  # and box drawing

_RULED = re.compile(r" *\+(?:[^+]{1,9}\+){3}")
_BRACKETED_ROW = re.compile(rf"\[([^\[\]]{{{SIDE},}})\]")
_NUMBER = re.compile(r"[+-]?[0-9]+(?:[.,][0-9]*)?(?:e[+-][0-9]+)?|true|false")
_IGNORED = str.maketrans({'"': " ", "'": " ", "\ufe0f": None, "\x1a": None})
_LONG_VALUE = "?"
_VALUES = frozenset(string.hexdigits + _LONG_VALUE)
_MAX_FLOOR_MARKS = 4  # the floor itself, a path, its start and its end


class Line(NamedTuple):
    number: int
    marks: str


class Sketch(NamedTuple):
    lines: list[Line]
    columns: range
    """From the left edge to the right."""
    blocks: frozenset[str]
    """The marks that walls are built of. There are none if walls are drawn as strokes."""


def ruled(text: str) -> Sketch | None:
    """A drawing with `+` for corners. They show its edges, whatever stands between them."""
    lines = [line for line in _lines(text) if line.marks]
    if sum(bool(_RULED.match(line.marks)) for line in lines) < 2:
        return None
    edges = [n for n, line in enumerate(lines) if line.marks.lstrip().startswith("+")]
    if any("+++" in lines[n].marks for n in edges):
        return None
    drawn = []
    for n in range(edges[0], edges[-1] + 1):
        if n > edges[0] and all(line.marks.lstrip()[:1] == "+" for line in lines[n - 1 : n + 1]):
            drawn.append(Line(lines[n].number - 1, ""))  # editors drop a row that has no walls
        drawn.append(lines[n])
    sketch = Sketch(drawn, mode(_span(lines[n], {"+"}) for n in edges), frozenset())
    return None if _is_table(sketch) else sketch


def framed(text: str) -> Sketch | None:
    """Any other drawing. Most of its lines begin and end in a wall, which tells wall from floor."""
    lines = [line for line in _lines(text) if line.marks]
    wide = [marks for line in lines if len(marks := line.marks.strip()) >= SIDE]
    ends = Counter(mark for marks in wide for mark in (marks[0], marks[-1]))
    if not ends:
        return None
    border = frozenset(mark for mark, count in ends.items() if count > 0.6 * max(ends.values()))
    blocks = frozenset() if border & _STROKES - {"+"} else border
    ink = blocks or _STROKES.union(border, (mark for mark in ends if ends[mark] > SIDE))
    columns = mode(span for line in lines if (span := _span(line, ink)))

    def is_drawn(line: Line) -> bool:
        span, floor = _span(line, ink), set(line.marks) - ink - {" "}
        return span == columns or (bool(span) and len(floor) <= _MAX_FLOOR_MARKS)

    drawn = []
    for run in (list(run) for inside, run in groupby(lines, is_drawn) if inside):
        edges = [n for n, line in enumerate(run) if len(_span(line, ink)) * 2 > len(columns)]
        if len(edges) >= SIDE:
            drawn += run[edges[0] : edges[-1] + 1]  # two drawings make one of the wrong size
    sketch = Sketch(drawn, columns, blocks)
    return None if not drawn or len(columns) < SIDE or _is_table(sketch) else sketch


def _lines(text: str) -> Iterator[Line]:
    text = unicodedata.normalize("NFKC", text).lower().translate(_IGNORED)
    rows = list(_BRACKETED_ROW.finditer(text))
    if len(rows) <= SIDE + 1:
        yield from (Line(n, _marks(line)) for n, line in enumerate(text.split("\n"), 1))
        return
    number, counted = 1, 0
    for row in rows:  # an array's rows may be wrapped, or all stand on one line
        number, counted = number + text.count("\n", counted, row.start()), row.start()
        yield Line(number, _marks(row[1]))


def _marks(line: str) -> str:
    delimiter = next((mark for mark in ";\t," if line.count(mark) >= SIDE - 1), None)
    values = [value.strip() for value in line.split(delimiter)]
    if delimiter or (len(values) >= SIDE and all(map(_NUMBER.fullmatch, values))):
        return "".join(map(_mark, values)).rstrip()
    return line.expandtabs().rstrip(", \n")


def _mark(value: str) -> str:
    if _NUMBER.fullmatch(value):
        number = {"true": "1", "false": "0"}.get(value, value).replace(",", ".")
        value = f"{float(number):g}"
    return _LONG_VALUE if len(value) > 1 else value or " "


def _span(line: Line, ink: Iterable[str]) -> range:
    inked = set(line.marks).intersection(ink)
    first = min(map(line.marks.index, inked), default=0)
    return range(first, max(map(line.marks.rindex, inked), default=-1) + 1)


def _is_table(sketch: Sketch) -> bool:
    """Whether it is only the cells' values, written out with something regular round them."""
    written = [line.marks for line in sketch.lines if _VALUES.intersection(line.marks)]
    values = Counter(mark for marks in written for mark in marks if mark in _VALUES)
    if values.total() <= CELLS - SIDE:
        return False
    if not sketch.blocks:
        return len({sum(mark in VERTICALS for mark in marks) for marks in written}) == 1
    is_bits = sum(count for _, count in values.most_common(2)) > 0.8 * values.total()
    return len(written) <= SIDE + 1 or not is_bits
