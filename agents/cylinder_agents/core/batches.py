"""Episodes played side by side. Those of our games are compiled only when there are many."""

from collections.abc import Callable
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

_REMEMBERED = 1 << 14  # positions
_UNTRIED = -1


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


class _Positions:
    """Numbers the positions that a single env has shown, and keeps the moves that it has tried."""

    def __init__(self, env: CylinderEnv[Any]) -> None:
        space, keys = env.observation_space, (len(env.game.keys),)
        fields: list[Any] = [
            ("observation", space.dtype, space.shape),
            ("mask", np.bool_, keys),
            ("won", np.bool_),
            ("after", np.intp, keys),
            ("rewards", np.float64, keys),
        ]
        self.rows = np.empty(64, np.dtype(fields, align=True))
        self.saved: list[SavedState] = []
        self._env = env
        self._numbers: dict[SavedState, int] = {}
        self._starts: dict[Any, int] = {}

    def number(self, saved: SavedState, observation: Any, mask: Array) -> int:
        number = self._numbers.setdefault(saved, len(self.saved))
        if number == len(self.saved):
            if number == len(self.rows):
                self.rows = self.rows.take(np.arange(2 * number), mode="wrap")
            after = _UNTRIED if saved.in_play else number
            self.rows[number] = observation, mask, not saved.in_play, after, 0
            self.saved.append(saved)
        return number

    def start(self, state: Any) -> int:
        if state not in self._starts:
            observation, info = self._env.begin_at(state)
            saved = self._env.clone_state()
            self._starts[state] = self.number(saved, observation, info["action_mask"])
        return self._starts[state]

    def try_move(self, number: int, key: int) -> None:
        env = self._env
        env.restore_state(self.saved[number]._replace(pressed=NO_ACTION))  # so no key can stick
        observation, reward, _, _, info = env.step(key)
        after = self.number(env.clone_state(), observation, info["action_mask"])
        self.rows["after"][number, key], self.rows["rewards"][number, key] = after, reward


class BatchOnDemand:
    """Plays in a single env, and remembers each move's outcome, until the allowance is spent.

    The compiled batch then takes over, in the middle of the episodes too: it replays their moves.
    """

    def __init__(self, game: Game, allowance: Allowance, compiled: Callable[[], Batch]) -> None:
        self._game, self._env = game, CylinderEnv[Any](game)
        self._known = _Positions(self._env)
        self._threshold = threshold_of(game.sticky_keys.chance)
        self._allowance, self._make_compiled = allowance, compiled
        self._compiled: Batch | None = None

    def begin(self, starts: Starts, seeds: Array) -> tuple[Array, Array]:
        def begin_some(episodes: slice) -> None:
            if isinstance(starts, list):
                states = map(self._game.read_start, starts[episodes])
            else:
                states = map(self._game.start_at, starts[episodes].tolist())
            self._here[episodes] = list(map(self._known.start, states))

        self._begun, self._slips = (starts.copy(), seeds.copy()), seeds.tolist()
        self._here: Array = np.zeros(len(starts), np.intp)
        self._actions: list[Array] = []
        if not self._can_afford(begin_some, len(starts)):
            return self._take_over()
        return self._shown()

    def step(self, actions: Array) -> Step:
        if not self._compiled:
            if step := self._step_in_python(actions.astype(np.int64)):
                self._actions.append(actions.astype(np.min_scalar_type(len(self._game.keys))))
                return step
            self._take_over()
        assert self._compiled
        return self._compiled.step(actions)

    @property
    def states(self) -> list[Any]:
        if self._compiled:
            return self._compiled.states
        return [self._known.saved[number].state for number in self._here.tolist()]

    def _step_in_python(self, keys: Array) -> Step | None:
        """Only a move that is new costs time in the env. Gives None once the allowance is spent."""

        def press_some(episodes: slice) -> None:
            last_keys = (known.saved[number].pressed for number in here[episodes].tolist())
            choices = zip(self._slips[episodes], last_keys, keys[episodes].tolist(), strict=True)
            made = [press(slips, self._threshold, last, key) for slips, last, key in choices]
            self._slips[episodes], keys[episodes] = zip(*made, strict=True)

        def try_some(moves: slice) -> None:
            for move in untried[moves]:
                known.try_move(*move)

        if len(self._known.saved) > _REMEMBERED + len(keys):
            self._forget()
        known, here = self._known, self._here
        if self._threshold and not self._can_afford(press_some, len(keys)):
            return None
        is_new = known.rows["after"][here, keys] == _UNTRIED
        untried = list({*zip(here[is_new].tolist(), keys[is_new].tolist(), strict=True)})
        if untried and not self._can_afford(try_some, len(untried)):
            return None
        rewards, self._here = known.rows["rewards"][here, keys], known.rows["after"][here, keys]
        return Step(*self._shown(), rewards, known.rows["won"][self._here], keys)

    def _can_afford(self, work: Callable[[slice], None], rows: int) -> bool:
        return bool(self._allowance) and self._allowance.spend(work, rows) == rows

    def _shown(self) -> tuple[Array, Array]:
        return self._known.rows["observation"][self._here], self._known.rows["mask"][self._here]

    def _forget(self) -> None:
        """All but where the episodes stand, so that the positions do not grow without end."""
        saved = [self._known.saved[number] for number in self._here.tolist()]
        shown, self._known = self._shown(), _Positions(self._env)
        self._here = np.array(list(map(self._known.number, saved, *shown)), np.intp)

    def _take_over(self) -> tuple[Array, Array]:
        self._compiled = self._compiled or self._make_compiled()
        first = self._compiled.begin(*self._begun)
        for actions in self._actions:
            self._compiled.step(actions)
        return first
