"""A task is an env with its options settled. They are read once, and the result is handed on."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
from gymnasium import Space

from cylinder_agents.core.batches import Array as Array
from cylinder_agents.core.batches import Batch as Batch
from cylinder_agents.core.batches import BatchOnDemand, CompiledBatch
from cylinder_agents.core.batches import Starts as Starts
from cylinder_agents.core.batches import Step as Step
from cylinder_envs.compiled.observing import Observations
from cylinder_envs.compiled.on_demand import Allowance
from cylinder_envs.core.game import Game
from cylinder_envs.core.parts import Observation, Reward, World, parts_of
from cylinder_envs.core.rules import WON
from cylinder_envs.core.sticky import SHOW_PRESSED, STICKY
from cylinder_envs.core.transitions import END as END
from cylinder_envs.registry import MAX_MOVE_LIMIT as MAX_MOVE_LIMIT
from cylinder_envs.registry import make_game, move_limit, options_of, short_id
from cylinder_envs.support.errors import CylinderError, one_of, quoted, whole_number

if TYPE_CHECKING:
    from cylinder_envs.vector import CylinderVectorEnv

Observe: TypeAlias = Callable[[Array, Array], tuple[Array, Array]]
"""(the fields of some states, the last key in each) -> their observations and action masks."""

MOVE_LIMIT = "max_episode_steps"

_PYTHON_SECONDS = 1.5  # a quarter of the time to compile a batch, and twice that to load one


class FiniteTask(ABC):
    """What scores and diagnoses need of an env, whether it is one of our games or has a table."""

    env: str
    move_limit: int
    """Where play is stopped."""

    @property
    def horizon(self) -> int | None:
        """The moves that count in a score. None if the env has no limit of its own."""
        return self.move_limit

    @property
    @abstractmethod
    def keys(self) -> tuple[str, ...]:
        """The name of each action."""

    @property
    @abstractmethod
    def observation_space(self) -> Space[Any]: ...

    @property
    @abstractmethod
    def observes(self) -> str:
        """The observation in words."""

    @property
    @abstractmethod
    def options(self) -> dict[str, Any]:
        """The keywords for `gymnasium.make`."""

    @property
    @abstractmethod
    def changed_options(self) -> dict[str, Any]:
        """Those that differ from the id's own."""

    @property
    @abstractmethod
    def world_options(self) -> Mapping[str, Any]:
        """All that decides how play goes, whatever is shown and paid."""

    @property
    @abstractmethod
    def reward_name(self) -> str: ...

    @property
    @abstractmethod
    def possible_rewards(self) -> tuple[Array, Array]:
        """Those of the moves that go on, and those of the moves that end an episode."""

    @property
    @abstractmethod
    def has_chance(self) -> bool:
        """Whether the same start and actions can give different episodes."""

    @property
    def is_partially_observed(self) -> bool:
        """Whether part of the state is hidden from the player, who then has only his own past."""
        return False

    @property
    @abstractmethod
    def starts(self) -> range | Array:
        """The start numbers, in order."""

    @property
    def start_chances(self) -> Array | None:
        """None if the starts are equally likely."""
        return None

    @abstractmethod
    def start_at(self, number: int) -> Any: ...

    @abstractmethod
    def write_start(self, state: Any) -> Any:
        """A state as a JSON value."""

    @abstractmethod
    def draw_starts(self, count: int, seed: "int | np.random.Generator") -> Array:
        """Start numbers drawn by a seed. A longer draw begins with the shorter one."""

    @abstractmethod
    def batch(self, count: int) -> Batch: ...

    @abstractmethod
    def observer(self) -> Observe: ...

    @abstractmethod
    def rewards_along(self, starts: list[Any], outcomes: Array) -> Array:
        """Episodes by moves: the rewards, with anything at all after an episode's end."""

    @abstractmethod
    def seen_raw(self, reveal: bool = False, pressed: bool = False) -> Self:
        """The same env, observed as the fields of the screen or, with `reveal`, of the state.

        With `pressed`, the key that was pressed follows them if keys can stick.
        """

    @abstractmethod
    def indexed(self) -> Self:
        """The same env, observed as one number."""

    @abstractmethod
    def paying(self, reward: str) -> Self:
        """The same env, with the reward of this name."""

    @abstractmethod
    def stopped_after(self, moves: int) -> Self: ...

    @property
    def action_count(self) -> int:
        return len(self.keys)

    def all_starts(self) -> Array:
        return numbers_in(self.starts)


