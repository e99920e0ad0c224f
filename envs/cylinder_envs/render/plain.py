"""How a game looks until it draws itself: its fields by name, and its keys."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from cylinder_envs.render.canvas import Canvas
from cylinder_envs.render.colours import MUTED
from cylinder_envs.render.view import Trajectory

_WIDTH, _MARGIN, _LINE, _KEY = 480, 20, 32, 56


@dataclass(frozen=True)
class PlainView:
    title: str
    keys: Sequence[str]
    key_names: Sequence[str]
    events: type[IntEnum]
    screen_of: Callable[[Any], Any]

    def screen(self, trail: Trajectory[Any]) -> str:
        return "\n".join(_lines(self.screen_of(trail.state)))

    def text(self, trail: Trajectory[Any]) -> str:
        return "\n".join(
            [*_lines(trail.state), f"Moves {len(trail.actions)}. {self.caption(trail)}"]
        )

    def display(self, trail: Trajectory[Any], reveal: bool) -> Canvas:
        lines = _lines(trail.state if reveal else self.screen_of(trail.state))
        canvas = Canvas(_WIDTH, _LINE * (len(lines) + 1))
        for number, line in enumerate(lines, 1):
            canvas.text((_MARGIN, _LINE * number), line, 22, align="l")
        return canvas

    def picture(self, trail: Trajectory[Any], possible: Sequence[Any] = ()) -> Canvas:
        lines, keys = _lines(trail.state), self.keys
        top = _LINE * (len(lines) + 2)
        canvas = Canvas(max(_WIDTH, 2 * _MARGIN + _KEY * len(keys)), top + 3 * _LINE)
        canvas.heading(self.title, len(trail.actions))
        for number, line in enumerate(lines, 2):
            canvas.text((_MARGIN, _LINE * number), line, 22, align="l")
        for action, key in enumerate(keys):
            left = _MARGIN + _KEY * action
            canvas.key((left, top, left + _KEY - 8, top + 40), key, action in trail.actions[-1:])
        canvas.text((_MARGIN, top + 68), self.caption(trail), 18, MUTED, "l")
        return canvas

    def animate(self, trail: Trajectory[Any]) -> Iterator[tuple[Canvas, int]]:
        yield self.picture(trail), 2500 if trail.won else 800

    def caption(self, trail: Trajectory[Any]) -> str:
        if not trail.actions:
            return "The start."
        event = self.events(trail.events[-1]).name.lower().replace("_", " ")
        return f"Key {self.key_names[trail.actions[-1]]}: {event}."


def _lines(fields: Any) -> list[str]:
    return [f"{name}: {value}" for name, value in fields._asdict().items()]
