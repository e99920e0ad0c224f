"""Plays a live model in a copy of its own env, where that has wrappers that we do not know."""

import math
from copy import deepcopy
from functools import partial
from itertools import cycle
from typing import Any

import gymnasium
import numpy as np
from sb3_contrib.common.maskable.utils import get_action_masks, is_masking_supported
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecNormalize

from cylinder_agents.core.policy import Agent, Seeded, beginnings
from cylinder_agents.core.task import Array, Task
from cylinder_agents.learning.sb3.policies import Player
from cylinder_agents.learning.sb3.wrappers import Wrappers
from cylinder_agents.tables.wrappers import is_passive, wrappers_of
from cylinder_envs.core.rules import NO_ACTION
from cylinder_envs.core.state import unflatten
from cylinder_envs.env import CylinderEnv
from cylinder_envs.registry import env_spec
from cylinder_envs.support.errors import CylinderError

_EPISODES_AT_ONCE = 128
_WAY_FORWARD = "If that changes neither observations nor actions, pass model.policy instead."


def own_env_agent(name: str, player: Player, envs: Any, task: Task, wrapper: str) -> Agent:
    """`player` is the bare network, `envs` the model's env, and `wrapper` an unknown one in it."""
    policy = OwnEnvPolicy(player, envs, task, wrapper)
    return Agent(name, policy, task.seen_raw(reveal=True), asked=task)


class OwnEnvPolicy(Seeded):
    """Given a start, it lets the model play a whole episode, and then repeats the keys of that.

    So it must be told the whole state, though the model sees only what its wrappers show.
    """

    runs_users_code = True

    def __init__(self, player: Player, envs: Any, task: Task, wrapper: str) -> None:
        self._player, self._envs, self._task = player, envs, task
        self._cause = f"The model's env has the wrapper {wrapper}"
        self.inexact = f"{self._cause}, so it was played in a copy of that env."
        """Why no score of it may be called exact."""
        inner = envs.unwrapped
        if isinstance(inner, SubprocVecEnv) and Wrappers.around(inner).others:
            raise self._refusal("which must be in a DummyVecEnv to be played here")
        if task.world.sticky:
            raise self._refusal("which cannot be scored with sticky keys")
        self._copies = [self._copy()]

    def reseed(self, seed: int) -> None:
        super().reseed(seed)
        self._player.reseed(seed)
        self._copies = []  # their wrappers may have learned from earlier play

    def predict(
        self,
        observation: Array,
        state: Any = None,
        episode_start: Array | None = None,
        deterministic: bool = False,
    ) -> tuple[Array, Any]:
        """Its state has, for each episode, the keys that are still to come."""
        rows = np.atleast_2d(observation)
        begins = beginnings(len(rows), state, episode_start)
        keys = np.empty((len(rows), self._task.move_limit), np.int8) if state is None else state
        keys, new = keys.copy(), np.flatnonzero(begins)
        for first in range(0, len(new), _EPISODES_AT_ONCE):
            some = new[first : first + _EPISODES_AT_ONCE]
            keys[some] = self._play(rows[some], deterministic)
        actions, keys[:, 0] = keys[:, 0].astype(np.int64), NO_ACTION
        if (actions == NO_ACTION).any():
            raise self._refusal("which ends episodes or moves the player by itself")
        return actions.reshape(np.shape(observation)[:-1]), np.roll(keys, -1, axis=1)

    def _play(self, starts: Array, deterministic: bool) -> Array:
        """The keys of an episode from each start, with NO_ACTION after its end."""
        count = math.ceil(len(starts) / self._envs.num_envs)
        self._copies += [self._copy() for _ in range(len(self._copies), count)]
        copies = self._copies[:count]
        games = [game for copy in copies for game in copy.games]
        blank = self._task.world.blank_state()
        for game, fields in zip(games, cycle(starts.tolist())):
            game.start = unflatten(iter(fields), blank)
        for copy in copies:
            copy.begin(int(self.random.integers(1 << 31)))
        episodes, memory = [game.keys for game in games[: len(starts)]], None
        has_masks = is_masking_supported(copies[0].envs)
        for move in range(self._task.move_limit):
            seen = np.concatenate([copy.seen for copy in copies])
            masks = np.vstack([get_action_masks(c.envs) for c in copies]) if has_masks else None
            begins = np.full(len(games), move == 0)
            actions, memory = self._player.predict(seen, memory, begins, deterministic, masks)
            for copy, chosen in zip(copies, np.split(actions, count), strict=True):
                copy.step(chosen)
            if all(copy.is_over.all() for copy in copies):
                break
        keys = np.full((len(starts), self._task.move_limit), NO_ACTION, np.int8)
        for row, episode in zip(keys, episodes, strict=True):
            row[: len(episode)] = episode[: len(row)]
        return keys

    def _copy(self) -> "_Copy":
        try:
            return _Copy(self._envs, self._task)
        except TypeError as error:  # as for an open file
            raise self._refusal(f"and cannot be copied ({error})") from None

    def _refusal(self, trouble: str) -> CylinderError:
        return CylinderError(f"{self._cause}, {trouble}. {_WAY_FORWARD}")


class _Copy:
    """A `VecEnv` like the model's, which is never stepped itself, since training may go on."""

    def __init__(self, envs: Any, task: Task) -> None:
        inner = envs.unwrapped
        singles = inner.envs if isinstance(inner, DummyVecEnv) else [None] * inner.num_envs
        mode = None if inner.render_mode == "human" else inner.render_mode
        self.games = [_Game(task, mode) for _ in singles]
        makers = [partial(_rewrapped, *pair) for pair in zip(singles, self.games, strict=True)]
        self.envs = _rewrapped(envs, DummyVecEnv(list(makers)))

    def begin(self, seed: int) -> None:
        self.envs.seed(seed)
        self.seen, self.is_over = self.envs.reset(), np.zeros(len(self.games), np.bool_)

    def step(self, actions: Array) -> None:
        if not self.is_over.all():
            self.seen, _, ended, _ = self.envs.step(actions)
            self.is_over |= ended


class _Game(gymnasium.Wrapper[Any, Any, Any, Any]):
    """The bare env, which begins at `start` and lists the keys that reach it."""

    def __init__(self, task: Task, render_mode: str | None) -> None:
        super().__init__(
            CylinderEnv(env_spec(task.env).kwargs["game"], render_mode, **task.game.options)
        )
        self.start: Any = None
        self.keys: list[int] = []

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self.keys = []
        return self.env.reset(seed=seed, options={"start": self.start})

    def step(self, action: Any) -> Any:
        self.keys.append(int(action))
        return self.env.step(action)


def _rewrapped(env: Any, inner: Any) -> Any:
    """Copies of an env's wrappers around `inner`, but for the passive ones, which may write."""
    if env is None:  # only a DummyVecEnv has single envs at hand
        return inner
    below = env.unwrapped
    copies = {id(below): inner if isinstance(inner, DummyVecEnv) else inner.unwrapped}
    for layer in wrappers_of(env):
        copies[id(below)] = inner
        below = layer
        if is_passive(type(layer)):
            continue
        members = vars(layer).get("class_attributes")  # SB3's list of them cannot be copied
        inner = object.__new__(type(layer))
        copies |= {id(layer): inner, id(members): members}
        vars(inner).update(deepcopy(vars(layer), copies))
        if isinstance(inner, VecNormalize):
            inner.training = False
    return inner
