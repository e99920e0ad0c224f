"""The single environment: any game behind Gymnasium's `Env`, in plain Python."""

from functools import cached_property, partial
from typing import Any, Generic, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from cylinder_envs.core import rng, sticky
from cylinder_envs.core.game import Game
from cylinder_envs.core.label import labelled
from cylinder_envs.core.parts import parts_of
from cylinder_envs.core.rules import NO_ACTION, WON
from cylinder_envs.core.state import State, flatten, unflatten
from cylinder_envs.core.trail import Trail, view_of
from cylinder_envs.core.transitions import IndexedGame, Outcomes
from cylinder_envs.registry import build_game
from cylinder_envs.render.modes import MODES, Renderer, render_metadata
from cylinder_envs.support.conventions import NoStateError
from cylinder_envs.support.errors import CylinderError, one_of, quoted, whole_number

_Step = tuple[Any, float, bool, bool, dict[str, Any]]
_PYGAME_ARROWS = {"right": 0x4000004F, "left": 0x40000050, "down": 0x40000051, "up": 0x40000052}


class _MaskArrays(dict[tuple[bool, ...], NDArray[np.int8]]):
    """Copying a kept array is several times faster than converting a tuple."""

    def __missing__(self, useful: tuple[bool, ...]) -> NDArray[np.int8]:
        return self.setdefault(useful, np.array(useful, dtype=np.int8))


_MASKS = _MaskArrays()


class SavedState(NamedTuple):
    """What `clone_state` gives. It compares and hashes, so a search can tell repeated positions."""

    state: Any
    notes: bytes
    pressed: int
    in_play: bool


