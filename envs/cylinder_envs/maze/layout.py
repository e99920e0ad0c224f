"""A maze's cells, and the text that stands for them in options and recordings."""

import re
from dataclasses import dataclass

from cylinder_envs.maze.rules import CELLS, LAST_CELL, WALLED_IN

_PORTABLE = re.compile(rf"([0-9A-F]{{{CELLS}}})(?:\+([0-9A-F]{{1,{LAST_CELL + 1 - CELLS}}}))?")


@dataclass(frozen=True)
class Layout:
    cells: bytes
    """The value of every cell that the pointer can reach: the 81, then whatever lies after them."""

    @classmethod
    def of(cls, values: bytes) -> "Layout":
        """The layout that begins with `values`, fully walled where they run out."""
        return cls(values[: LAST_CELL + 1].ljust(LAST_CELL + 1, bytes([WALLED_IN])))

    @classmethod
    def from_portable(cls, text: str) -> "Layout | None":
        found = _PORTABLE.fullmatch(text.strip().upper())
        if not found:
            return None
        return cls.of(bytes(int(digit, 16) for digit in found[1] + (found[2] or "")))

    @property
    def digits(self) -> str:
        """The 81 hex digits of the REM line."""
        return _hex(self.cells[:CELLS])

    @property
    def portable(self) -> str:
        """The digits, then `+` and the cells past 80 if any of those is not fully walled."""
        beyond = _hex(self.cells[CELLS:]).rstrip("F")
        return f"{self.digits}+{beyond}" if beyond else self.digits


def _hex(values: bytes) -> str:
    return "".join(f"{value:X}" for value in values)


SHIPPED = (
    "D9AC89993"
    "DA66599AC"
    "A643D8B53"
    "435AC3D8A"
    "59A659A66"
    "EC36C9366"
    "66C36CA67"
    "66593665A"
    "519993593"
)  # fmt: skip
"""Our own layout, built to every property that the author describes."""
