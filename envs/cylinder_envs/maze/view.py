"""How the maze looks: the player's one-cell screen, beside a map that he never sees."""

from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest
from typing import Any

from cylinder_envs.maze import drawing, picture
from cylinder_envs.maze.rules import CELLS, DIRECTIONS, SIDE, STEPS, WALLS, Event, Screen
from cylinder_envs.render.canvas import Canvas
from cylinder_envs.trail import Trail


class MazeView:
    def __init__(self, cells_around: Callable[[Any], bytes]) -> None:
        self._cells_around = cells_around

    def screen(self, trail: Trail[Any]) -> str:
        return "\n".join(screen_text(_screen(trail), len(trail.actions)))

    def text(self, trail: Trail[Any]) -> str:
        state = trail.state
        marks = {earlier.cell: "." for earlier in trail.states}
        marks |= {getattr(state, "treasure", -1): "$", state.cell: "@"}
        shown = screen_text(_screen(trail), len(trail.actions))
        rows = zip_longest(shown, drawing.draw(self._cells_around(state), marks), fillvalue="")
        lines = [f"{left:<24}{right}".rstrip() for left, right in rows]
        return "\n".join([*lines, f"Moves {len(trail.actions)}. {_caption(trail)}"])

    def picture(self, trail: Trail[Any], possible: Sequence[Any] = ()) -> Canvas:
        return picture.paint(
            picture.Scene(
                cells=self._cells_around(trail.state),
                path=[state.cell for state in trail.states],
                treasure=getattr(trail.state, "treasure", -1),
                screen=_screen(trail),
                action=trail.actions[-1] if trail.actions else None,
                caption=_caption(trail),
                possible={state.cell for state in possible},
            )
        )

    def animate(self, trail: Trail[Any]) -> Iterator[tuple[Canvas, int]]:
        is_notable = not trail.events or trail.events[-1] in (Event.WON, Event.FOUND_TREASURE)
        yield self.picture(trail), 2500 if is_notable else 1200 if _wrapped(trail) else 400


def screen_text(screen: Screen, moves: int) -> list[str]:
    """The ZX81's screen: nine tiles of three by three, and a + on the line of the player's row."""
    if screen.row < 0:
        return [f"OUT IN {moves} MOVES"]
    left, down, up, right = (bool(screen.walls & wall) for wall in WALLS)

    def tile(is_solid: bool) -> str:
        return "######" if is_solid else "      "

    figure = ("  ()  ", " /||\\$" if screen.holding else " /||\\ ", "  /\\  ")
    lines = [tile(True) + tile(up) + tile(True)] * 3
    lines += [tile(left) + part + tile(right) for part in figure]
    lines += [tile(True) + tile(down) + tile(True)] * 3
    lines += [""] * (screen.row + 1 - SIDE)
    lines[screen.row] = f"{lines[screen.row]:<20}+"
    return lines


def _screen(trail: Trail[Any]) -> Screen:
    screen: Screen = trail.game.rules.screen(trail.game.setup, trail.state)
    return screen


def _wrapped(trail: Trail[Any]) -> bool:
    before, after = trail.states[-2].cell, trail.state.cell
    return bool(abs(after - before) == 1 and after // SIDE != before // SIDE)


def _caption(trail: Trail[Any]) -> str:
    wants_treasure = getattr(trail.state, "treasure", -1) >= 0
    if not trail.actions:
        goal = "Find the hidden treasure, then" if wants_treasure else "Find"
        return f"{goal} the exit at the top, seeing one cell at a time."
    action, event, cell = trail.actions[-1], trail.events[-1], trail.state.cell
    pressed = f"Key {trail.game.keys[action]}, {DIRECTIONS[action]}"
    if event == Event.WON:
        return f"{pressed}: out of the maze!"
    if event == Event.FOUND_TREASURE:
        return f"{pressed}: the treasure! Now the exit is open."
    if event == Event.BLOCKED:
        is_shut = wants_treasure and cell + STEPS[action] < 0
        is_shut = is_shut and not _screen(trail).walls & WALLS[action]
        return f"{pressed}: {'the exit is shut without the treasure' if is_shut else 'blocked'}."
    if cell >= CELLS:
        return f"{pressed}: below the maze, in the program's own bytes."
    return f"{pressed}: round the back of the cylinder." if _wrapped(trail) else f"{pressed}."
