"""The single environment: any game behind Gymnasium's `Env`, in plain Python."""

from functools import cache
from typing import Any, Generic

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from cylinder_envs import chance
from cylinder_envs.errors import one_of, whole_number
from cylinder_envs.fields import State
from cylinder_envs.game import NO_ACTION, WON, Game
from cylinder_envs.registry import build_game
from cylinder_envs.render.modes import RENDER_METADATA, Renderer
from cylinder_envs.trail import Trail


@cache
def _mask_array(useful: tuple[bool, ...]) -> NDArray[np.int8]:
    """Copying a kept array is several times faster than converting a tuple."""
    return np.array(useful, dtype=np.int8)


class CylinderEnv(gymnasium.Env[Any, Any], Generic[State]):
    """One game. The move limit is Gymnasium's `TimeLimit`, which `gymnasium.make` adds."""

    metadata = RENDER_METADATA

    def __init__(self, game: str, render_mode: str | None = None, **options: Any) -> None:
        self.game: Game[State] = build_game(game, options)
        self.action_space = spaces.Discrete(len(self.game.keys))
        self.observation_space = space = self.game.observer.space
        self.render_mode = render_mode
        self._renderer = Renderer(self.game, render_mode)
        self._payoffs = self.game.payoffs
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
        stream, luck = chance.draw(
            self._current_stream() if seed is None else chance.scramble(seed)
        )
        start = options.get("start") if options else None
        state = self.game.start_for(start, luck)

        super().reset(seed=seed)
        self._stream, self._stream_source = stream, self.np_random
        return self._show(state, self._begin(state), won=False)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        game = self.game
        if type(action) is not int or not 0 <= action < len(game.keys):
            action = whole_number("action", action, 0, len(game.keys) - 1)
        if not self._in_play:
            raise gymnasium.error.ResetNeeded("No episode is in play: call reset() first.")

        state, event = game.rules.move(game.setup, self._state, action)
        screen = game.rules.screen(game.setup, state)
        if game.observer.note:
            event = game.observer.note(game.setup, screen, self._notes, action, event)
        if self._trail:
            self._trail.play(action)
        won = event == WON
        self._state, self._in_play = state, not won
        observation, info = self._show(state, screen, won)
        return observation, self._payoffs[event], won, False, info

    def action_masks(self) -> NDArray[np.bool_]:
        """Which actions the screen shows to do something, as MaskablePPO asks for it."""
        rules, setup = self.game.rules, self.game.setup
        return np.array(rules.useful(setup, rules.screen(setup, self.state)))

    def render(self) -> Any:
        if self._state is None:
            raise gymnasium.error.ResetNeeded("There is nothing to draw before the first reset().")
        return self._renderer.render([self._trail])[0] if self._trail else None

    def _current_stream(self) -> int:
        """The stream in use, or a new one if `np_random` is unseeded or has been replaced."""
        if self._stream_source is self.np_random:
            return self._stream
        return int(self.np_random.integers(chance.SPAN))

    def _begin(self, state: State) -> Any:
        """Put the player in `state` with no past, and return his screen."""
        game = self.game
        self._state, self._in_play = state, True
        self._notes = bytearray(game.observer.notes_size)
        self._trail = Trail(game, state) if self.render_mode else None
        screen = game.rules.screen(game.setup, state)
        if game.observer.note:
            game.observer.note(game.setup, screen, self._notes, NO_ACTION, NO_ACTION)
        return screen

    def _show(self, state: State, screen: Any, won: bool) -> tuple[Any, dict[str, Any]]:
        game = self.game
        row = self._blank_row.copy()
        if game.observer.write:
            game.observer.write(game.setup, screen, self._notes, row)
        if game.observer.reveal:
            game.observer.reveal(game.setup, state, row)
        if self.render_mode == "human":
            self.render()
        mask = _mask_array(game.rules.useful(game.setup, screen)).copy()
        return row[0] if self._is_index else row, {"action_mask": mask, "is_success": won}
