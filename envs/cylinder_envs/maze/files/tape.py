"""ZX81 tape files (.p, .81): the machine's memory from address 16393, with no header."""

import struct
from collections.abc import Iterator

from cylinder_envs.maze.layout import Layout
from cylinder_envs.maze.rules import CELLS, WALLED_IN
from cylinder_envs.support.errors import CylinderError

FIRST_ADDRESS = 16393
_PROGRAM_ADDRESS = 16509
_POINTERS = struct.Struct("<3xH2xH2xH")  # D_FILE, VARS and E_LINE
_LINE_HEADER = 4
_REM = 0xEA
_ZERO = 28  # the ZX81's code for "0"; "1" to "9" and "A" to "F" follow it


def is_program(memory: bytes) -> bool:
    if len(memory) < _POINTERS.size:
        return False
    d_file, variables, e_line = _POINTERS.unpack_from(memory)
    return bool(_PROGRAM_ADDRESS <= d_file < variables < e_line)


def read(memory: bytes) -> Layout:
    """The maze in the first REM that holds one. Nothing is asked of the rest of the program.

    The bytes after it are the cells past 80, read as digits and clamped to 0 to 15.
    """
    if not is_program(memory):
        raise CylinderError(
            "This is no ZX81 program: its pointers D_FILE, VARS and E_LINE must rise from "
            f"{_PROGRAM_ADDRESS}. It may be cut short, or be a ZX80 program."
        )
    d_file = _POINTERS.unpack_from(memory)[0]
    faults = []
    for number, first, size in _remarks(memory, d_file - FIRST_ADDRESS):
        fault = _fault(memory[first : first + size], size)
        if fault is None:
            return Layout.of(bytes(min(max(b - _ZERO, 0), WALLED_IN) for b in memory[first:]))
        faults.append((abs(size - CELLS), f"the REM on line {number} {fault}"))
    nearest = min(faults)[1] if faults else "it has no REM line"
    if len(memory) < d_file - FIRST_ADDRESS:
        raise CylinderError(f"Cut short after {len(memory)} bytes: {nearest}.")
    raise CylinderError(f"This program holds no maze: {nearest}.")


def _remarks(memory: bytes, end: int) -> Iterator[tuple[int, int, int]]:
    """Each REM's line number, and the offset and length of its text."""
    offset = _PROGRAM_ADDRESS - FIRST_ADDRESS
    while offset + _LINE_HEADER < min(end, len(memory)):
        number = int.from_bytes(memory[offset : offset + 2], "big")
        length = int.from_bytes(memory[offset + 2 : offset + _LINE_HEADER], "little")
        body = offset + _LINE_HEADER
        if memory[body] == _REM and length >= 2:
            yield number, body + 1, length - 2
        offset = body + length  # by length, since the end-of-line code may stand inside a REM


def _fault(text: bytes, size: int) -> str | None:
    if len(text) < size:
        return f"breaks off after {len(text)} of its {size} characters"
    if size != CELLS:
        return f"has {size} characters, not {CELLS}"
    for cell, code in enumerate(text):
        if not _ZERO <= code <= _ZERO + WALLED_IN:
            return f"has the code {code} at cell {cell}, which is no hex digit"
    return None
