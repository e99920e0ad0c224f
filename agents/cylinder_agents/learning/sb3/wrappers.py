"""The wrappers around a live model's env, told apart by their classes."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import gymnasium
from gymnasium import wrappers
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecCheckNan,
    VecEnvWrapper,
    VecFrameStack,
    VecMonitor,
    VecNormalize,
    VecVideoRecorder,
)

from cylinder_agents.core.table import TableTask
from cylinder_envs import RecordEpisodes

PASSIVE = (
    Monitor,
    RecordEpisodes,
    VecCheckNan,
    VecMonitor,
    VecVideoRecorder,
    wrappers.HumanRendering,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.RecordVideo,
    wrappers.RenderCollection,
    wrappers.TimeLimit,
)
"""These change no observation, action or reward."""

_OF_REWARDS = (wrappers.ClipReward, wrappers.NormalizeReward, wrappers.TransformReward)
_BY_NAME: dict[str, type] = {kind.__name__: kind for kind in (*PASSIVE, *_OF_REWARDS)}
_LIMIT = "_max_episode_steps"
_PLAY = ("reset", "step", "step_async", "step_wait", "action_masks")


@dataclass
class Wrappers:
    """What stood between a model and its game."""

    statistics: VecNormalize | None = None
    frame_stack: int | None = None
    """None if it is not known."""
    move_limit: int | None = None
    changing: list[str] = field(default_factory=list)
    """The names of all that may change something, if only the reward."""
    others: list[str] = field(default_factory=list)
    """The names of those whose effect on play is not known."""

    @classmethod
    def around(cls, envs: Any) -> "Wrappers":
        found = cls()
        for layer in layers_of(envs)[:-1]:
            if found.statistics is None and _plays_as(type(layer), VecNormalize):
                found.statistics = layer
            elif found.frame_stack is None and _plays_as(type(layer), VecFrameStack):
                found.frame_stack = layer.stacked_obs.n_stack
            else:
                found.add(type(layer))
        found.frame_stack = found.frame_stack or 1
        inner = envs.unwrapped
        for kind in _single_wrappers(inner):
            found.add(kind)
        found.move_limit = _move_limit(inner)
        return found

    def beyond(self, task: TableTask) -> list[str]:
        """Those that may change something, and that this env was not given with."""
        return [name for name in self.changing if name not in task.wrappers]

    def add(self, wrapper: type | str) -> None:
        """A class, or the name of one that is in another process or in a config."""
        kind = _BY_NAME.get(wrapper.rpartition(".")[2]) if isinstance(wrapper, str) else wrapper
        if kind in PASSIVE:
            return
        self.changing.append(name := getattr(wrapper, "__name__", str(wrapper)))
        if kind is None or not (kind in _OF_REWARDS or _plays_as(kind, gymnasium.RewardWrapper)):
            self.others.append(name)


def layers_of(env: Any) -> list[Any]:
    """The wrappers of a `VecEnv` or of a single env, outermost first, and then what they wrap."""
    if isinstance(env, VecEnvWrapper):
        return [env, *layers_of(env.venv)]
    return [env, *layers_of(env.env)] if isinstance(env, gymnasium.Wrapper) else [env]


def is_open(envs: Any) -> bool:
    """Whether it has single envs that can still be asked."""
    return isinstance(envs, DummyVecEnv) or (isinstance(envs, SubprocVecEnv) and not envs.closed)


def _single_wrappers(envs: Any) -> Iterator[type | str]:
    if isinstance(envs, DummyVecEnv):
        yield from (type(layer) for env in envs.envs for layer in layers_of(env)[:-1])
    elif is_open(envs):
        # Such as <TimeLimit<CylinderEnv<the id>>>, or with no id <TimeLimit<Corridor instance>>.
        for text in envs.env_method("__str__"):
            yield from text.split("<")[1 : -1 if " instance>" in text else -2]


def _move_limit(envs: Any) -> int | None:
    """The shortest `TimeLimit`. Of an env in another process, only the outermost can be asked."""
    if isinstance(envs, DummyVecEnv):
        layers = (vars(layer) for env in envs.envs for layer in layers_of(env))
        return min((each[_LIMIT] for each in layers if _LIMIT in each), default=None)
    return min(envs.get_attr(_LIMIT)) if is_open(envs) and envs.has_attr(_LIMIT) else None


def _plays_as(kind: type, base: type) -> bool:
    return all(getattr(kind, name, None) is getattr(base, name, None) for name in _PLAY)
