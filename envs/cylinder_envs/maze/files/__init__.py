"""Reads users' mazes. A file is told by its content, whatever its name."""

import os
import re
from typing import Any

from cylinder_envs.maze.files import digits, drawing, frame, listing, meaning, snapshot, tape
from cylinder_envs.maze.layout import Layout
from cylinder_envs.maze.rules import WALLED_IN
from cylinder_envs.support.errors import CylinderError, quoted
from cylinder_envs.support.files import decode, expanded, legible, read_bytes

MAX_FILE_BYTES = 1 << 20

_TYPED_DIGITS = re.compile(r"[0-9A-Fa-f\s,;:|/+-]{20,}|[0-9A-Fa-f]+|[\w ]{70,}")


def load_layout(maze: Any) -> Layout:
    """The layout that a `maze=` option stands for: a path, or the digits themselves."""
    if not isinstance(maze, str | os.PathLike):
        raise CylinderError(f"maze must be a path or 81 hex digits as text, not {quoted(maze)}.")
    if isinstance(maze, str):
        if layout := Layout.from_portable(maze):  # as recordings and run folders store it
            return layout
        typed = "\n" in maze or _TYPED_DIGITS.fullmatch(maze)
        if typed and not os.path.exists(maze):  # noqa: PTH110 (Path.exists raises on a long name)
            return _read_text(legible(maze).replace("\r\n", "\n").lstrip("\ufeff"))
    data = read_bytes(expanded(maze), MAX_FILE_BYTES)
    try:
        return read_layout(data)
    except CylinderError as error:
        raise CylinderError(f"{maze}: {error}") from None


def read_layout(data: bytes) -> Layout:
    text = decode(data)
    if "\0" not in text:
        return _read_text(text)
    if tape.is_program(data):
        return tape.read(data)
    raise CylinderError(
        "This is neither text nor a ZX81 program, so it is not a format that we read. Give the "
        "maze as UTF-8 text: unpack an archive, save a sheet as CSV, or use numpy.savetxt."
    )


def _read_text(text: str) -> Layout:
    if not text.strip():
        raise CylinderError("The file is empty.")
    if snapshot.recognises(text):
        return snapshot.read(text)
    fault = None
    try:
        if layout := _read_drawing(text):
            return layout
    except CylinderError as error:
        fault = error  # unless it was only a banner, or a table's rules
    try:
        layout = listing.read(text) if listing.recognises(text) else _read_values(text)
    except CylinderError as error:
        raise fault or error from None
    meaning.refuse_other_bits(layout)
    return layout


def _read_drawing(text: str) -> Layout | None:
    if not (drawn := frame.find(text)):
        return None
    layout = drawing.read(drawn)
    has_values = any(re.search("[0-9a-f]", line.marks) for line in drawn.lines)
    is_a_boxed_table = has_values and set(layout.maze) == {WALLED_IN}
    return None if is_a_boxed_table else layout


def _read_values(text: str) -> Layout:
    if layout := Layout.from_portable(text):
        return layout
    meaning.refuse_an_occupancy_grid(layout := digits.read(text))
    return layout
