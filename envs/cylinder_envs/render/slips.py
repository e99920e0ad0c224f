"""Draws any game with sticky keys: the keys that were really pressed, and a word on each slip."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

from cylinder_envs.render.canvas import Canvas
from cylinder_envs.render.colours import VERMILION
from cylinder_envs.render.view import Trajectory, View

_BAND = 30


@dataclass(frozen=True)
class SlipView:
    view: View
    key_names: Sequence[str]

    def screen(self, trail: Trajectory[Any]) -> str:
        return f"{self.view.screen(_as_pressed(trail))}\n{self._remark(trail)}".rstrip("\n")

    def text(self, trail: Trajectory[Any]) -> str:
        return f"{self.view.text(_as_pressed(trail))}\n{self._remark(trail)}".rstrip("\n")

    def caption(self, trail: Trajectory[Any]) -> str:
        return f"{self._remark(trail)} {self.view.caption(_as_pressed(trail))}".lstrip()

    def display(self, trail: Trajectory[Any], reveal: bool) -> Canvas:
        return self.view.display(_as_pressed(trail), reveal)

    def picture(self, trail: Trajectory[Any], possible: Sequence[Any] = ()) -> Canvas:
        return self._with_band(self.view.picture(_as_pressed(trail), possible), trail)

    def animate(self, trail: Trajectory[Any]) -> Iterator[tuple[Canvas, int]]:
        for canvas, duration in self.view.animate(_as_pressed(trail)):
            yield self._with_band(canvas, trail), duration

    def _remark(self, trail: Trajectory[Any]) -> str:
        if trail.actions[-1:] == trail.pressed[-1:]:
            return ""
        chosen, pressed = self.key_names[trail.actions[-1]], self.key_names[trail.pressed[-1]]
        return f"The choice was {chosen}, but {pressed} stuck."

    def _with_band(self, canvas: Canvas, trail: Trajectory[Any]) -> Canvas:
        (width, height), taller = canvas.size, canvas.taller(_BAND)
        if remark := self._remark(trail):
            taller.text((width / 2, height + _BAND / 2 - 4), remark, 18, VERMILION)
        return taller


def _as_pressed(trail: Trajectory[Any]) -> Trajectory[Any]:
    same = copy(trail)
    vars(same)["actions"] = trail.pressed
    return same
