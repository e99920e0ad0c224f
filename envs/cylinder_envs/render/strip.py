"""Lays an episode's pictures out on one sheet, to be read like a comic."""

import math
from collections.abc import Iterable

from PIL import Image

from cylinder_envs.render.colours import RULE
from cylinder_envs.support.errors import CylinderError
from cylinder_envs.support.files import PathLike, replacing

MAX_PICTURES = 401  # the start, and the longest move limit
_COLUMNS = 4
_SCALE = 0.6
_GAP = 4


def write_strip(pictures: Iterable[Image.Image], count: int, path: PathLike) -> None:
    if count > MAX_PICTURES:
        raise CylinderError(
            f"A strip is limited to {MAX_PICTURES - 1} moves, and this episode has {count - 1}. "
            "Use .gif or .mp4."
        )
    columns, sheet = min(count, _COLUMNS), None
    for number, picture in enumerate(pictures):
        width, height = (round(side * _SCALE) + _GAP for side in picture.size)
        if sheet is None:
            size = columns * width + _GAP, math.ceil(count / columns) * height + _GAP
            sheet = Image.new("RGB", size, RULE)
        row, column = divmod(number, columns)
        small = picture.resize((width - _GAP, height - _GAP), Image.Resampling.LANCZOS)
        sheet.paste(small, (column * width + _GAP, row * height + _GAP))
    assert sheet is not None
    with replacing(path) as scratch:
        sheet.save(scratch, "PNG")
