"""Paints the unrolled cylinder above its keys, which at its own size are the calculator's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from cylinder_envs.render import colours
from cylinder_envs.render.canvas import Canvas, between
from cylinder_envs.render.shapes import Point, square

_CALCULATOR_SIZE = 4, 9
_PITCH, _TOP = 48, 96
_LEAST_WIDTH = 640  # for the captions
_LABELS_WIDTH, _SPEEDS_WIDTH = 70, 138
_CALCULATOR_HEIGHT, _KEYPAD_HEIGHT = 240, 214  # all that is below the cylinder
_PIPS_PER_ROW = 9
_KEY_PITCH, _KEY_WIDTH, _KEY_HEIGHT = 66, 58, 32

# A digit's seven bars, on a grid one wide and two high, and the bars that each character lights.
_BARS = {
    "a": (0, 0, 1, 0), "b": (1, 0, 1, 1), "c": (1, 1, 1, 2), "d": (0, 2, 1, 2),
    "e": (0, 1, 0, 2), "f": (0, 0, 0, 1), "g": (0, 1, 1, 1),
}  # fmt: skip
_LIT = {
    "0": "abcdef", "1": "bc", "2": "abdeg", "3": "abcdg", "4": "bcfg", "5": "acdfg",
    "6": "acdefg", "7": "abc", "8": "abcdefg", "9": "abcdfg", "-": "g", " ": "",
}  # fmt: skip
_DIGIT_PITCH = 30


class Size(NamedTuple):
    """A ladder's size, and where that puts things in its picture."""

    tiers: int
    ring: int

    @property
    def is_calculators(self) -> bool:
        """Only this one has the MK-61's display, and its halts."""
        return self == _CALCULATOR_SIZE

    @property
    def roof(self) -> int:
        return self.tiers + 1

    @property
    def width(self) -> int:
        return max(_LABELS_WIDTH + self.ring * _PITCH + _SPEEDS_WIDTH, _LEAST_WIDTH)

    @property
    def height(self) -> int:
        return self.bottom + (_CALCULATOR_HEIGHT if self.is_calculators else _KEYPAD_HEIGHT)

    @property
    def left(self) -> int:
        return (self.width + _LABELS_WIDTH - self.ring * _PITCH - _SPEEDS_WIDTH) // 2

    @property
    def right(self) -> int:
        return self.left + self.ring * _PITCH

    @property
    def bottom(self) -> int:
        return _TOP + self.tiers * _PITCH

    def place(self, coord: float, tier: float) -> Point:
        return self.left + (coord - 0.5) * _PITCH, self.bottom - (tier - 0.5) * _PITCH

    def sightings(self, coord: float) -> list[float]:
        """A box on the seam shows at both edges."""
        wrapped = (coord - 1) % self.ring + 1
        return [wrapped, wrapped - self.ring] if wrapped > self.ring else [wrapped]

    def pip(self, tier: int, number: int, total: int) -> Point:
        row, column = divmod(number, _PIPS_PER_ROW)
        rows = max(math.ceil(total / _PIPS_PER_ROW), 1)
        return self.right + 48 + 10 * column, self.place(0, tier)[1] + 10 * (row - (rows - 1) / 2)


@dataclass(frozen=True)
class Scene:
    """One instant, possibly in the middle of a move."""

    speeds: Sequence[int]
    coords: Sequence[float]
    height: float
    """The climber's tier, between two while he climbs or falls."""
    box: int
    """The tier whose box gives the climber's coordinate."""
    x: str
    y: int
    moves: int
    key: int | None
    caption: str
    remark: str
    """What the key did, which a still picture cannot show."""
    passage: tuple[int, int] | None = None
    """The tiers that the climber leaves and reaches."""
    flight: tuple[int, int, float] | None = None
    """A unit of speed being sown: from which tier, to which, and how far along."""


