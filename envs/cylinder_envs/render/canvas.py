"""Smooth shapes and text on a picture, in the project's colours."""

import math
from collections.abc import Sequence
from functools import cache

from PIL import Image, ImageDraw, ImageFont

from cylinder_envs.render.colours import INK, PAPER

Point = tuple[float, float]
Box = tuple[float, float, float, float]

_OVERSAMPLING = 2  # Pillow does not smooth edges, so draw large and shrink


@cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size * _OVERSAMPLING)


def _scaled(values: Sequence[float]) -> list[float]:
    return [value * _OVERSAMPLING for value in values]


def between(start: Point, end: Point, share: float) -> Point:
    return start[0] + (end[0] - start[0]) * share, start[1] + (end[1] - start[1]) * share


def square(centre: Point, half: float) -> Box:
    return centre[0] - half, centre[1] - half, centre[0] + half, centre[1] + half


class Canvas:
    def __init__(self, width: int, height: int) -> None:
        self._image = Image.new("RGB", (width * _OVERSAMPLING, height * _OVERSAMPLING), PAPER)
        self._pen = ImageDraw.Draw(self._image)

    def finish(self) -> Image.Image:
        return self._image.reduce(_OVERSAMPLING)

    def box(self, box: Box, fill: str, outline: str | None = None, radius: float = 0) -> None:
        self._pen.rounded_rectangle(
            _scaled(box), radius * _OVERSAMPLING, fill, outline, 2 * _OVERSAMPLING
        )

    def disc(self, centre: Point, radius: float, fill: str) -> None:
        self._pen.ellipse(_scaled(square(centre, radius)), fill)

    def polygon(self, points: Sequence[Point], fill: str) -> None:
        self._pen.polygon(_scaled([value for point in points for value in point]), fill)

    def line(self, start: Point, end: Point, colour: str, width: float = 2) -> None:
        # An odd width has a middle pixel, on which the line and its round ends can agree.
        radius = int(width * _OVERSAMPLING / 2)
        ends = [(round(x), round(y)) for x, y in (_scaled(start), _scaled(end))]
        self._pen.line(ends, colour, 2 * radius + 1)
        for point in ends:
            self._pen.ellipse(square(point, radius), colour)

    def arrow(self, start: Point, end: Point, colour: str, width: float = 2) -> None:
        head = 3 * width + 2
        neck = between(end, start, head / math.dist(start, end))
        across = (neck[1] - end[1]) * 0.6, (end[0] - neck[0]) * 0.6
        self.line(start, neck, colour, width)
        barbs = [(neck[0] + side * across[0], neck[1] + side * across[1]) for side in (1, -1)]
        self.polygon([end, *barbs], colour)

    def text(
        self, place: Point, text: str, size: int, colour: str = INK, anchor: str = "mm"
    ) -> None:
        x, y = _scaled(place)
        self._pen.text((x, y), text, colour, _font(size), anchor)

    def figure(self, centre: Point, height: float, colour: str, cheering: bool = False) -> None:
        """A stick figure: the player of both games."""
        x, y = centre
        unit = height / 10
        self.disc((x, y - 3.4 * unit), 1.7 * unit, colour)
        shoulders, hips = (x, y - 1.1 * unit), (x, y + 1.6 * unit)
        self.line(shoulders, hips, colour, 1.1 * unit)
        for side in (-1, 1):
            hand = (x + side * 3 * unit, y + (-3.4 if cheering else 0.6) * unit)
            self.line(shoulders, hand, colour, unit)
            self.line(hips, (x + side * 2.1 * unit, y + 4.7 * unit), colour, unit)

    def key(self, box: Box, label: str, pressed: bool, fills: tuple[str, str]) -> None:
        left, top, right, bottom = box
        self.box(box, fills[pressed], radius=6)
        self.text(((left + right) / 2, (top + bottom) / 2), label, 18)
