"""Gymnasium's render modes, for one env or a batch."""

import sys
import time
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

import numpy as np

from cylinder_envs.render.view import Trajectory, View

MODES = ("ansi", "rgb_array", "human")
LIST_MODES = ("ansi_list", "rgb_array_list")
"""A batch offers these itself. For a single env `gymnasium.make` adds them, as a wrapper."""

_CLEAR_SCREEN = "\x1b[H\x1b[J"


def render_metadata() -> dict[str, Any]:
    """A new one for each env, since users and wrappers write to it."""
    return {"render_modes": list(MODES), "render_fps": 4}


class Renderer:
    """Draws trails in one mode. `human` plays in the terminal, so it needs no display."""

    def __init__(self, make_view: Callable[[], View], mode: str | None) -> None:
        self.mode = mode
        self._make_view = make_view
        self._listed: dict[int, tuple[Trajectory[Any], int]] = {}

    def render(self, trails: Sequence[Trajectory[Any]], fps: float) -> tuple[Any, ...]:
        view = self._make_view()
        if self.mode in LIST_MODES:
            return tuple(self._new_frames(view, env, trail) for env, trail in enumerate(trails))
        frames = tuple(self._frame(view, trail) for trail in trails)
        if self.mode != "human":
            return frames
        show_text("\n\n".join(frames), pause=1 / fps)
        return (None,) * len(trails)

    def _frame(self, view: View, trail: Trajectory[Any]) -> Any:
        if self.mode in ("rgb_array", "rgb_array_list"):
            return np.array(view.picture(trail).image())
        return view.text(trail)

    def _new_frames(self, view: View, env: int, trail: Trajectory[Any]) -> list[Any]:
        """The frames of this episode that no earlier call has given."""
        last_trail, given = self._listed.get(env, (None, 0))
        self._listed[env] = trail, len(trail.states)
        moments = islice(trail.unfold(), given if trail is last_trail else 0, None)
        return [self._frame(view, so_far) for so_far in moments]


def show_text(text: str, pause: float = 0) -> None:
    """On a terminal, in place of the last text. Into a pipe, after it and with no pause."""
    if sys.stdout.isatty():
        print(_CLEAR_SCREEN + text, flush=True)
        time.sleep(pause)
    else:
        print(text, end="\n\n", flush=True)
