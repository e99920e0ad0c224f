"""What the wrappers around a user's env may change, told by their classes. It needs no SB3."""

from typing import Any

import gymnasium
from gymnasium.wrappers import TimeLimit

Kind = type | str
"""A wrapper's class, or the name of one that is in another process or in a config."""

_LIBRARIES = ("gymnasium.", "stable_baselines3.", "cylinder_envs.")
_PASSIVE = (
    "HumanRendering",
    "Monitor",
    "OrderEnforcing",
    "PassiveEnvChecker",
    "RecordEpisodes",
    "RecordEpisodeStatistics",
    "RecordVideo",
    "RenderCollection",
    "TimeLimit",
    "VecCheckNan",
    "VecMonitor",
    "VecVideoRecorder",
)
_OF_REWARDS = ("ClipReward", "NormalizeReward", "TransformReward")
_PLAY = ("reset", "step", "step_async", "step_wait", "action_masks")


def wrappers_of(env: Any) -> list[Any]:
    """Those of a single env or of SB3's `VecEnv`, from the inside out."""
    if isinstance(env, gymnasium.Wrapper):
        return [*wrappers_of(env.env), env]
    is_vec_wrapper = not isinstance(env, gymnasium.Env) and hasattr(env, "venv")
    return [*wrappers_of(env.venv), env] if is_vec_wrapper else []


def move_limit_of(*envs: gymnasium.Env[Any, Any]) -> int | None:
    """The shortest `TimeLimit` around any of them."""
    timers = (each for env in envs for each in wrappers_of(env) if isinstance(each, TimeLimit))
    return min((timer._max_episode_steps for timer in timers), default=None)


def is_passive(kind: Kind) -> bool:
    """Whether it changes no observation, action or reward."""
    return _stock_name(kind) in _PASSIVE


def changes_only_rewards(kind: Kind) -> bool:
    return _stock_name(kind) in _OF_REWARDS or plays_as(kind, gymnasium.RewardWrapper)


def plays_as(kind: Kind, base: type) -> bool:
    """Whether it resets, steps and masks by the very methods of `base`."""
    return all(getattr(kind, name, None) is getattr(base, name, None) for name in _PLAY)


def _stock_name(kind: Kind) -> str | None:
    """None for a user's own class, whatever it is called."""
    if isinstance(kind, str):
        return kind.rpartition(".")[2]
    return kind.__name__ if kind.__module__.startswith(_LIBRARIES) else None