def paint(size: Size, scene: Scene) -> Canvas:
    canvas = Canvas(size.width, size.height)
    _cylinder(canvas, size, scene)
    _climber(canvas, size, scene)
    _margins(canvas, size)
    _speeds(canvas, size, scene)
    note = scene.remark or f"a cylinder, unrolled: after {size.ring} comes 1"
    canvas.text((size.width / 2, size.bottom + 38), note, 16 if scene.remark else 13, colours.MUTED)
    canvas.heading("The cylinder ladder", scene.moves)
    canvas.text((size.width / 2, size.bottom + 66), scene.caption, 19)
    (_calculator if size.is_calculators else _keypad)(canvas, size, scene)
    return canvas


def paint_board(size: Size, scene: Scene, best: Sequence[Point], mistake: Point | None) -> Canvas:
    """`best` and `mistake` are the coordinates and tiers that the climber would come to."""
    canvas, here = Canvas(size.width, size.height), size.place(scene.coords[scene.box - 1], scene.y)
    canvas.frame = size.left - 34, _TOP - 48, size.right + 66, size.bottom + 32
    _cylinder(canvas, size, scene, lettering=19)
    canvas.text((size.right + 36, _TOP - 24), "speed", 19, colours.MUTED)
    for tier, speed in enumerate(scene.speeds, 1):
        y = size.place(0, tier)[1]
        canvas.text((size.left - 18, y), str(tier), 20, colours.MUTED)
        canvas.text((size.right + 36, y), str(speed), 26)
    for coord in range(1, size.ring + 1):
        canvas.text((size.place(coord, 0)[0], size.bottom + 18), str(coord), 20, colours.MUTED)

    stops: dict[Point, list[int]] = {}
    for number, stop in enumerate(best, 1):
        stops.setdefault(size.place(*stop), []).append(number)
    for start, end in pairwise([here, *(size.place(*stop) for stop in best)]):
        canvas.line(start, end, colours.GREEN, 1.5)
    _climber(canvas, size, scene)
    for (x, y), numbers in stops.items():
        centre = (x + 13, y - 12) if (x, y) == here else (x, y)
        canvas.disc(centre, 13, colours.GREEN)
        canvas.text(centre, f"{numbers[0]}{'+' * (len(numbers) > 1)}", 17, colours.GLASS)
    if mistake:
        x, y = size.place(*mistake)
        x, y = (x - 13, y + 12) if (x, y) in (here, *stops) else (x, y)
        for side in (-8, 8):
            canvas.line((x - 8, y + side), (x + 8, y - side), colours.VERMILION, 5)
    return canvas


def _cylinder(canvas: Canvas, size: Size, scene: Scene, lettering: int = 15) -> None:
    canvas.box((size.left, _TOP, size.right, size.bottom), colours.PANEL)
    for tier in range(1, size.roof):
        floor = size.bottom - (tier - 1) * _PITCH
        canvas.line((size.left, floor), (size.right, floor), colours.RULE)
        for coord in range(1, size.ring + 1):
            canvas.disc(size.place(coord, tier), 2, colours.RULE)
        for seen in size.sightings(scene.coords[tier - 1]):
            canvas.box(square(size.place(seen, tier), 20), colours.WHITE, colours.BLUE, radius=6)

    hatch = size.place(size.ring, size.roof)[0]
    canvas.box((size.left, _TOP - 6, size.right, _TOP), colours.INK)
    canvas.box((hatch - 19, _TOP - 6, hatch + 19, _TOP), colours.PAPER)
    canvas.line((hatch - 20, _TOP - 5), (hatch - 36, _TOP - 36), colours.GREEN, 5)
    canvas.text((hatch - 44, _TOP - 24), "hatch", lettering, colours.GREEN, "r")


def _climber(canvas: Canvas, size: Size, scene: Scene) -> None:
    sightings = size.sightings(scene.coords[scene.box - 1])
    if scene.passage:
        left, reached = scene.passage
        (x, start), (_, end) = (size.place(sightings[0], tier) for tier in scene.passage)
        colour = colours.GREEN if reached > left else colours.VERMILION
        side = x + (30 if x < size.right - _PITCH else -30)
        canvas.arrow((side, start), (side, end if reached < size.roof else _TOP + 2), colour, 4)
    is_out = scene.height == size.roof
    for seen in sightings:
        canvas.figure(size.place(seen, scene.height), 31, colours.VERMILION, is_out)


