"""The wrappers around a live model's env, told apart by their classes."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecFrameStack, VecNormalize

from cylinder_agents.core.table import TableTask
from cylinder_agents.tables.wrappers import (
    Kind,
    changes_only_rewards,
    is_passive,
    move_limit_of,
    plays_as,
    wrappers_of,
)

_LIMIT = "_max_episode_steps"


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
        for layer in reversed(wrappers_of(envs)):
            if found.statistics is None and plays_as(type(layer), VecNormalize):
                found.statistics = layer
            elif found.frame_stack is None and plays_as(type(layer), VecFrameStack):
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

    def add(self, kind: Kind) -> None:
        if not is_passive(kind):
            self.changing.append(name := getattr(kind, "__name__", str(kind)))
            if not changes_only_rewards(kind):
                self.others.append(name)


def is_open(envs: Any) -> bool:
    """Whether it has single envs that can still be asked."""
    return isinstance(envs, DummyVecEnv) or (isinstance(envs, SubprocVecEnv) and not envs.closed)


def _single_wrappers(envs: Any) -> Iterator[Kind]:
    if isinstance(envs, DummyVecEnv):
        yield from (type(layer) for env in envs.envs for layer in reversed(wrappers_of(env)))
    elif is_open(envs):
        # Such as <TimeLimit<CylinderEnv<the id>>>, or with no id <TimeLimit<Corridor instance>>.
        for text in envs.env_method("__str__"):
            yield from text.split("<")[1 : -1 if " instance>" in text else -2]


def _move_limit(envs: Any) -> int | None:
    """The shortest `TimeLimit`. Of an env in another process, only the outermost can be asked."""
    if isinstance(envs, DummyVecEnv):
        return move_limit_of(*envs.envs)
    return min(envs.get_attr(_LIMIT)) if is_open(envs) and envs.has_attr(_LIMIT) else None
