"""How a game looks until it draws itself: its fields by name, and its keys."""

from collections.abc import Iterator, Sequence
from typing import Any

from cylinder_envs.render.canvas import Canvas
from cylinder_envs.render.colours import MUTED
from cylinder_envs.trail import Trail

_WIDTH, _MARGIN, _LINE, _KEY = 480, 20, 32, 56


class PlainView:
    def screen(self, trail: Trail[Any]) -> str:
        return "\n".join(_lines(trail.game.rules.screen(trail.game.setup, trail.state)))

    def text(self, trail: Trail[Any]) -> str:
        return "\n".join([*_lines(trail.state), f"Moves {len(trail.actions)}. {_caption(trail)}"])

    def picture(self, trail: Trail[Any], possible: Sequence[Any] = ()) -> Canvas:
        lines, keys = _lines(trail.state), trail.game.keys
        top = _LINE * (len(lines) + 2)
        canvas = Canvas(max(_WIDTH, 2 * _MARGIN + _KEY * len(keys)), top + 3 * _LINE)
        canvas.heading(type(trail.game).__name__, len(trail.actions))
        for number, line in enumerate(lines, 2):
            canvas.text((_MARGIN, _LINE * number), line, 22, align="l")
        for action, key in enumerate(keys):
            left = _MARGIN + _KEY * action
            canvas.key((left, top, left + _KEY - 8, top + 40), key, trail.actions[-1:] == [action])
        canvas.text((_MARGIN, top + 68), _caption(trail), 18, MUTED, "l")
        return canvas

    def animate(self, trail: Trail[Any]) -> Iterator[tuple[Canvas, int]]:
        yield self.picture(trail), 2500 if trail.won else 800


def _lines(fields: Any) -> list[str]:
    return [f"{name}: {value}" for name, value in fields._asdict().items()]


def _caption(trail: Trail[Any]) -> str:
    if not trail.actions:
        return "The start."
    event = trail.game.events(trail.events[-1]).name.lower().replace("_", " ")
    return f"Key {trail.game.key_name(trail.actions[-1])}: {event}."
