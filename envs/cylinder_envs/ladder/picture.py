"""Paints the unrolled cylinder above the calculator."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from cylinder_envs.render import colours
from cylinder_envs.render.canvas import Canvas, between
from cylinder_envs.render.shapes import Point, square

TIERS, ROOF, RING, HATCH = 4, 5, 9, 9
WIDTH, HEIGHT = 640, 528
_PITCH = 48
_LEFT, _TOP = 70, 96
_RIGHT, _BOTTOM = _LEFT + RING * _PITCH, _TOP + TIERS * _PITCH
_PIPS_LEFT, _PIPS_PER_ROW = _RIGHT + 48, 9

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
    passage: tuple[int, int] | None = None
    """The tiers that the climber leaves and reaches."""
    flight: tuple[int, int, float] | None = None
    """A unit of speed being sown: from which tier, to which, and how far along."""


def paint(scene: Scene) -> Canvas:
    canvas = Canvas(WIDTH, HEIGHT)
    _cylinder(canvas, scene)
    _margins(canvas)
    _speeds(canvas, scene)
    canvas.heading("The cylinder ladder", scene.moves)
    canvas.text((WIDTH / 2, 354), scene.caption, 19)
    _calculator(canvas, scene)
    return canvas


def _place(coord: float, tier: float) -> Point:
    return _LEFT + (coord - 0.5) * _PITCH, _BOTTOM - (tier - 0.5) * _PITCH


def _sightings(coord: float) -> list[float]:
    """A box on the seam shows at both edges."""
    wrapped = (coord - 1) % RING + 1
    return [wrapped, wrapped - RING] if wrapped > RING else [wrapped]


def _cylinder(canvas: Canvas, scene: Scene) -> None:
    canvas.box((_LEFT, _TOP, _RIGHT, _BOTTOM), colours.PANEL)
    for tier in range(1, TIERS + 1):
        floor = _BOTTOM - (tier - 1) * _PITCH
        canvas.line((_LEFT, floor), (_RIGHT, floor), colours.RULE)
        for coord in range(1, RING + 1):
            canvas.disc(_place(coord, tier), 2, colours.RULE)
        for seen in _sightings(scene.coords[tier - 1]):
            canvas.box(square(_place(seen, tier), 20), colours.WHITE, colours.BLUE, radius=6)

    hatch = _place(HATCH, ROOF)[0]
    canvas.box((_LEFT, _TOP - 6, _RIGHT, _TOP), colours.INK)
    canvas.box((hatch - 19, _TOP - 6, hatch + 19, _TOP), colours.PAPER)
    canvas.line((hatch - 20, _TOP - 5), (hatch - 36, _TOP - 36), colours.GREEN, 5)
    canvas.text((hatch - 44, _TOP - 24), "hatch", 15, colours.GREEN, "r")

    _climber(canvas, scene)


def _climber(canvas: Canvas, scene: Scene) -> None:
    coord = scene.coords[scene.box - 1]
    if scene.passage:
        left, reached = scene.passage
        (x, start), (_, end) = _place(_sightings(coord)[0], left), _place(coord, reached)
        colour = colours.GREEN if reached > left else colours.VERMILION
        side = x + (30 if x < _RIGHT - _PITCH else -30)
        canvas.arrow((side, start), (side, end if reached < ROOF else _TOP + 2), colour, 4)
    for seen in _sightings(coord):
        canvas.figure(_place(seen, scene.height), 31, colours.VERMILION, scene.height == ROOF)


def _margins(canvas: Canvas) -> None:
    """Cover what ran over the cylinder's edges, and label them."""
    canvas.box((0, _TOP + 1, _LEFT - 1, _BOTTOM + 2), colours.PAPER)
    canvas.box((_RIGHT + 1, _TOP + 1, WIDTH, _BOTTOM + 2), colours.PAPER)
    for tier in range(1, ROOF + 1):
        name = "roof" if tier == ROOF else f"tier {tier}"
        canvas.text((20, _place(0, tier)[1]), name, 15, colours.MUTED, "l")
    for coord in range(1, RING + 1):
        canvas.text((_place(coord, 0)[0], _BOTTOM + 14), str(coord), 15, colours.MUTED)
    note = "a cylinder, unrolled: after 9 comes 1"
    canvas.text(((_LEFT + _RIGHT) / 2, _BOTTOM + 34), note, 13, colours.MUTED)


def _pip(tier: int, number: int, total: int) -> Point:
    row, column = divmod(number, _PIPS_PER_ROW)
    rows = max(math.ceil(total / _PIPS_PER_ROW), 1)
    return _PIPS_LEFT + 10 * column, _place(0, tier)[1] + 10 * (row - (rows - 1) / 2)


def _speeds(canvas: Canvas, scene: Scene) -> None:
    canvas.text((_RIGHT + 16, _TOP - 24), "speed", 15, colours.MUTED, "l")
    for tier, speed in enumerate(scene.speeds, 1):
        y = _place(0, tier)[1]
        if tier == scene.key:
            canvas.box((_RIGHT + 8, y - 22, WIDTH - 4, y + 22), colours.PALE_BLUE, radius=6)
        canvas.text((_RIGHT + 25, y), str(speed), 20)
        for number in range(speed):
            canvas.disc(_pip(tier, number, speed), 4.3, colours.BLUE)
    if scene.flight:
        source, target, share = scene.flight
        ends = (_pip(t, scene.speeds[t - 1], scene.speeds[t - 1] + 1) for t in (source, target))
        x, y = between(next(ends), next(ends), share)
        canvas.disc((min(x + 26 * math.sin(math.pi * share), WIDTH - 8), y), 6, colours.ORANGE)


def _calculator(canvas: Canvas, scene: Scene) -> None:
    canvas.box((70, 378, 570, HEIGHT - 10), colours.CASE, radius=14)
    canvas.box((90, 390, 470, 446), colours.GLASS, radius=6)
    canvas.box((490, 390, 550, 446), colours.GLASS, radius=6)
    _digits(canvas, 104, scene.x if scene.x.startswith("-") else f" {scene.x}", 12)
    _digits(canvas, 512, str(scene.y), 1)
    canvas.text((92, 458), "X: the four speeds, a point, the four positions", 13, colours.RULE, "l")
    canvas.text((520, 458), "Y: tier", 13, colours.RULE)
    canvas.text((92, 490), "MK-61", 18, colours.WHITE, "l")
    for key in range(TIERS + 1):
        left = 226 + 66 * key
        box = (left, 474, left + 58, 506)
        canvas.key(box, str(key), key == scene.key)


def _digits(canvas: Canvas, left: float, text: str, places: int) -> None:
    for place, character in enumerate(text.replace(".", "").ljust(places)):
        x, y = left + place * _DIGIT_PITCH, 401
        for bar, (x1, y1, x2, y2) in _BARS.items():
            start, end = ((x + 15 * u + 3 - 1.5 * v, y + 17 * v) for u, v in ((x1, y1), (x2, y2)))
            colour = colours.GLOW if bar in _LIT[character] else colours.UNLIT
            canvas.line(between(start, end, 0.17), between(start, end, 0.83), colour, 3.5)
    if "." in text:
        canvas.disc((left + text.index(".") * _DIGIT_PITCH - 8, 436), 2.5, colours.GLOW)
