"""Reads maze starts as people type them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from cylinder_envs.support.errors import CylinderError, one_of, quoted, whole_number


def lower_half(side: int) -> bytes:
    """The cells below the middle. A row that the middle runs through is not among them."""
    return bytes(range((side + 1) // 2 * side, side * side))


def read_cell(what: str, cell: Any, last: int) -> int:
    if isinstance(cell, str) and cell.strip().isdecimal() and len(cell) < 20:
        cell = int(cell)
    return whole_number(what, cell, 0, last)


def read_fields(start: Any, names: Sequence[str]) -> Mapping[str, Any]:
    """A start as named fields. Anything but a mapping or a state is the cell."""
    if hasattr(start, "_asdict"):
        return {name: value for name, value in start._asdict().items() if name in names}
    if not isinstance(start, Mapping):
        return {"cell": start}
    for name in start:
        one_of("start field", name, names)
    return start


def read_start_cells(cells: Any, side: int) -> bytes:
    if cells is None:
        return lower_half(side)
    last = side * side - 1
    if isinstance(cells, str) or not isinstance(cells, Iterable):
        raise CylinderError(
            f"start_cells must be a list of cells from 0 to {last}, not {quoted(cells)}."
        )
    chosen = bytes(sorted({read_cell("Each of start_cells", cell, last) for cell in cells}))
    if not chosen:
        raise CylinderError(f"start_cells is empty. List at least one cell from 0 to {last}.")
    return chosen
