"""Gymnasium's render modes, for one env or a batch."""

import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cylinder_envs.render.view import Trajectory, View
from cylinder_envs.support.errors import one_of

RENDER_METADATA: dict[str, Any] = {"render_modes": ["ansi", "rgb_array", "human"], "render_fps": 4}
_CLEAR_SCREEN = "\x1b[H\x1b[J"


class Renderer:
    """Draws trails in one mode. `human` plays in the terminal, so it needs no display."""

    def __init__(self, make_view: Callable[[], View], mode: str | None) -> None:
        if mode is not None:
            one_of("render_mode", mode, RENDER_METADATA["render_modes"])
        self._make_view = make_view
        self._mode = mode

    def render(self, trails: Sequence[Trajectory[Any]]) -> tuple[Any, ...]:
        view = self._make_view()
        if self._mode == "rgb_array":
            return tuple(np.array(view.picture(trail).image()) for trail in trails)
        texts = tuple(view.text(trail) for trail in trails)
        if self._mode == "ansi":
            return texts
        show_text("\n\n".join(texts), pause=1 / RENDER_METADATA["render_fps"])
        return (None,) * len(trails)


def show_text(text: str, pause: float = 0) -> None:
    """On a terminal, in place of the last text. Into a pipe, after it and with no pause."""
    if sys.stdout.isatty():
        print(_CLEAR_SCREEN + text, flush=True)
        time.sleep(pause)
    else:
        print(text, end="\n\n", flush=True)
