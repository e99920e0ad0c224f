"""A maze's cells, and the text that stands for them in options and recordings."""

import re
from dataclasses import dataclass

from cylinder_envs.maze.rules import CELLS, SCREEN_ROWS, SIDE, WALLED_IN

_CELLS_BEYOND = SCREEN_ROWS * SIDE - CELLS
_PORTABLE = re.compile(rf"([0-9A-F]{{{CELLS}}})(?:\+([0-9A-F]{{1,{_CELLS_BEYOND}}}))?")


@dataclass(frozen=True)
class Layout:
    cells: bytes
    """The value of every cell that the pointer can reach: the maze's, then those after it."""

    @classmethod
    def of(cls, values: bytes, side: int = SIDE) -> "Layout":
        """The layout that begins with `values`, fully walled where they run out."""
        reach = SCREEN_ROWS * side
        return cls(values[:reach].ljust(reach, bytes([WALLED_IN])))

    @classmethod
    def from_portable(cls, text: str) -> "Layout | None":
        found = _PORTABLE.fullmatch(text.strip().upper())
        if not found:
            return None
        return cls.of(bytes(int(digit, 16) for digit in found[1] + (found[2] or "")))

    @property
    def side(self) -> int:
        return len(self.cells) // SCREEN_ROWS

    @property
    def maze(self) -> bytes:
        """The values of the maze's own cells."""
        return self.cells[: self.side**2]

    @property
    def digits(self) -> str:
        """The 81 hex digits of the REM line."""
        return _hex(self.maze)

    @property
    def portable(self) -> str:
        """The digits, then `+` and the cells past 80 if any of those is not fully walled."""
        beyond = _hex(self.cells[len(self.maze) :]).rstrip("F")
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