class CylinderEnv(gymnasium.Env[Any, Any], Generic[State]):
    """One game. The move limit is Gymnasium's `TimeLimit`, which `gymnasium.make` adds."""

    metadata = render_metadata()  # `gymnasium.make` reads the class's

    def __init__(
        self, game: str | Game[State], render_mode: str | None = None, **options: Any
    ) -> None:
        self.game: Game[State] = game if isinstance(game, Game) else build_game(game, options)
        self._world, observation, reward = parts_of(self.game)
        self._observer, self._payoffs = observation.observer, reward.payoffs
        self._display = observation.display if observation.shows_pressed else None
        self._threshold = sticky.threshold_of(self._world.sticky)
        self._is_sticky = self._world.sticky > 0
        self._slips, self.pressed = 0, NO_ACTION
        """The key that was really pressed last."""
        self.action_space = spaces.Discrete(self._world.action_count)
        self.observation_space = space = labelled(observation.space, self.game)
        self.metadata = render_metadata()
        self._is_index = isinstance(space, spaces.Discrete)
        self._row_form = space.shape or 1, space.dtype
        self._lay_out()
        self._stream = 0
        self._stream_source: np.random.Generator | None = None
        self._state: State | None = None
        self._trail: Trail[State] | None = None
        self._in_play = False
        self._renderer = Renderer(partial(view_of, self.game), None)
        self.render_mode = render_mode

    @property
    def render_mode(self) -> str | None:
        """If it is first set during an episode, that is drawn as if it began there."""
        return self._renderer.mode

    @render_mode.setter
    def render_mode(self, mode: str | None) -> None:
        self._renderer.mode = None if mode is None else one_of("render_mode", mode, MODES)
        if mode is None:
            self._trail = None
        elif self._trail is None and self._state is not None:
            self._trail = Trail(self.game, self._state)

    @property
    def state(self) -> State:
        """The whole truth, hidden parts included. Setting it takes anything `start` does."""
        if self._state is None:
            raise NoStateError("There is no state before the first reset().")
        return self._state

    @state.setter
    def state(self, state: Any) -> None:
        state, pressed = self.game.read_start(state), self.pressed
        may_stick = self._world.sticky and self._in_play and pressed != NO_ACTION
        if may_stick and state != self._state:
            raise CylinderError(
                "With sticky keys, a state does not say which key may stick. Use clone_state() and "
                "restore_state(), or begin an episode with reset(options={'start': ...})."
            )
        self._begin(state)
        self.pressed = pressed if may_stick else NO_ACTION

    def clone_state(self) -> SavedState:
        """All that decides how play goes on, but for the random generator."""
        return SavedState(self.state, bytes(self._notes), self.pressed, self._in_play)

    def restore_state(self, saved: SavedState) -> None:
        """Goes back to a cloned state. Slips are drawn afresh, and a picture begins there."""
        if not isinstance(saved, SavedState) or len(saved.notes) != self._observer.notes_size:
            raise CylinderError(f"Give what clone_state() gave in this env, not {quoted(saved)}.")
        self._begin(unflatten(flatten(saved.state), saved.state))  # NumPy's integers overflow
        self._notes, self.pressed, self._in_play = bytearray(saved.notes), *saved[2:]

    @cached_property
    def _indexed(self) -> IndexedGame:
        return IndexedGame(self.game)

    @property
    def P(self) -> Outcomes:  # noqa: N802
        """The whole model, as FrozenLake has it: `P[state][action]` lists the outcomes."""
        return self._indexed.outcomes

    @property
    def nS(self) -> int:  # noqa: N802
        return self._indexed.size

    @property
    def nA(self) -> int:  # noqa: N802
        return self._world.action_count

    @property
    def initial_state_distrib(self) -> NDArray[np.float64]:
        return self._indexed.start_distribution

    def action_mask(self, state: int) -> NDArray[np.int8]:
        """The mask in a state of `P`, as Taxi gives it."""
        return np.array(self._indexed.action_mask(state), np.int8)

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
        self._slips = drawn
        return self.begin_at(state)

    def begin_at(self, state: State) -> tuple[Any, dict[str, Any]]:
        """Begins an episode as `reset` does, but checks nothing and draws no random number."""
        observation, _, _, _, info = self._show(state, self._begin(state), 0.0, won=False)
        return observation, info

    def step(self, action: Any) -> _Step:
        setup, move, screen_of, note, aids, action_count = self._for_moving
        if type(action) is not int or not 0 <= action < action_count:
            action = whole_number("action", action, 0, action_count - 1)
        if not self._in_play:
            raise gymnasium.error.ResetNeeded("No episode is in play: call reset() first.")

        pressed = action
        if self._is_sticky:
            self._slips, pressed = sticky.press(self._slips, self._threshold, self.pressed, action)
        state, event = move(setup, self._state, pressed)
        screen = screen_of(setup, state)
        if note:
            event = note(aids, screen, self._notes, pressed, event)
        if self._trail:
            self._trail.play(action, pressed)
        won = event == WON
        self._state, self._in_play, self.pressed = state, not won, pressed
        return self._show(state, screen, self._payoffs[event], won)

    def action_masks(self) -> NDArray[np.bool_]:
        """Which actions the screen shows to do something, as MaskablePPO asks for it."""
        rules, setup = self._world.rules, self._world.setup
        return np.array(rules.useful(setup, rules.screen(setup, self.state)))

    def render(self) -> Any:
        if self._state is None:
            raise gymnasium.error.ResetNeeded("There is nothing to draw before the first reset().")
        if self._trail is None:
            return None
        return self._renderer.render([self._trail], self.metadata["render_fps"])[0]

    def get_keys_to_action(self) -> dict[tuple[int], int]:
        """The action for each of pygame's key codes, as `gymnasium.utils.play` asks for it."""
        keys = enumerate(self.game.keys)
        typed = {(ord(key.lower()),): action for action, key in keys if len(key) == 1}
        return typed | {(_PYGAME_ARROWS[way],): action for action, way in self.game.arrows.items()}

    def _current_stream(self) -> int:
        """The stream in use, or a new one if `np_random` is unseeded or has been replaced."""
        if self._stream_source is self.np_random:
            return self._stream
        return int(self.np_random.integers(rng.SPAN))

    def _begin(self, state: State) -> Any:
        """Put the player in `state` with no past, and return his screen."""
        world, observer = self._world, self._observer
        self._state, self._in_play, self.pressed = state, True, NO_ACTION
        self._notes = bytearray(observer.notes_size)
        self._trail = Trail(self.game, state) if self._renderer.mode else None
        screen = world.rules.screen(world.setup, state)
        if observer.note:
            observer.note(observer.setup, screen, self._notes, NO_ACTION, NO_ACTION)
        return screen

    def _show(self, state: State, screen: Any, reward: float, won: bool) -> _Step:
        setup, useful, write, reveal, aids, shape, dtype = self._for_showing
        row, display = np.zeros(shape, dtype), self._display
        own_part = row[display.own_part(display.span)] if display else row
        if write:
            write(aids, screen, self._notes, own_part)
        if reveal:
            reveal(aids, state, own_part)
        if display:
            display.write(display.span, self.pressed, row)
        if self._trail and self._renderer.mode == "human":
            self.render()
        info = {"action_mask": _MASKS[useful(setup, screen)].copy(), "is_success": won}
        if self._is_sticky:
            info[sticky.PRESSED] = self.pressed
        return row[0] if self._is_index else row, reward, won, False, info

    def _lay_out(self) -> None:
        """A step unpacks two plain tuples far sooner than it would look up each of their items."""
        (_, move, screen, useful), setup = self._world.rules, self._world.setup
        _, write, reveal, note, _, aids = self._observer
        self._for_moving = setup, move, screen, note, aids, self._world.action_count
        self._for_showing = setup, useful, write, reveal, aids, *self._row_form

    def __getstate__(self) -> dict[str, Any]:
        """Only the world knows how to pickle its rules."""
        return vars(self) | {"_for_moving": None, "_for_showing": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._lay_out()
