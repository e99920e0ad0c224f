"""Reads users' mazes. A file is told by its content, whatever its name."""

import os
import re
from typing import Any

from cylinder_envs.maze.files import digits, drawing, listing, sketch, snapshot, tape
from cylinder_envs.maze.layout import Layout
from cylinder_envs.support.errors import CylinderError, quoted
from cylinder_envs.support.files import decode, expanded, legible, read_bytes

MAX_FILE_BYTES = 1 << 20

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x19\x1b-\x1f]")
_STRAY_CONTROLS = 2  # a text may have so many, but a program's variables alone have dozens
_TYPED_DIGITS = re.compile(r"[0-9A-Fa-f\s,;:|/+-]{20,}|[0-9A-Fa-f]+|[\w ]{70,}")
_UNPACK = "Unpack the maze first, or save the sheet as CSV."
_AS_TEXT = "Give the maze as text: its digits, a table or a drawing."
_SAVETXT = "Write the array as text, with numpy.savetxt."
_OTHER_FORMATS = {
    b"PK\x03\x04": ("a zip archive or a workbook", _UNPACK),
    b"\xd0\xcf\x11\xe0": ("an Office document", _UNPACK),
    b"Rar!": ("a RAR archive", _UNPACK),
    b"\x1f\x8b": ("a gzip archive", _UNPACK),
    b"\x89PNG": ("a PNG picture", _AS_TEXT),
    b"\xff\xd8\xff": ("a JPEG picture", _AS_TEXT),
    b"GIF8": ("a GIF picture", _AS_TEXT),
    b"%PDF-": ("a PDF document", _AS_TEXT),
    b"{\\rtf": ("rich text", "Save it as plain text."),
    b"\x93NUMPY": ("a NumPy .npy file", _SAVETXT),
}


def load_layout(maze: Any) -> Layout:
    """The layout that a `maze=` option stands for: a path, or the digits themselves."""
    if not isinstance(maze, str | os.PathLike):
        raise CylinderError(f"maze must be a path or 81 hex digits as text, not {quoted(maze)}.")
    if isinstance(maze, str):
        if layout := Layout.from_portable(maze):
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
    for signature, (kind, advice) in _OTHER_FORMATS.items():
        if data.startswith(signature):
            raise CylinderError(f"This is {kind}, which is not a format that we read. {advice}")
    if tape.has_pointers(data):
        return tape.read(data)
    text = decode(data)
    if len(_CONTROL_CHARACTER.findall(text)) <= _STRAY_CONTROLS:
        return _read_text(text)
    if tape.is_program(data):
        return tape.read(data)
    raise CylinderError(
        f"This is neither text nor a ZX81 program, so it is not a format that we read. {_AS_TEXT}"
    )


def _read_text(text: str) -> Layout:
    if not text.strip():
        raise CylinderError("The file is empty.")
    if snapshot.recognises(text):
        return snapshot.read(text)
    if drawn := sketch.ruled(text):
        return drawing.read(drawn)
    try:
        if listing.recognises(text):
            return listing.read(text)
        return Layout.from_portable(text) or digits.read(text)
    except CylinderError:
        # Last, since any character may be a wall, and so a banner over digits may look drawn.
        if not (drawn := sketch.framed(text)):
            raise
    return drawing.read(drawn)
