"""The five shapes that every picture is made of. Each can be pixels or SVG."""

from collections.abc import Sequence
from functools import cache, lru_cache
from html import escape
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageFont
from PIL.ImageDraw import ImageDraw

from cylinder_envs.render.fonts import lettering

Point = tuple[float, float]
Box = tuple[float, float, float, float]

OVERSAMPLING = 2
"""Pillow does not smooth edges, so shapes are painted this much too large, and then shrunk."""

OUTLINE = 2
_FONT_SCALE = 0.88  # at which our font is about as wide as a browser's usual one
_SVG_ANCHORS = {"l": "start", "m": "middle", "r": "end"}


def square(centre: Point, half: float) -> Box:
    return centre[0] - half, centre[1] - half, centre[0] + half, centre[1] + half


class Rectangle(NamedTuple):
    box: Box
    fill: str
    outline: str | None
    radius: float

    def paint(self, pen: ImageDraw) -> None:
        radius, width = _scaled((self.radius, OUTLINE))
        pen.rounded_rectangle(_scaled(self.box), radius, self.fill, self.outline, int(width))

    def svg(self) -> str:
        x, y, right, bottom = self.box
        edge = f' stroke="{self.outline}" stroke-width="{OUTLINE}"' if self.outline else ""
        size = f'width="{right - x:g}" height="{bottom - y:g}" rx="{self.radius:g}"'
        return f'<rect x="{x:g}" y="{y:g}" {size} fill="{self.fill}"{edge}/>'


class Disc(NamedTuple):
    centre: Point
    radius: float
    fill: str

    def paint(self, pen: ImageDraw) -> None:
        pen.ellipse(_scaled(square(self.centre, self.radius)), self.fill)

    def svg(self) -> str:
        x, y = self.centre
        return f'<circle cx="{x:g}" cy="{y:g}" r="{self.radius:g}" fill="{self.fill}"/>'


class Polygon(NamedTuple):
    points: tuple[Point, ...]
    fill: str

    def paint(self, pen: ImageDraw) -> None:
        pen.polygon(_scaled([value for point in self.points for value in point]), self.fill)

    def svg(self) -> str:
        points = " ".join(f"{x:g},{y:g}" for x, y in self.points)
        return f'<polygon points="{points}" fill="{self.fill}"/>'


class Line(NamedTuple):
    start: Point
    end: Point
    colour: str
    width: float

    def paint(self, pen: ImageDraw) -> None:
        # An odd width has a middle pixel, on which the line and its round ends can agree.
        radius = int(self.width * OVERSAMPLING / 2)
        ends = [(round(x), round(y)) for x, y in (_scaled(self.start), _scaled(self.end))]
        pen.line(ends, self.colour, 2 * radius + 1)
        for point in ends:
            pen.ellipse(square(point, radius), self.colour)

    def svg(self) -> str:
        path = "M{:g} {:g}L{:g} {:g}".format(*self.start, *self.end)
        stroke = f'stroke="{self.colour}" stroke-width="{self.width:g}" stroke-linecap="round"'
        return f'<path d="{path}" {stroke}/>'


class Text(NamedTuple):
    place: Point
    text: str
    size: int
    colour: str
    align: str
    """'l', 'm' or 'r'. The place is always half way up."""

    @property
    def font(self) -> ImageFont.FreeTypeFont:
        return _font(lettering(self.text).font, self.size)

    @property
    def length(self) -> float:
        return self.font.getlength(lettering(self.text).text) / OVERSAMPLING

    def paint(self, pen: ImageDraw) -> None:
        x, y = map(round, _scaled(self.place))
        stencil, left, top = _stencil(self.font, lettering(self.text).text, f"{self.align}m")
        pen.bitmap((x + left, y + top), stencil, self.colour)

    def svg(self) -> str:
        # The browser's font is not ours, so the text is fitted to the room it has in pixels.
        return (
            f'<text x="{self.place[0]:g}" y="{self.place[1]:g}" font-size="{self.size}" '
            f'fill="{self.colour}" text-anchor="{_SVG_ANCHORS[self.align]}" '
            f'dominant-baseline="central" textLength="{self.length:g}" '
            f'lengthAdjust="spacingAndGlyphs">{escape(self.text)}</text>'
        )


Shape = Rectangle | Disc | Polygon | Line | Text


@cache
def _font(file: Path, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(file, round(size * _FONT_SCALE * OVERSAMPLING))


@lru_cache(maxsize=256)
def _stencil(font: ImageFont.FreeTypeFont, text: str, anchor: str) -> tuple[Image.Image, int, int]:
    """A text's ink, and where it begins. A film has the same words in frame after frame."""
    ruler = ImageDraw(Image.new("L", (0, 0)))
    left, top, right, bottom = map(round, ruler.textbbox((0, 0), text, font, anchor))
    stencil = Image.new("L", (right - left, bottom - top))
    ImageDraw(stencil).text((-left, -top), text, 255, font, anchor)
    return stencil, left, top


def _scaled(values: Sequence[float]) -> list[float]:
    return [value * OVERSAMPLING for value in values]
