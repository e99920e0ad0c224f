"""Draws a strip as SVG or PDF. Letters become outlines, so the file needs no font."""

import io
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import BoxStyle
from matplotlib.path import Path
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D, Bbox, TransformedBbox

from cylinder_envs.render.canvas import Canvas
from cylinder_envs.render.colours import PAPER, RULE
from cylinder_envs.render.fonts import lettering
from cylinder_envs.render.shapes import (
    OUTLINE,
    OVERSAMPLING,
    Box,
    Disc,
    Line,
    Point,
    Polygon,
    Rectangle,
    Shape,
    Text,
)

_PIXELS_AN_INCH = 160  # the longest strip then stays within a PDF page's 200 inches
_REPEATABLE = {"svg.hashsalt": "strip", "path.snap": False, "path.simplify": False}
_NO_DATE = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


class _Mark(NamedTuple):
    path: Path
    fill: str = "none"
    stroke: str = "none"
    width: float = 0


def draw_sheet(size: Point, placed: Iterable[tuple[Canvas, Box]], kind: str) -> bytes:
    """Each canvas in its box on a sheet of this size, all in pixels from the top left."""
    with matplotlib.style.context(["default", _REPEATABLE]):
        figure = Figure((size[0] / _PIXELS_AN_INCH, size[1] / _PIXELS_AN_INCH), facecolor=RULE)
        sheet = Affine2D().scale(1 / size[0], -1 / size[1]).translate(0, 1) + figure.transFigure
        for canvas, (left, top, right, bottom) in placed:
            scale = (right - left) / canvas.size[0], (bottom - top) / canvas.size[1]
            shapes = [Rectangle((0, 0, *canvas.size), PAPER, None, 0), *canvas.shapes]
            marks = [mark for shape in shapes for mark in _marks(shape)]
            picture = PathCollection(
                [mark.path for mark in marks],
                facecolors=[mark.fill for mark in marks],
                edgecolors=[mark.stroke for mark in marks],
                linewidths=[mark.width * scale[0] * 72 / _PIXELS_AN_INCH for mark in marks],
                capstyle="round",
                transform=Affine2D().scale(*scale).translate(left, top) + sheet,
            )
            picture.set_clip_box(
                TransformedBbox(Bbox.from_extents(left, top, right, bottom), sheet)
            )
            figure.add_artist(picture)
        drawing = io.BytesIO()
        figure.savefig(drawing, format=kind, metadata=_NO_DATE[kind])
    return drawing.getvalue()


def _marks(shape: Shape) -> Iterator[_Mark]:
    match shape:
        case Rectangle(box, fill, outline, radius):
            if outline:  # it lies inside the box
                yield _Mark(_rounded(box, radius, 0), outline)
            yield _Mark(_rounded(box, radius, OUTLINE if outline else 0), fill)
        case Disc(centre, radius, fill):
            yield _Mark(Path.circle(centre, radius), fill)
        case Polygon(points, fill):
            yield _Mark(Path([*points, points[0]], closed=True), fill)
        case Line(start, end, colour, width):
            yield _Mark(Path([start, end]), stroke=colour, width=width)
        case Text():
            yield _Mark(_outlines(shape), shape.colour)


def _rounded(box: Box, radius: float, inset: float) -> Path:
    left, top, right, bottom = np.add(box, (inset, inset, -inset, -inset))
    radius = min(radius - inset, (right - left) / 2, (bottom - top) / 2)
    style: Any = BoxStyle.Round(0, radius) if radius > 0 else BoxStyle.Square(0)
    path: Path = style(left, top, right - left, bottom - top, 1)
    return path


@lru_cache(maxsize=256)
def _outlines(text: Text) -> Path:
    """The letters, where Pillow puts them."""
    file, letters = lettering(text.text)
    anchored, plain = (text.font.getbbox(letters, anchor=at) for at in (f"{text.align}m", "ls"))
    x, y = np.add(text.place, np.subtract(anchored[:2], plain[:2]) / OVERSAMPLING)
    points, codes = text_to_path.get_text_path(FontProperties(fname=file), letters)
    scale = text.font.size / OVERSAMPLING / text_to_path.FONT_SCALE
    return Path(np.reshape(points, (-1, 2)) * (scale, -scale) + (x, y), codes)
