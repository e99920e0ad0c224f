"""The env that a learner trains on. It plays a table of states, and logs the learner's choices.

Each check copies this file into a folder of its own, beside the table. The learner's Python may
have nothing but NumPy and Gymnasium 0.29, so this imports nothing else and keeps to Python 3.8.
"""

from __future__ import annotations

import json
import os
import time
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

_HOT = 2  # in a lit input. With 1, small networks are slow to tell the states apart
TABLE = "table.json"
ROW = np.dtype(
    [
        ("time", "<f8"),
        ("env", "<u4"),
        ("steps", "<u4"),  # since this env's last row
        ("state", "<u2"),
        ("action", "u1"),  # for a Box, whether it was above zero
        ("taken", "u1"),  # for a Box, the action that chance made of it
    ]
)


class ChoicesEnv(gymnasium.Env):
    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None) -> None:
        self.render_mode, self._folder = render_mode, Path(__file__).parent
        table = json.loads((self._folder / TABLE).read_text(encoding="utf-8"))
        self._states, self._looks = table["states"], table["looks"]
        self._inputs, self._size = table["inputs"], table["inputs"][-1][1]
        self._numbers = {name: number for number, name in enumerate(self._states)}
        self._starts = list(table["starts"])
        self._chances = np.cumsum(list(table["starts"].values()))
        self._shown_before = table["shown_before"]
        self.observation_space = (
            spaces.Discrete(len(self._looks))
            if table["observation"] == "discrete"
            else spaces.Box(0, _HOT, (self._size,), np.float32)
        )
        self.action_space = (
            spaces.Discrete(2)
            if table["action"] == "discrete"
            else spaces.Box(-1, 1, (1,), np.float32)
        )
        self._name, self._steps = int.from_bytes(os.urandom(4), "little"), 0
        self._state = self._starts[0]
        self._next_start: str | None = None
        self._last_seed: int | None = None
        self._has_ended = False
        self._log().touch()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """An ending decides the next start, also in a loop that gives each episode a new seed."""
        super().reset(seed=seed)
        seeds_each_episode = self._has_ended and self._last_seed not in (None, seed)
        if self._next_start is None or (seed is not None and not seeds_each_episode):
            self._next_start = self._any_start()
        self._state, self._has_ended, self._last_seed = self._next_start, False, seed
        return self._observe()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if self._has_ended:
            raise RuntimeError("The episode has ended: call reset() before step().")
        number = np.asarray(action).item()
        if isinstance(self.action_space, spaces.Box) and np.isfinite(number):
            taken = int(self.np_random.uniform(-1, 1) < number)
        elif number in (0, 1):
            taken = int(number)
        else:
            raise ValueError(f"The action {action!r} is not in {self.action_space}.")

        self._steps += 1
        state = self._states[self._state]
        if state["is_logged"]:
            about = self._name, self._steps, self._numbers[self._state], number > 0, taken
            # Nothing is held back, since worker processes are often killed and not closed.
            with self._log().open("ab", buffering=0) as log:
                log.write(np.array((time.time(), *about), ROW).tobytes())
            self._steps = 0

        move = state["moves"][taken]
        self._has_ended = move["end"] is not None
        self._next_start = (move["then"] or self._any_start()) if self._has_ended else None
        self._state = move["to"] or self._shown_before[self._next_start]
        observation, info = self._observe()
        terminated, truncated = move["end"] == "terminated", move["end"] == "truncated"
        return observation, float(move["reward"]), terminated, truncated, info

    def action_masks(self) -> Any:
        return np.array(self._states[self._state]["mask"], np.bool_)

    def render(self) -> Any:
        """A blank frame, so that a script that films its env still runs."""
        return np.zeros((16, 16, 3), np.uint8) if self.render_mode else None

    def _any_start(self) -> str:
        drawn = self._chances.searchsorted(self.np_random.random() * self._chances[-1])
        return str(self._starts[drawn])

    def _observe(self) -> tuple[Any, dict[str, Any]]:
        state = self._states[self._state]
        observation = look = self._looks[state["look"]]
        if isinstance(self.observation_space, spaces.Box):
            observation = np.zeros(self._size, np.float32)
            observation[slice(*self._inputs[look])] = _HOT
        if isinstance(self.action_space, spaces.Box):
            return observation, {}
        return observation, {"action_mask": np.array(state["mask"], np.int8)}

    def _log(self) -> Path:
        return self._folder / f"{os.getpid()}.log"


if not __package__:  # this is a check's own copy
    gymnasium.register(f"{__name__}-v0", entry_point=f"{__name__}:ChoicesEnv")
