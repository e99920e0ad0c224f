"""An env id with its options settled. Options are read here once, and the result is handed on."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cylinder_envs.core.game import Game
from cylinder_envs.core.parts import Observation, Reward, World, parts_of
from cylinder_envs.core.sticky import SHOW_PRESSED
from cylinder_envs.registry import make_game, move_limit, options_of, short_id
from cylinder_envs.support.errors import one_of, whole_number

if TYPE_CHECKING:
    from cylinder_envs.vector import CylinderVectorEnv

Array: TypeAlias = NDArray[Any]

MOVE_LIMIT = "max_episode_steps"
MAX_MOVE_LIMIT = 100_000


@dataclass(frozen=True)
class Task:
    env: str
    world: World
    observation: Observation
    reward: Reward
    move_limit: int
    game: Game = field(compare=False, repr=False)
    """The same three parts as their author wrote them, with the keys, starts and pictures."""

    @classmethod
    def of(cls, env_id: str, options: Mapping[str, Any] | None = None, start: Any = None) -> "Task":
        """The options are those of `gymnasium.make`: the game's, and `max_episode_steps`."""
        options = with_start(env_id, options or {}, start)
        limit = options.pop(MOVE_LIMIT, None)
        task = cls.holding(env_id, make_game(env_id, options))
        if limit is None:
            return task
        return replace(task, move_limit=whole_number(MOVE_LIMIT, limit, 1, MAX_MOVE_LIMIT))

    @classmethod
    def holding(cls, env_id: str, game: Game) -> "Task":
        return cls(short_id(env_id), *parts_of(game), move_limit(env_id, game.options), game)

    @property
    def is_in_the_dark(self) -> bool:
        """Whether part of the state is hidden from the player, who then has only his own past."""
        return self.world.hides_state and not self.observation.reveal

    @property
    def limit_option(self) -> dict[str, int]:
        """What `gymnasium.make` must be told, if the move limit is not the game's own."""
        is_own = self.move_limit == move_limit(self.env, self.game.options)
        return {} if is_own else {MOVE_LIMIT: self.move_limit}

    def presented(self, **changes: Any) -> "Task":
        """The same world, observed or rewarded in another way."""
        shown = self.observation.options | {"reward": self.reward.name}
        if self.world.sticky or self.observation.shows_pressed:
            shown[SHOW_PRESSED] = self.observation.shows_pressed
        for name in changes:
            one_of("option of the observation or reward", name, shown)
        if changes.items() <= shown.items():
            return self
        if changes.get("observation", "features") != "features":  # aids add to features alone
            shown = {name: v for name, v in shown.items() if name not in self.observation.aids}
        changed = Task.of(self.env, {**self.world.options, **shown, **changes})
        return replace(changed, move_limit=self.move_limit)

    def seen_raw(self, reveal: bool = False, pressed: bool = False) -> "Task":
        """The same world, observed as the fields of the screen or, with `reveal`, of the state.

        With `pressed`, the key that was pressed follows them if keys can stick.
        """
        hidden = {"reveal": reveal} if self.world.hides_state else {}
        if self.world.sticky or self.observation.shows_pressed:
            hidden[SHOW_PRESSED] = pressed and self.world.sticky > 0
        return self.presented(observation="raw", reward="moves", **hidden)

    def self_contained(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Some of the options that made it, as JSON with the content of any file that they name."""
        return {name: self.game.options.get(name, value) for name, value in options.items()}

    def vector_env(self, num_envs: int, **settings: Any) -> "CylinderVectorEnv":
        from cylinder_envs.vector import CylinderVectorEnv  # loads Numba

        return CylinderVectorEnv(self.game, num_envs, self.move_limit, **settings)

    def draw_starts(self, count: int, seed: "int | np.random.Generator") -> Array:
        """Start numbers drawn by a seed. A longer draw begins with the shorter one."""
        starts = self.world.starts
        places = np.random.default_rng(seed).integers(len(starts), size=count)
        return starts.start + starts.step * places

    def all_starts(self) -> Array:
        return numbers_in(self.world.starts)


def numbers_in(numbers: range | Array) -> Array:
    """NumPy would read a range one number at a time."""
    return (
        np.arange(numbers.start, numbers.stop, numbers.step)
        if isinstance(numbers, range)
        else numbers
    )


def with_start(env_id: str, options: Mapping[str, Any], start: Any) -> dict[str, Any]:
    """A game that takes `start` as an option may settle other options by it."""
    is_an_option = start is not None and "start" in options_of(env_id)
    return {**options, "start": start} if is_an_option else dict(options)