def _margins(canvas: Canvas, size: Size) -> None:
    """Cover what ran over the cylinder's edges, and label them."""
    canvas.box((0, _TOP + 1, size.left - 1, size.bottom + 2), colours.PAPER)
    canvas.box((size.right + 1, _TOP + 1, size.width, size.bottom + 2), colours.PAPER)
    for tier in range(1, size.roof + 1):
        name = "roof" if tier == size.roof else f"tier {tier}"
        canvas.text((size.left - 50, size.place(0, tier)[1]), name, 15, colours.MUTED, "l")
    for coord in range(1, size.ring + 1):
        canvas.text((size.place(coord, 0)[0], size.bottom + 14), str(coord), 15, colours.MUTED)


def _speeds(canvas: Canvas, size: Size, scene: Scene) -> None:
    edge = size.right + _SPEEDS_WIDTH
    canvas.text((size.right + 16, _TOP - 24), "speed", 15, colours.MUTED, "l")
    for tier, speed in enumerate(scene.speeds, 1):
        y = size.place(0, tier)[1]
        if tier == scene.key:
            canvas.box((size.right + 8, y - 22, edge - 4, y + 22), colours.PALE_BLUE, radius=6)
        canvas.text((size.right + 25, y), str(speed), 20)
        for number in range(speed):
            canvas.disc(size.pip(tier, number, speed), 4.3, colours.BLUE)
    if scene.flight:
        source, target, share = scene.flight
        ends = (size.pip(t, scene.speeds[t - 1], scene.speeds[t - 1] + 1) for t in (source, target))
        x, y = between(next(ends), next(ends), share)
        canvas.disc((min(x + 26 * math.sin(math.pi * share), edge - 8), y), 6, colours.ORANGE)


def _keypad(canvas: Canvas, size: Size, scene: Scene) -> None:
    middle, top = size.width / 2, size.bottom + 90
    canvas.box((middle - 250, top, middle + 250, size.height - 10), colours.CASE, radius=14)
    canvas.text((middle, top + 26), scene.x, 24, colours.WHITE)
    canvas.text((middle, top + 52), "the speeds, a point, the positions", 13, colours.RULE)
    _keys(canvas, size, scene, (middle - (size.tiers * _KEY_PITCH + _KEY_WIDTH) / 2, top + 70))


def _calculator(canvas: Canvas, size: Size, scene: Scene) -> None:
    canvas.box((70, 378, 570, size.height - 10), colours.CASE, radius=14)
    canvas.box((90, 390, 470, 446), colours.GLASS, radius=6)
    canvas.box((490, 390, 550, 446), colours.GLASS, radius=6)
    _digits(canvas, 104, scene.x if scene.x.startswith("-") else f" {scene.x}", 12)
    _digits(canvas, 512, str(scene.y), 1)
    canvas.text((92, 458), "X: the four speeds, a point, the four positions", 13, colours.RULE, "l")
    canvas.text((520, 458), "Y: tier", 13, colours.RULE)
    canvas.text((92, 490), "MK-61", 18, colours.WHITE, "l")
    _keys(canvas, size, scene, (226, 474))


def _keys(canvas: Canvas, size: Size, scene: Scene, corner: Point) -> None:
    for key in range(size.tiers + 1):
        left, top = corner[0] + _KEY_PITCH * key, corner[1]
        canvas.key((left, top, left + _KEY_WIDTH, top + _KEY_HEIGHT), str(key), key == scene.key)


def _digits(canvas: Canvas, left: float, text: str, places: int) -> None:
    for place, character in enumerate(text.replace(".", "").ljust(places)):
        x, y = left + place * _DIGIT_PITCH, 401
        for bar, (x1, y1, x2, y2) in _BARS.items():
            start, end = ((x + 15 * u + 3 - 1.5 * v, y + 17 * v) for u, v in ((x1, y1), (x2, y2)))
            colour = colours.GLOW if bar in _LIT[character] else colours.UNLIT
            canvas.line(between(start, end, 0.17), between(start, end, 0.83), colour, 3.5)
    if "." in text:
        canvas.disc((left + text.index(".") * _DIGIT_PITCH - 8, 436), 2.5, colours.GLOW)
