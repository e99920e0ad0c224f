"""BASIC listings: the maze is the text of a REM line, which may be wrapped as on the screen."""

import re
import string

from cylinder_envs.maze.layout import Layout
from cylinder_envs.maze.rules import CELLS
from cylinder_envs.support.errors import CylinderError, quoted

_REMARK = re.compile(r"[ \t]*(?:[0-9]{1,4}[ \t]*REM|REM\b)(.*)", re.IGNORECASE)
_KEYWORDS = "LET|PRINT|IF|FOR|NEXT|GO ?TO|GO ?SUB|CLS|PAUSE|RAND|DIM|INPUT|POKE|STOP|FAST|SLOW"
_STATEMENT = re.compile(rf"[ \t]*[0-9]{{1,4}}[ \t]*(?:REM|(?:{_KEYWORDS})\b)", re.IGNORECASE)
_SEPARATORS = re.compile(r"[\s,;\"\\]")


def recognises(text: str) -> bool:
    return any(_REMARK.match(line) or _STATEMENT.match(line) for line in text.split("\n"))


def read(text: str) -> Layout:
    faults = []
    lines = text.split("\n")
    for number, line in enumerate(lines, 1):
        if remark := _REMARK.match(line):
            digits = _unwrap(remark[1], lines[number : number + 2 * CELLS])
            stray = next((c for c in digits if c not in string.hexdigits), None)
            if stray is None and len(digits) == CELLS:
                return Layout.of(bytes(int(digit, 16) for digit in digits))
            fault = (
                f"has {len(digits)} digits, not {CELLS}"
                if stray is None
                else f"has {quoted(stray)} at cell {digits.index(stray)}, which is no hex digit"
            )
            faults.append(
                (abs(len(digits) - CELLS), f"the REM on line {number} of the text {fault}")
            )
    nearest = min(faults)[1] if faults else "it has no REM line"
    raise CylinderError(f"This listing holds no maze: {nearest}.")


def _unwrap(first: str, following: list[str]) -> str:
    """A REM's characters, with the lines that carry it on."""
    digits = _SEPARATORS.sub("", first)
    for line in following:
        more = _SEPARATORS.sub("", line)
        is_complete = len(digits) >= CELLS and not set(more) <= set(string.hexdigits)
        if is_complete or _STATEMENT.match(line) or _REMARK.match(line):
            break
        digits += more
    return digits
