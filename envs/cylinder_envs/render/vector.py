"""Draws a strip as SVG or PDF. Letters become outlines, so the file needs no font."""

import io
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.patches import BoxStyle
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, Bbox, TransformedBbox

from cylinder_envs.render.canvas import Canvas
from cylinder_envs.render.colours import PAPER, RULE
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
    font_of,
)

_PIXELS_AN_INCH = 160  # the longest strip then stays within a PDF page's 200 inches
_GLYPH_SIZE = 1024  # so large that hinting moves nothing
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
            yield _Mark(Path.make_compound_path(*_letters(shape)), shape.colour)


def _rounded(box: Box, radius: float, inset: float) -> Path:
    left, top, right, bottom = np.add(box, (inset, inset, -inset, -inset))
    radius = min(radius - inset, (right - left) / 2, (bottom - top) / 2)
    style: Any = BoxStyle.Round(0, radius) if radius > 0 else BoxStyle.Square(0)
    path: Path = style(left, top, right - left, bottom - top, 1)
    return path


def _letters(text: Text) -> Iterator[Path]:
    """Each where Pillow puts it."""
    font, scale = font_of(text.size), text.size / _GLYPH_SIZE
    anchored, plain = (font.getbbox(text.text, anchor=at) for at in (f"{text.align}m", "ls"))
    x, y = np.add(text.place, np.subtract(anchored[:2], plain[:2]) / OVERSAMPLING)
    for place, letter in enumerate(text.text):
        if not letter.isspace():
            offset = font.getlength(text.text[: place + 1]) - font.getlength(letter)
            move = Affine2D().scale(scale, -scale).translate(x + offset / OVERSAMPLING, y)
            yield _glyph(letter).transformed(move)


@cache
def _glyph(letter: str) -> Path:
    pillows: Any = font_of(1)
    font = FT2Font(io.BytesIO(pillows.font_bytes))
    font.set_size(_GLYPH_SIZE, 72)
    font.load_char(ord(letter))
    return Path(*font.get_path())
