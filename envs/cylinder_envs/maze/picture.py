"""Paints the ZX81's screen beside the map."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

from cylinder_envs.maze.layout import Layout
from cylinder_envs.maze.rules import DIRECTIONS, KEYS, LEFT, RIGHT, WALLS, Screen, opposite, steps
from cylinder_envs.render import colours
from cylinder_envs.render.canvas import Canvas, between
from cylinder_envs.render.shapes import Point, Shape, square

WIDTH, HEIGHT = 720, 496
_MAP_WIDTH = 324
_USUAL_PITCH = 36
_OVERHANG = 18
"""How far arrows, and a player who is out, stand from the map."""
_MAP = (360, 112)
_SCREEN = (52, 116)
_CHARACTER = 22
_LINES = 9
_DRAWN_MOVES = 24  # of perfect play. More would hide the map
_HEADINGS = ((-1, 0), (0, 1), (0, -1), (1, 0))


@dataclass(frozen=True)
class Scene:
    layout: Layout
    path: Sequence[int]
    treasure: int
    """The cell it lies in; negative if there is none to draw."""
    screen: Screen
    action: int | None
    caption: str
    possible: Collection[int] = ()
    """The cells that the player might be in, for all he knows."""
    hiding_places: Collection[int] = ()
    """The same for the treasure."""


@dataclass(frozen=True)
class _Map:
    """A layout in its place on the canvas. Every size fills the same square."""

    layout: Layout
    corner: Point

    @cached_property
    def pitch(self) -> float:
        return _MAP_WIDTH / self.layout.side

    @property
    def zoom(self) -> float:
        """The scale of what stands in a cell."""
        return min(self.pitch / _USUAL_PITCH, 1.5)

    def centre(self, cell: int) -> Point:
        (x, y), (row, column) = self.corner, divmod(cell, self.layout.side)
        return x + (column + 0.5) * self.pitch, y + (row + 0.5) * self.pitch

    def edge(self, cell: int, action: int, beyond: float = 0) -> Point:
        return _towards(self.centre(cell), action, self.pitch / 2 + beyond)


def paint(scene: Scene) -> Canvas:
    canvas = paint_display(scene, has_map=True)
    canvas.frame = 0, 0, WIDTH, HEIGHT
    canvas.heading("The ZX81 maze", len(scene.path) - 1)
    canvas.text((168, 64), "All that the player sees", 16, colours.MUTED)
    canvas.text((_MAP[0] + _MAP_WIDTH / 2, 64), "The map, which he never sees", 16, colours.MUTED)
    for action, direction in enumerate(DIRECTIONS):
        x = 31 + 70 * action
        canvas.key((x, 384, x + 64, 418), KEYS[action], action == scene.action)
        canvas.text((x + 32, 431), direction, 13, colours.MUTED)
    canvas.text((WIDTH / 2, HEIGHT - 18), scene.caption, 19)
    return canvas


def paint_display(scene: Scene, has_map: bool) -> Canvas:
    """The player's screen, and perhaps the map beside it."""
    canvas, plan = Canvas(WIDTH, HEIGHT), _Map(scene.layout, _MAP)
    canvas.frame = (10, 72, WIDTH, 474) if has_map else (10, 72, 326, 376)
    _television(canvas, scene)
    if has_map:
        _furnished_map(canvas, plan, scene)
        _player(canvas, plan, scene)
        if scene.path[-1] < len(scene.layout.maze):  # or he stands in the legend's place
            _legend(canvas, has_treasure=scene.treasure >= 0)
    return canvas


def paint_board(scene: Scene, best: Sequence[int], moves: Mapping[int, str]) -> Canvas:
    """The map alone, with the cells of perfect play and a coloured arrow for each of `moves`."""
    canvas, plan = Canvas(WIDTH, HEIGHT), _Map(scene.layout, _MAP)
    left, top = _MAP
    canvas.frame = left - 36, top - 38, left + _MAP_WIDTH + 36, top + _MAP_WIDTH + 36
    _furnished_map(canvas, plan, scene)
    for start, end in _half_steps(plan, best[: _DRAWN_MOVES + 1]):
        canvas.line(start, end, colours.GREEN, 2.5)
    centre = _player(canvas, plan, scene)
    if further := best[_DRAWN_MOVES + 1 :]:
        x, y = plan.centre(best[_DRAWN_MOVES])
        y -= 22 * plan.zoom * ((x, y) == centre)  # or it would hide him
        canvas.box((x - 19, y - 10, x + 19, y + 10), colours.GREEN, radius=10)
        canvas.text((x, y), f"+{len(further)}", 15, colours.GLASS)
    for action, colour in moves.items():
        tail, head = (_towards(centre, action, reach * plan.zoom) for reach in (15, 40))
        canvas.arrow(tail, head, colour, 5 * plan.zoom)
    return canvas


