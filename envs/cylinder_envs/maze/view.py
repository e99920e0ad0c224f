"""How the maze looks: the player's one-cell screen, beside a map that he never sees."""

from collections.abc import Callable, Iterator, Sequence
from itertools import zip_longest
from typing import Any

from cylinder_envs.maze import drawing, picture
from cylinder_envs.maze.layout import Layout
from cylinder_envs.maze.picture import Scene
from cylinder_envs.maze.rules import DIRECTIONS, WALLS, Event, Screen, steps
from cylinder_envs.render import colours
from cylinder_envs.render.canvas import Canvas
from cylinder_envs.render.view import Advice, Trajectory


class MazeView:
    legend = (
        "The player never sees this map. His trail is blue, and darker where he has retraced it. "
        "A green arrow is a best key, a red one is his mistake, and the green line is how perfect "
        "play would go on this time. A long line ends in the number of moves that follow it. A "
        "pink arrow leads round the back of the cylinder to the other edge, and a thin red one "
        "through a wall is a one-way passage. Orange squares are the cells that he might be in. A "
        "full diamond is the treasure, and hollow ones are where else he must think it could be."
    )

    def __init__(
        self, cells_around: Callable[[Any], bytes], screen_of: Callable[[Any], Screen]
    ) -> None:
        self._cells_around, self._screen_of = cells_around, screen_of

    def screen(self, trail: Trajectory[Any]) -> str:
        return "\n".join(screen_text(self._screen_of(trail.state), len(trail.actions)))

    def text(self, trail: Trajectory[Any]) -> str:
        state = trail.state
        marks = {earlier.cell: "." for earlier in trail.states}
        marks |= {getattr(state, "treasure", -1): "$", state.cell: "@"}
        shown = screen_text(self._screen_of(trail.state), len(trail.actions))
        drawn = drawing.draw(self._layout_around(state).maze, marks)
        rows = zip_longest(shown, drawn, fillvalue="")
        lines = [f"{left:<24}{right}".rstrip() for left, right in rows]
        return "\n".join([*lines, f"Moves {len(trail.actions)}. {self.caption(trail)}"])

    def display(self, trail: Trajectory[Any], reveal: bool) -> Canvas:
        return picture.paint_display(self._scene(trail, ()), reveal)

    def picture(self, trail: Trajectory[Any], possible: Sequence[Any] = ()) -> Canvas:
        return picture.paint(self._scene(trail, possible))

    def board(self, trail: Trajectory[Any], advice: Advice) -> Canvas:
        moves = dict.fromkeys(advice.best.actions[:1], colours.GREEN)
        if advice.mistake:
            moves[advice.mistake.actions[0]] = colours.VERMILION
        best = [state.cell for state in advice.best.states]
        return picture.paint_board(self._scene(trail, advice.possible), best, moves)

    def _scene(self, trail: Trajectory[Any], possible: Sequence[Any]) -> Scene:
        return Scene(
            layout=self._layout_around(trail.state),
            path=[state.cell for state in trail.states],
            treasure=getattr(trail.state, "treasure", -1),
            screen=self._screen_of(trail.state),
            action=trail.actions[-1] if trail.actions else None,
            caption=self.caption(trail),
            possible={state.cell for state in possible},
            hiding_places={s.treasure for s in possible if getattr(s, "treasure", -1) >= 0},
        )

    def animate(self, trail: Trajectory[Any]) -> Iterator[tuple[Canvas, int]]:
        is_notable = not trail.events or trail.events[-1] in (Event.WON, Event.FOUND_TREASURE)
        yield self.picture(trail), 2500 if is_notable else 2000 if self._wrapped(trail) else 400

    def caption(self, trail: Trajectory[Any]) -> str:
        wants_treasure = getattr(trail.state, "treasure", -1) >= 0
        if not trail.actions:
            goal = "Find the hidden treasure, then" if wants_treasure else "Find"
            return f"{goal} the exit at the top, seeing one cell at a time."
        action, event, cell = trail.actions[-1], trail.events[-1], trail.state.cell
        side = self._layout_around(trail.state).side
        pressed = DIRECTIONS[action].capitalize()
        if event == Event.WON:
            return f"{pressed}: out of the maze!"
        if event == Event.FOUND_TREASURE:
            return f"{pressed}: the treasure! Now the exit is open."
        if event == Event.BLOCKED:
            is_shut = wants_treasure and cell + steps(side)[action] < 0
            is_shut = is_shut and not self._screen_of(trail.state).walls & WALLS[action]
            return (
                f"{pressed}: {'the exit is shut without the treasure' if is_shut else 'blocked'}."
            )
        if cell >= side * side:
            return f"{pressed}: below the maze, in the program's own bytes."
        if self._wrapped(trail):
            return f"{pressed}: round the back of the cylinder."
        return f"{pressed}."

    def _layout_around(self, state: Any) -> Layout:
        return Layout(self._cells_around(state))

    def _wrapped(self, trail: Trajectory[Any]) -> bool:
        before, after = trail.states[-2:]
        changed_row = self._screen_of(before).row != self._screen_of(after).row
        return changed_row and bool(abs(after.cell - before.cell) == 1)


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
    lines += [""] * (screen.row + 1 - len(lines))
    lines[screen.row] = f"{lines[screen.row]:<20}+"
    return lines
