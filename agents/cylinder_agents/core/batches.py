"""Episodes played side by side. Those of our games are compiled only when there are many."""

from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cylinder_envs.compiled.on_demand import Allowance
from cylinder_envs.core.game import Game
from cylinder_envs.core.rules import NO_ACTION
from cylinder_envs.core.sticky import PRESSED, press, threshold_of
from cylinder_envs.env import CylinderEnv, SavedState

if TYPE_CHECKING:
    from cylinder_envs.vector import CylinderVectorEnv

Array: TypeAlias = NDArray[Any]
Starts: TypeAlias = Array | list[Any]
"""Start numbers, or states."""

_REMEMBERED = 1 << 14


class Step(NamedTuple):
    observations: Array
    masks: Array
    rewards: Array
    terminations: Array
    outcomes: Array
    """What chance made of each action: the key that was pressed, or an outcome of a table."""


class Batch(Protocol):
    """Episodes that are played side by side. A step may overwrite the arrays of the last one."""

    def begin(self, starts: Starts, seeds: Array) -> tuple[Array, Array]:
        """The first observations and masks. A seed decides all the chance in its episode."""

    def step(self, actions: Array) -> Step:
        """What it gives for an episode that has ended means nothing."""

    @property
    def states(self) -> list[Any]: ...


class CompiledBatch:
    def __init__(self, envs: "CylinderVectorEnv") -> None:
        self._envs = envs

    def begin(self, starts: Starts, seeds: Array) -> tuple[Array, Array]:
        if isinstance(starts, list):
            observations, info = self._envs.reset(options={"starts": starts})
        else:
            observations, info = self._envs.reset_to(starts)
        self._envs.seed_slips(seeds)
        return observations, info["action_mask"].view(np.bool_)

    def step(self, actions: Array) -> Step:
        observations, rewards, won, _, info = self._envs.step(actions)
        masks = info["action_mask"].view(np.bool_)
        return Step(observations, masks, rewards, won, info.get(PRESSED, actions))

    @property
    def states(self) -> list[Any]:
        return list(self._envs.states)


class _Position(NamedTuple):
    """Where an episode stands, and what the move that led there gave."""

    saved: SavedState
    observation: Any
    mask: Array
    reward: float = 0.0


class BatchOnDemand:
    """Plays in a single env, and remembers each move's outcome, until the allowance is spent.

    The compiled batch then takes over, in the middle of the episodes too: it replays their moves.
    """

    def __init__(self, game: Game, allowance: Allowance, compiled: Callable[[], Batch]) -> None:
        env = CylinderEnv[Any](game)

        @lru_cache(_REMEMBERED)
        def at(state: Any) -> _Position:
            observation, info = env.begin_at(state)
            return _Position(env.clone_state(), observation, info["action_mask"])

        @lru_cache(_REMEMBERED)
        def after(saved: SavedState, pressed: int) -> _Position:
            env.restore_state(saved._replace(pressed=NO_ACTION))  # so no other key can stick
            observation, reward, _, _, info = env.step(pressed)
            return _Position(env.clone_state(), observation, info["action_mask"], reward)

        self._game, self._at, self._after = game, at, after
        self._threshold = threshold_of(game.sticky_keys.chance)
        self._allowance, self._make_compiled = allowance, compiled
        self._compiled: Batch | None = None

    def begin(self, starts: Starts, seeds: Array) -> tuple[Array, Array]:
        def begin_some(episodes: slice) -> None:
            if isinstance(starts, list):
                states = map(self._game.read_start, starts[episodes])
            else:
                states = map(self._game.start_at, starts[episodes].tolist())
            self._positions += map(self._at, states)

        self._begun, self._slips = (starts.copy(), seeds.copy()), seeds.tolist()
        self._positions: list[_Position] = []
        self._actions: list[Array] = []
        if self._allowance.spend(begin_some, len(starts)) < len(starts):
            return self._take_over()
        return self._shown()

    def step(self, actions: Array) -> Step:
        def step_some(episodes: slice) -> None:
            for n in range(episodes.start, episodes.stop):
                saved = positions[n].saved
                if threshold:
                    slips[n], keys[n] = press(slips[n], threshold, saved.pressed, keys[n])
                if saved.in_play:
                    positions[n] = after(saved, keys[n])

        if not self._compiled:
            positions, slips, keys = self._positions, self._slips, actions.tolist()
            threshold, after = self._threshold, self._after
            if self._allowance.spend(step_some, len(keys)) == len(keys):
                self._actions.append(actions.copy())
                rewards = np.array([each.reward for each in positions], np.float64)
                won = np.array([not each.saved.in_play for each in positions])
                return Step(*self._shown(), rewards, won, np.array(keys, np.int64))
            self._take_over()
        assert self._compiled
        return self._compiled.step(actions)

    @property
    def states(self) -> list[Any]:
        if self._compiled:
            return self._compiled.states
        return [each.saved.state for each in self._positions]

    def _shown(self) -> tuple[Array, Array]:
        _, observations, masks, _ = zip(*self._positions, strict=True)
        return np.array(observations), np.array(masks).view(np.bool_)

    def _take_over(self) -> tuple[Array, Array]:
        self._compiled = self._compiled or self._make_compiled()
        first = self._compiled.begin(*self._begun)
        for actions in self._actions:
            self._compiled.step(actions)
        return first
