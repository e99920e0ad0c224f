"""Reads users' mazes. A file is told by its content, whatever its name."""

import os
import re
from typing import Any

from cylinder_envs.maze.files import digits, drawing, listing, snapshot, tape
from cylinder_envs.maze.layout import Layout
from cylinder_envs.support.errors import CylinderError, quoted
from cylinder_envs.support.files import decode, expanded, read_bytes

MAX_FILE_BYTES = 1 << 20

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x19\x1b-\x1f]")
_STRAY_CONTROLS = 2  # a text may have so many, but a program's variables alone have dozens
_TYPED_DIGITS = re.compile(r"[0-9A-Fa-f\s,;:|/+-]{20,}|[0-9A-Fa-f]+|[\w ]{70,}")
_ARCHIVES = {b"PK\x03\x04": "a zip archive or a workbook", b"Rar!": "a RAR archive"}


def load_layout(maze: Any) -> Layout:
    """The layout that a `maze=` option stands for: a path, or the digits themselves."""
    if not isinstance(maze, str | os.PathLike):
        raise CylinderError(f"maze must be a path or 81 hex digits as text, not {quoted(maze)}.")
    if isinstance(maze, str):
        if layout := Layout.from_portable(maze):
            return layout
        typed = "\n" in maze or _TYPED_DIGITS.fullmatch(maze)
        if typed and not os.path.exists(maze):  # noqa: PTH110 (Path.exists raises on a long name)
            return read_layout(maze.encode())
    data = read_bytes(expanded(maze), MAX_FILE_BYTES)
    try:
        return read_layout(data)
    except CylinderError as error:
        raise CylinderError(f"{maze}: {error}") from None


def read_layout(data: bytes) -> Layout:
    for signature, kind in _ARCHIVES.items():
        if data.startswith(signature):
            raise CylinderError(f"This is {kind}. Unpack the maze first, or save the sheet as CSV.")
    text = decode(data)
    if len(_CONTROL_CHARACTER.findall(text)) > _STRAY_CONTROLS or tape.has_pointers(data):
        return tape.read(data)
    if not text.strip():
        raise CylinderError("The file is empty.")
    if snapshot.recognises(text):
        return snapshot.read(text)
    if drawing.recognises(text):
        return drawing.read(text)
    if listing.recognises(text):
        return listing.read(text)
    return Layout.from_portable(text) or digits.read(text)
