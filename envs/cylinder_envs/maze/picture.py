"""Paints the ZX81's screen beside the map."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

from cylinder_envs.maze.rules import (
    CELLS,
    DIRECTIONS,
    LEFT,
    RIGHT,
    SIDE,
    STEPS,
    WALLS,
    Screen,
)
from cylinder_envs.render import colours
from cylinder_envs.render.canvas import Canvas, between
from cylinder_envs.render.shapes import Point, square

WIDTH, HEIGHT = 720, 496
_PITCH = 36
_MAP = (360, 112)
_SCREEN = (52, 116)
_CHARACTER = 22
_HEADINGS = ((-1, 0), (0, 1), (0, -1), (1, 0))


@dataclass(frozen=True)
class Scene:
    cells: bytes
    path: Sequence[int]
    treasure: int
    """The cell it lies in; negative if there is none to draw."""
    screen: Screen
    action: int | None
    caption: str
    possible: Collection[int] = ()
    """The cells that the player might be in, for all he knows."""


def paint(scene: Scene) -> Canvas:
    canvas = Canvas(WIDTH, HEIGHT)
    canvas.heading("The ZX81 maze", len(scene.path) - 1)
    canvas.text((168, 64), "All that the player sees", 16, colours.MUTED)
    canvas.text(
        (_MAP[0] + SIDE * _PITCH / 2, 64), "The map, which he never sees", 16, colours.MUTED
    )
    _television(canvas, scene)
    _floor(canvas, _MAP)
    for cell in sorted(cell for cell in scene.possible if cell < CELLS):
        canvas.box(square(_centre(_MAP, cell), _PITCH / 2), colours.PALE_ORANGE)
    _path(canvas, scene.path)
    _walls(canvas, _MAP, scene.cells)
    if scene.treasure >= 0:
        _treasure(canvas, _centre(_MAP, scene.treasure), 10)
    _player(canvas, scene)
    legend = "purple arrows lead round the cylinder"
    canvas.text((_MAP[0] + SIDE * _PITCH / 2, 451), legend, 13, colours.MUTED)
    canvas.text((WIDTH / 2, HEIGHT - 18), scene.caption, 19)
    return canvas


def paint_map(cells: bytes) -> Canvas:
    """The map alone, with each cell's number."""
    margin = 44
    canvas = Canvas(SIDE * _PITCH + 2 * margin, SIDE * _PITCH + 2 * margin)
    _floor(canvas, (margin, margin))
    _walls(canvas, (margin, margin), cells)
    for cell in range(CELLS):
        canvas.text(_centre((margin, margin), cell), str(cell), 12, colours.MUTED)
    return canvas


def _centre(corner: Point, cell: int) -> Point:
    row, column = divmod(cell, SIDE)
    return corner[0] + (column + 0.5) * _PITCH, corner[1] + (row + 0.5) * _PITCH


def _towards(point: Point, action: int, distance: float) -> Point:
    dx, dy = _HEADINGS[action]
    return point[0] + dx * distance, point[1] + dy * distance


def _television(canvas: Canvas, scene: Scene) -> None:
    left, top = _SCREEN
    canvas.box((20, 84, 316, 346), colours.CASE, radius=18)
    canvas.box((34, 98, 302, 332), colours.WHITE, radius=10)
    tile = 3 * _CHARACTER
    middle = (left + 1.5 * tile, top + 1.5 * tile)
    walls, row, holding = scene.screen
    if row < 0:
        canvas.text((168, 215), f"OUT IN {len(scene.path) - 1} MOVES", 24)
    else:
        corners = [
            (middle[0] + dx * tile, middle[1] + dy * tile) for dx in (-1, 1) for dy in (-1, 1)
        ]
        sides = [
            _towards(middle, action, tile) for action, wall in enumerate(WALLS) if walls & wall
        ]
        for centre in corners + sides:
            canvas.box(square(centre, tile / 2 + 0.5), colours.INK)
        canvas.figure(middle, 50, colours.INK)
        if holding:
            _treasure(canvas, (middle[0] + 21, middle[1] + 8), 9)
        # The picture has room for the maze's nine rows; deeper ones are given by number.
        mark = (left + 10.2 * _CHARACTER, top + (min(row, SIDE - 1) + 0.5) * _CHARACTER)
        canvas.text(mark, "+" if row < SIDE else f"+{row}", 30 if row < SIDE else 18)
    canvas.text((168, 362), "his cell's walls, and a + as deep as his row", 13, colours.MUTED)
    for action, direction in enumerate(DIRECTIONS):
        x = 31 + 70 * action
        canvas.key((x, 384, x + 64, 418), str(5 + action), action == scene.action)
        canvas.text((x + 32, 431), direction, 13, colours.MUTED)


