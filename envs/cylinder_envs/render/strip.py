"""Lays a game's pictures out on one sheet, to be read like a comic."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

from PIL import Image

from cylinder_envs.render.canvas import Canvas
from cylinder_envs.render.colours import RULE
from cylinder_envs.support.errors import CylinderError
from cylinder_envs.support.files import replacing, write_bytes

SUFFIXES = (".png", ".svg", ".pdf")
MAX_PICTURES = 401  # the start, and the longest move limit
_COLUMNS = 4
_SCALE = 0.6
_GAP, _GAP_BETWEEN_PAIRS = 4, 18


def write_strip(moments: Iterator[Sequence[Canvas]], count: int, path: Path) -> None:
    """In pixels or as a drawing, by the path's suffix. A moment has a picture for each player."""
    first = next(moments)
    if count > (most := MAX_PICTURES // len(first)):
        raise CylinderError(
            f"This strip is limited to {most - 1} moves, and would have {count - 1}. "
            "Choose some with --moves, or use .gif or .mp4."
        )
    columns = min(count, _COLUMNS // len(first))
    gap = _GAP if len(first) == 1 else _GAP_BETWEEN_PAIRS
    width, height = (round(side * _SCALE) for side in first[0].size)
    across, down = len(first) * (width + _GAP) - _GAP + gap, height + gap
    size = columns * across + gap, math.ceil(count / columns) * down + gap

    def place(number: int, player: int) -> tuple[int, int, int, int]:
        row, column = divmod(number, columns)
        left, top = gap + column * across + player * (width + _GAP), gap + row * down
        return left, top, left + width, top + height

    placed = (
        (canvas, place(number, player))
        for number, moment in enumerate(chain([first], moments))
        for player, canvas in enumerate(moment)
    )
    if (kind := path.suffix.lower()[1:]) == "png":
        _write_png(size, placed, path)
    else:
        from cylinder_envs.render.vector import draw_sheet  # loads Matplotlib

        write_bytes(path, draw_sheet(size, placed, kind))


def _write_png(
    size: tuple[int, int], placed: Iterable[tuple[Canvas, tuple[int, int, int, int]]], path: Path
) -> None:
    sheet = Image.new("RGB", size, RULE)
    for canvas, (left, top, right, bottom) in placed:
        small = canvas.image().resize((right - left, bottom - top), Image.Resampling.LANCZOS)
        sheet.paste(small, (left, top))
    with replacing(path) as scratch:
        sheet.save(scratch, "PNG")