def _furnished_map(canvas: Canvas, plan: _Map, scene: Scene) -> None:
    _floor(canvas, plan)
    for cell in sorted(cell for cell in scene.possible if cell < len(scene.layout.maze)):
        canvas.box(square(plan.centre(cell), plan.pitch / 2), colours.PALE_ORANGE)
    walked = Counter(_half_steps(plan, scene.path))
    for start, end in walked:
        canvas.line(start, end, colours.SKY, 7 * plan.zoom)
    for (start, end), count in walked.items():
        if count > 1:  # he has come this way again
            canvas.line(start, end, colours.BLUE, 3 * plan.zoom)
    canvas.disc(plan.centre(scene.path[0]), 8 * plan.zoom, colours.BLUE)
    canvas.shapes += _walls(plan)
    for cell in sorted(scene.hiding_places):
        _treasure(canvas, plan.centre(cell), 10 * plan.zoom)
        _treasure(canvas, plan.centre(cell), 6.5 * plan.zoom, colours.PANEL)
    if scene.treasure >= 0:
        _treasure(canvas, plan.centre(scene.treasure), 10 * plan.zoom)


def paint_map(layout: Layout) -> Canvas:
    """The map alone, with each cell's number."""
    margin = 44
    canvas = Canvas(_MAP_WIDTH + 2 * margin, _MAP_WIDTH + 2 * margin)
    plan = _Map(layout, (margin, margin))
    _floor(canvas, plan)
    canvas.shapes += _walls(plan)
    for cell in range(len(layout.maze)):
        canvas.text(plan.centre(cell), str(cell), 12, colours.MUTED)
    return canvas


def _legend(canvas: Canvas, has_treasure: bool) -> None:
    left, y = _MAP[0], 451
    canvas.disc((left + 6, y), 5, colours.BLUE)
    canvas.text((left + 16, y), "start", 13, colours.MUTED, "l")
    canvas.arrow((left + 62, y), (left + 80, y), colours.PURPLE, 3)
    canvas.text((left + 85, y), "round the cylinder", 13, colours.MUTED, "l")
    if has_treasure:
        _treasure(canvas, (left + 222, y), 7)
        canvas.text((left + 233, y), "treasure", 13, colours.MUTED, "l")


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
        # The picture has room for the maze's own rows; deeper ones are given by number.
        rows = max(scene.layout.side, _LINES)
        depth = (min(row, rows - 1) + 0.5) * _CHARACTER * _LINES / rows
        mark = (left + 10.2 * _CHARACTER, top + depth)
        canvas.text(mark, "+" if row < rows else f"+{row}", 30 if row < rows else 18)
    canvas.text((168, 362), "the cell's walls, and a + as deep as its row", 13, colours.MUTED)


def _floor(canvas: Canvas, plan: _Map) -> None:
    x, y = plan.corner
    canvas.box((x, y, x + _MAP_WIDTH, y + _MAP_WIDTH), colours.PANEL)


@lru_cache(maxsize=4)  # every position of a game has the same
def _walls(plan: _Map) -> tuple[Shape, ...]:
    canvas = Canvas(WIDTH, HEIGHT)
    for cell, walls in enumerate(plan.layout.maze):
        for action, wall in enumerate(WALLS):
            if walls & wall:
                x, y = plan.edge(cell, action)
                dy, dx = (abs(part) * plan.pitch / 2 for part in _HEADINGS[action])
                canvas.line((x - dx, y - dy), (x + dx, y + dy), colours.INK, 3)
    for cell, walls in enumerate(plan.layout.maze):
        for action, wall in enumerate(WALLS):
            if not walls & wall:
                _opening(canvas, plan, cell, action)
    return tuple(canvas.shapes)


def _opening(canvas: Canvas, plan: _Map, cell: int, action: int) -> None:
    """Mark an exit, a way round the cylinder, or a wall that is open from this side only."""
    side = plan.layout.side
    beyond = cell + steps(side)[action]
    near, far = plan.edge(cell, action), plan.edge(cell, action, _OVERHANG)
    if beyond < 0:
        canvas.arrow(near, far, colours.GREEN, 3)
        canvas.text((far[0], far[1] - 10), "exit", 17, colours.GREEN)
    elif action in (LEFT, RIGHT) and beyond // side != cell // side:
        canvas.arrow(near, far, colours.PURPLE, 3)
    elif plan.layout.cells[beyond] & WALLS[opposite(action)]:
        inside = between(plan.centre(cell), near, 0.5)
        canvas.arrow(inside, between(near, far, 0.5), colours.VERMILION)


def _half_steps(plan: _Map, path: Sequence[int]) -> Iterator[tuple[Point, Point]]:
    for before, after in pairwise(path):
        if before == after:
            continue
        # Each cell draws its half of the step, so a step round the cylinder leaves at both edges.
        for cell, step in ((before, after - before), (after, before - after)):
            if 0 <= cell < len(plan.layout.maze):
                edge = plan.edge(cell, steps(plan.layout.side).index(step))
                yield plan.centre(cell), edge


def _player(canvas: Canvas, plan: _Map, scene: Scene) -> Point:
    cell, side = scene.path[-1], scene.layout.side
    if cell < 0 and scene.action is not None:
        centre = plan.edge(scene.path[-2], scene.action, _OVERHANG)
        left, top, right, bottom = square(centre, _OVERHANG - 2)
        canvas.box((left, top - 4, right, bottom), colours.PAPER)  # he takes the exit sign's place
    else:
        centre = plan.centre(min(cell, side * side + cell % side))
        canvas.disc(centre, 15 * plan.zoom, colours.WHITE)
    canvas.figure(centre, 24 * plan.zoom, colours.VERMILION, cheering=cell < 0)
    return centre


def _treasure(canvas: Canvas, centre: Point, size: float, colour: str = colours.ORANGE) -> None:
    canvas.polygon([_towards(centre, action, size) for action in (0, 1, 3, 2)], colour)
