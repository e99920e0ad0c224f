"""The single environment: any game behind Gymnasium's `Env`, in plain Python."""

from functools import cache
from typing import Any, Generic

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from cylinder_envs.core import rng
from cylinder_envs.core.game import Game
from cylinder_envs.core.parts import parts_of
from cylinder_envs.core.rules import NO_ACTION, WON
from cylinder_envs.core.state import State
from cylinder_envs.core.trail import Trail
from cylinder_envs.registry import build_game
from cylinder_envs.render.modes import RENDER_METADATA, Renderer
from cylinder_envs.support.errors import one_of, whole_number


@cache
def _mask_array(useful: tuple[bool, ...]) -> NDArray[np.int8]:
    """Copying a kept array is several times faster than converting a tuple."""
    return np.array(useful, dtype=np.int8)


class CylinderEnv(gymnasium.Env[Any, Any], Generic[State]):
    """One game. The move limit is Gymnasium's `TimeLimit`, which `gymnasium.make` adds."""

    metadata = RENDER_METADATA

    def __init__(self, game: str, render_mode: str | None = None, **options: Any) -> None:
        self.game: Game[State] = build_game(game, options)
        self._world, observation, reward = parts_of(self.game)
        self._observer, self._payoffs = observation.observer, reward.payoffs
        self.action_space = spaces.Discrete(self._world.action_count)
        self.observation_space = space = observation.space
        self.render_mode = render_mode
        self._renderer = Renderer(self.game.view, render_mode)
        self._is_index = isinstance(space, spaces.Discrete)
        self._blank_row = np.zeros(space.shape or 1, space.dtype)
        self._stream = 0
        self._stream_source: np.random.Generator | None = None
        self._state: State | None = None
        self._trail: Trail[State] | None = None
        self._in_play = False

    @property
    def state(self) -> State:
        """The whole truth, hidden parts included. Setting it takes anything `start` does."""
        if self._state is None:
            raise gymnasium.error.ResetNeeded("There is no state before the first reset().")
        return self._state

    @state.setter
    def state(self, state: Any) -> None:
        self._begin(self.game.read_start(state))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        for name in options or ():
            one_of("reset option", name, ["start"])
        if seed is not None:
            seed = whole_number("seed", seed, 0)
        stream, drawn = rng.draw(self._current_stream() if seed is None else rng.scramble(seed))
        start = options.get("start") if options else None
        state = self.game.start_for(start, drawn)

        super().reset(seed=seed)
        self._stream, self._stream_source = stream, self.np_random
        return self._show(state, self._begin(state), won=False)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        world, observer = self._world, self._observer
        if type(action) is not int or not 0 <= action < world.action_count:
            action = whole_number("action", action, 0, world.action_count - 1)
        if not self._in_play:
            raise gymnasium.error.ResetNeeded("No episode is in play: call reset() first.")

        state, event = world.rules.move(world.setup, self._state, action)
        screen = world.rules.screen(world.setup, state)
        if observer.note:
            event = observer.note(observer.setup, screen, self._notes, action, event)
        if self._trail:
            self._trail.play(action)
        won = event == WON
        self._state, self._in_play = state, not won
        observation, info = self._show(state, screen, won)
        return observation, self._payoffs[event], won, False, info

    def action_masks(self) -> NDArray[np.bool_]:
        """Which actions the screen shows to do something, as MaskablePPO asks for it."""
        rules, setup = self._world.rules, self._world.setup
        return np.array(rules.useful(setup, rules.screen(setup, self.state)))

    def render(self) -> Any:
        if self._state is None:
            raise gymnasium.error.ResetNeeded("There is nothing to draw before the first reset().")
        return self._renderer.render([self._trail])[0] if self._trail else None

    def _current_stream(self) -> int:
        """The stream in use, or a new one if `np_random` is unseeded or has been replaced."""
        if self._stream_source is self.np_random:
            return self._stream
        return int(self.np_random.integers(rng.SPAN))

    def _begin(self, state: State) -> Any:
        """Put the player in `state` with no past, and return his screen."""
        world, observer = self._world, self._observer
        self._state, self._in_play = state, True
        self._notes = bytearray(observer.notes_size)
        self._trail = Trail(self.game, state) if self.render_mode else None
        screen = world.rules.screen(world.setup, state)
        if observer.note:
            observer.note(observer.setup, screen, self._notes, NO_ACTION, NO_ACTION)
        return screen

    def _show(self, state: State, screen: Any, won: bool) -> tuple[Any, dict[str, Any]]:
        world, observer = self._world, self._observer
        row = self._blank_row.copy()
        if observer.write:
            observer.write(observer.setup, screen, self._notes, row)
        if observer.reveal:
            observer.reveal(observer.setup, state, row)
        if self.render_mode == "human":
            self.render()
        mask = _mask_array(world.rules.useful(world.setup, screen)).copy()
        return row[0] if self._is_index else row, {"action_mask": mask, "is_success": won}
