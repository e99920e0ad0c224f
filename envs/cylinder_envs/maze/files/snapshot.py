"""EightyOne snapshots (.z81): the machine's memory as run-length coded text."""

import re
from collections.abc import Iterator

from cylinder_envs.maze.files import tape
from cylinder_envs.maze.layout import Layout
from cylinder_envs.support.errors import CylinderError, quoted

_SECTION = re.compile(r"^[ \t]*\[(MEMORY|CPU|MACHINE)\]", re.IGNORECASE | re.MULTILINE)
_BYTE = re.compile(r"[0-9A-F]{2}")
_ADDRESS = re.compile(r"[0-9A-F]{1,4}")
_RUN = re.compile(r"\*([0-9A-F]{1,8})")
_DEFAULT_RANGE = (0x4000, 0xFFFF)

Word = tuple[int, str]
"""A word and the number of its line."""


def recognises(text: str) -> bool:
    return bool(_SECTION.search(text))


def read(text: str) -> Layout:
    words = _memory_words(text)
    first, last = _DEFAULT_RANGE
    memory = bytearray()
    for line, word in words:
        if word == "MEMRANGE" and not memory:
            first, last = (_number(words, _ADDRESS, line, "an address") for _ in range(2))
            continue
        if run := _RUN.fullmatch(word):
            count, value = int(run[1], 16), _number(words, _BYTE, line, "a byte")
        elif _BYTE.fullmatch(word):
            count, value = 1, int(word, 16)
        elif not memory and word[0] != "*":  # a setting's name, with its value to skip
            next(words, None)
            continue
        else:
            raise CylinderError(
                f"Line {line}: {quoted(word)} is neither a byte nor a run of bytes."
            )
        if first + len(memory) + count > last + 1:
            raise CylinderError(
                f"Line {line}: {quoted(word)} runs past the end of memory at {last:04X}."
            )
        memory += bytes([value]) * count
    if first > tape.FIRST_ADDRESS:
        raise CylinderError(f"The memory begins at {first:04X}, after the ZX81's own variables.")
    return tape.read(bytes(memory[tape.FIRST_ADDRESS - first :]))


def _memory_words(text: str) -> Iterator[Word]:
    """The words of [MEMORY] alone: other sections hold data that looks the same."""
    inside = False
    for line, content in enumerate(text.upper().split("\n"), 1):
        for word in content.split():
            if inside and word.startswith("["):
                return
            if inside:
                yield line, word
            inside |= word == "[MEMORY]"
    if not inside:
        raise CylinderError("This snapshot has no [MEMORY] section. It may be cut short.")


def _number(words: Iterator[Word], form: re.Pattern[str], line: int, what: str) -> int:
    line, word = next(words, (line, ""))
    if not form.fullmatch(word):
        found = quoted(word) if word else "the end of [MEMORY]. The file may be cut short"
        raise CylinderError(f"Line {line}: expected {what} in hex, but found {found}.")
    return int(word, 16)
