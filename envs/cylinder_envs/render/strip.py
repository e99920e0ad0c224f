"""Lays an episode's pictures out on one sheet, to be read like a comic."""

import math
from collections.abc import Iterable, Iterator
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
_GAP = 4


def write_strip(pictures: Iterator[Canvas], count: int, path: Path) -> None:
    """In pixels or as a drawing, by the path's suffix."""
    if count > MAX_PICTURES:
        raise CylinderError(
            f"A strip is limited to {MAX_PICTURES - 1} moves, and this one has {count - 1}. "
            "Choose some with --moves, or use .gif or .mp4."
        )
    first, columns = next(pictures), min(count, _COLUMNS)
    width, height = (round(side * _SCALE) + _GAP for side in first.size)
    size = columns * width + _GAP, math.ceil(count / columns) * height + _GAP
    boxes = (
        (column * width + _GAP, row * height + _GAP, (column + 1) * width, (row + 1) * height)
        for row, column in (divmod(number, columns) for number in range(count))
    )
    placed = zip(chain([first], pictures), boxes, strict=True)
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