@dataclass(frozen=True)
class Task(FiniteTask):
    """One of our games."""

    env: str
    world: World
    observation: Observation
    reward: Reward
    move_limit: int
    game: Game = field(compare=False, repr=False)
    """The same three parts as their author wrote them, with the keys, starts and pictures."""

    @classmethod
    def of(cls, env_id: str, options: Mapping[str, Any] | None = None, start: Any = None) -> Self:
        """The options are those of `gymnasium.make`: the game's, and `max_episode_steps`."""
        options = with_start(env_id, options or {}, start)
        limit = options.pop(MOVE_LIMIT, None)
        task = cls.holding(env_id, make_game(env_id, options))
        if limit is None:
            return task
        return replace(task, move_limit=whole_number(MOVE_LIMIT, limit, 1, MAX_MOVE_LIMIT))

    @classmethod
    def holding(cls, env_id: str, game: Game) -> Self:
        return cls(short_id(env_id), *parts_of(game), move_limit(env_id, game.options), game)

    @property
    def keys(self) -> tuple[str, ...]:
        return self.game.keys

    @property
    def observation_space(self) -> Space[Any]:
        return self.observation.space

    @property
    def observes(self) -> str:
        return str(self.observation)

    @property
    def options(self) -> dict[str, Any]:
        return self.game.options | self.limit_option

    @property
    def changed_options(self) -> dict[str, Any]:
        usual = {}
        with suppress(TypeError, CylinderError):  # a game may have an option with no default
            usual = make_game(self.env).options
        return {name: value for name, value in self.options.items() if usual.get(name) != value}

    @property
    def world_options(self) -> Mapping[str, Any]:
        return self.world.options

    @property
    def reward_name(self) -> str:
        return self.reward.name

    @property
    def possible_rewards(self) -> tuple[Array, Array]:
        return np.unique(self.reward.payoffs[WON + 1 :]), np.array([self.reward.payoffs[WON]])

    @property
    def has_chance(self) -> bool:
        return self.world.sticky > 0

    @property
    def is_partially_observed(self) -> bool:
        return self.world.hides_state and not self.observation.reveal

    @property
    def starts(self) -> range:
        return self.world.starts

    @property
    def limit_option(self) -> dict[str, int]:
        """What `gymnasium.make` must be told, if the move limit is not the game's own."""
        is_own = self.move_limit == move_limit(self.env, self.game.options)
        return {} if is_own else {MOVE_LIMIT: self.move_limit}

    def presented(self, **changes: Any) -> Self:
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
        changed = self.of(self.env, {**self.world.options, **shown, **changes})
        return replace(changed, move_limit=self.move_limit)

    def seen_raw(self, reveal: bool = False, pressed: bool = False) -> Self:
        hidden = {"reveal": reveal} if self.world.hides_state else {}
        if self.world.sticky or self.observation.shows_pressed:
            hidden[SHOW_PRESSED] = pressed and self.world.sticky > 0
        return self.presented(observation="raw", reward="moves", **hidden)

    def self_contained(self, options: Mapping[str, Any]) -> dict[str, Any]:
        """Some of the options that made it, as JSON with the content of any file that they name."""
        return {name: self.game.options.get(name, value) for name, value in options.items()}

    def vector_env(self, num_envs: int, **settings: Any) -> "CylinderVectorEnv":
        from cylinder_envs.vector import CylinderVectorEnv  # loads Numba

        _allowance(self.world, self.observation).end()
        return CylinderVectorEnv(self.game, num_envs, self.move_limit, **settings)

    def start_at(self, number: int) -> Any:
        return self.game.start_at(int(number))

    def write_start(self, state: Any) -> Any:
        return self.game.write_start(state)

    def draw_starts(self, count: int, seed: "int | np.random.Generator") -> Array:
        places = np.random.default_rng(seed).integers(len(self.starts), size=count)
        return self.starts.start + self.starts.step * places

    def batch(self, count: int) -> Batch:
        def compiled() -> Batch:
            return CompiledBatch(self.vector_env(count, copy=False))

        allowance = _allowance(self.world, self.observation)
        return BatchOnDemand(self.game, allowance, compiled) if allowance else compiled()

    def observer(self) -> Observe:
        observations = Observations(self.world, self.observation)
        return lambda fields, last_keys: observations.of(fields, pressed=last_keys)

    def rewards_along(self, starts: list[Any], outcomes: Array) -> Array:
        """The keys that were pressed are pressed again, in an env whose own never stick."""
        steady = Task.of(self.env, self.game.options | {STICKY: 0}) if self.has_chance else self
        batch = steady.stopped_after(outcomes.shape[1]).batch(len(starts))
        batch.begin(starts, np.zeros(len(starts), np.int64))
        return np.array([batch.step(np.maximum(keys, 0)).rewards.copy() for keys in outcomes.T]).T

    def indexed(self) -> Self:
        return self.presented(observation="index")

    def paying(self, reward: str) -> Self:
        return self.presented(reward=reward)

    def stopped_after(self, moves: int) -> Self:
        return replace(self, move_limit=moves)


@lru_cache(maxsize=256)
def _allowance(_world: World, _observation: Observation) -> Allowance:
    """Shared by all batches that would run the same compiled code."""
    return Allowance(_PYTHON_SECONDS)


def with_options(env: str, options: Mapping[str, Any]) -> str:
    """Such as 'Ladder-v0 with speed_sum=2, sticky=0.3'."""
    named = ", ".join(f"{name}={quoted(value)}" for name, value in options.items())
    return f"{env} with {named}" if named else env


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
