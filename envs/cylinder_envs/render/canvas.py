"""A picture as a list of shapes, in the project's colours."""

import math
from collections.abc import Sequence

from PIL import Image, ImageDraw

from cylinder_envs.render.colours import INK, ORANGE, PAPER, RULE
from cylinder_envs.render.shapes import (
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


def between(start: Point, end: Point, share: float) -> Point:
    return start[0] + (end[0] - start[0]) * share, start[1] + (end[1] - start[1]) * share


class Canvas:
    def __init__(self, width: int, height: int) -> None:
        self.size = width, height
        self.shapes: list[Shape] = []
        self.frame: Box = (0, 0, width, height)
        """The part that a page shows."""

    def image(self) -> Image.Image:
        image = Image.new("RGB", [side * OVERSAMPLING for side in self.size], PAPER)
        pen = ImageDraw.Draw(image)
        for shape in self.shapes:
            shape.paint(pen)
        return image.reduce(OVERSAMPLING)

    def svg(self) -> str:
        """For a web page. It shrinks to fit."""
        left, top, right, bottom = self.frame
        look = f"width:{right - left:g}px;max-width:100%;background:{PAPER};font-family:sans-serif"
        box = f"{left:g} {top:g} {right - left:g} {bottom - top:g}"
        return f'<svg viewBox="{box}" style="{look}">{"".join(s.svg() for s in self.shapes)}</svg>'

    def taller(self, extra: int) -> "Canvas":
        """A copy with room below."""
        copy = Canvas(self.size[0], self.size[1] + extra)
        copy.shapes += self.shapes
        return copy

    def box(self, box: Box, fill: str, outline: str | None = None, radius: float = 0) -> None:
        self.shapes.append(Rectangle(box, fill, outline, radius))

    def disc(self, centre: Point, radius: float, fill: str) -> None:
        self.shapes.append(Disc(centre, radius, fill))

    def polygon(self, points: Sequence[Point], fill: str) -> None:
        self.shapes.append(Polygon(tuple(points), fill))

    def line(self, start: Point, end: Point, colour: str, width: float = 2) -> None:
        self.shapes.append(Line(start, end, colour, width))

    def text(self, place: Point, text: str, size: int, colour: str = INK, align: str = "m") -> None:
        self.shapes.append(Text(place, text, size, colour, align))

    def arrow(self, start: Point, end: Point, colour: str, width: float = 2) -> None:
        head = 3 * width + 2
        neck = between(end, start, head / math.dist(start, end))
        across = (neck[1] - end[1]) * 0.6, (end[0] - neck[0]) * 0.6
        self.line(start, neck, colour, width)
        barbs = [(neck[0] + side * across[0], neck[1] + side * across[1]) for side in (1, -1)]
        self.polygon([end, *barbs], colour)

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

    def key(self, box: Box, label: str, pressed: bool) -> None:
        left, top, right, bottom = box
        self.box(box, ORANGE if pressed else RULE, radius=6)
        self.text(((left + right) / 2, (top + bottom) / 2), label, 18)

    def heading(self, title: str, moves: int) -> None:
        self.text((20, 24), title, 20, align="l")
        self.text((self.size[0] - 20, 24), f"move {moves}", 18, align="r")