def _floor(canvas: Canvas, corner: Point) -> None:
    x, y = corner
    canvas.box((x, y, x + SIDE * _PITCH, y + SIDE * _PITCH), colours.PANEL)


def _walls(canvas: Canvas, corner: Point, cells: bytes) -> None:
    for cell in range(CELLS):
        for action, wall in enumerate(WALLS):
            edge = _towards(_centre(corner, cell), action, _PITCH / 2)
            if cells[cell] & wall:
                dy, dx = (abs(part) * _PITCH / 2 for part in _HEADINGS[action])
                canvas.line(
                    (edge[0] - dx, edge[1] - dy), (edge[0] + dx, edge[1] + dy), colours.INK, 3
                )
    for cell in range(CELLS):
        for action, wall in enumerate(WALLS):
            if not cells[cell] & wall:
                _opening(canvas, _centre(corner, cell), cells, cell, action)


def _opening(canvas: Canvas, centre: Point, cells: bytes, cell: int, action: int) -> None:
    """Mark an exit, a way round the cylinder, or a wall that is open from this side only."""
    beyond = cell + STEPS[action]
    near, far = (_towards(centre, action, _PITCH * share) for share in (0.5, 1))
    if beyond < 0:
        canvas.arrow(near, far, colours.GREEN, 3)
        canvas.text((far[0], far[1] - 10), "exit", 14, colours.GREEN)
    elif action in (LEFT, RIGHT) and beyond // SIDE != cell // SIDE:
        canvas.arrow(near, far, colours.PURPLE, 3)
    elif cells[beyond] & WALLS[STEPS.index(-STEPS[action])]:
        canvas.arrow(between(centre, near, 0.5), between(near, far, 0.5), colours.VERMILION)


def _path(canvas: Canvas, path: Sequence[int]) -> None:
    for before, after in pairwise(path):
        if before == after:
            continue
        # Each cell draws its half of the step, so a step round the cylinder leaves at both edges.
        for cell, step in ((before, after - before), (after, before - after)):
            if 0 <= cell < CELLS:
                centre = _centre(_MAP, cell)
                canvas.line(centre, _towards(centre, STEPS.index(step), _PITCH / 2), colours.SKY, 7)
    canvas.disc(_centre(_MAP, path[0]), 8, colours.BLUE)


def _player(canvas: Canvas, scene: Scene) -> None:
    cell = scene.path[-1]
    if cell < 0 and scene.action is not None:
        centre = _towards(_centre(_MAP, scene.path[-2]), scene.action, _PITCH)
        canvas.box(square(centre, _PITCH / 2 - 2), colours.PAPER)  # he takes the exit sign's place
    else:
        centre = _centre(_MAP, min(cell, CELLS + cell % SIDE))
        canvas.disc(centre, 15, colours.WHITE)
    canvas.figure(centre, 24, colours.VERMILION, cheering=cell < 0)


def _treasure(canvas: Canvas, centre: Point, size: float) -> None:
    canvas.polygon([_towards(centre, action, size) for action in (0, 1, 3, 2)], colours.ORANGE)
