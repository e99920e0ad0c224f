"""Reads the env that a live SB3 model holds: its options, and what its wrappers do."""

import pickle
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecEnvWrapper,
    VecFrameStack,
    VecNormalize,
)

from cylinder_agents.core.task import Task
from cylinder_agents.learning.sb3.passive import (
    ACTIONS,
    OBSERVATIONS,
    REWARDS,
    changes_of,
    changes_of_batch,
)
from cylinder_agents.learning.sb3.vec_env import CylinderVecEnv
from cylinder_envs.support.errors import CylinderError

_UNKNOWN = "play (a copy of it could not be tried)"
_WAY_FORWARD = (
    "Only one VecNormalize and one VecFrameStack are applied here. Pass a function or a policy "
    "that does the wrapper's work and then asks the model, or pass model.policy to play the bare "
    "network."
)


@dataclass
class OwnEnv:
    """What is known of the env that a model was trained in."""

    options: dict[str, Any] = field(default_factory=dict)
    statistics: VecNormalize | None = None
    frame_stack: int | None = None


def options_in(envs: Any) -> dict[str, Any]:
    """The options of the innermost env, if that is one of ours and can be asked."""
    inner = envs.unwrapped
    if not _can_be_asked(inner) or not inner.has_attr("game"):
        return {}
    if isinstance(inner, SubprocVecEnv) and _has_wrapper(inner, _cannot_send_game):
        return {}
    return dict(getattr(inner.get_attr("game", 0)[0], "options", {}))


def read_env(envs: Any, task: Task) -> OwnEnv:
    """Refuses a wrapper whose effect on play we cannot repeat."""
    own, changed = OwnEnv(options_in(envs)), set()
    while isinstance(envs, VecEnvWrapper):
        if own.statistics is None and _steps_as(envs, VecNormalize):
            own.statistics = envs  # type: ignore[assignment]
        elif own.frame_stack is None and _steps_as(envs, VecFrameStack):
            own.frame_stack = envs.stacked_obs.n_stack
        else:
            changed |= _tried(partial(changes_of_batch, task=task), envs)
            if changed - {REWARDS}:
                raise _refusal(type(envs).__name__, "observations or actions")
        envs = envs.venv
    if _can_be_asked(envs):
        for change in (OBSERVATIONS, ACTIONS, _UNKNOWN):
            if _has_wrapper(envs, partial(_makes, change)):
                names = re.findall(r"<(\w+)", envs.env_method("__str__", indices=0)[0])
                name = next(n for n in names if _has_wrapper(envs, partial(_makes, change, name=n)))
                raise _refusal(name, change)
        if _has_wrapper(envs, partial(_makes, REWARDS)):
            changed.add(REWARDS)
    if changed:
        own.options.pop("reward", None)
    own.frame_stack = own.frame_stack or 1
    return own


@dataclass(frozen=True)
class _Such:
    """Stands for the class of all wrappers that pass a test."""

    test: Callable[[Any], bool]

    def __instancecheck__(self, wrapper: Any) -> bool:
        return self.test(wrapper)


def _has_wrapper(envs: Any, test: Callable[[Any], bool]) -> bool:
    """The test runs where the env lives. An error there would end a `SubprocVecEnv`'s worker."""
    return bool(envs.env_is_wrapped(_Such(test), 0)[0])


def _makes(change: str, wrapper: Any, name: str | None = None) -> bool:
    return name in (None, type(wrapper).__name__) and change in _tried(changes_of, wrapper)


def _tried(trial: Callable[[Any], set[str]], wrapper: Any) -> set[str]:
    try:
        return trial(wrapper)
    except Exception:  # it is the user's code, and may fail in any way
        return {_UNKNOWN}


def _cannot_send_game(wrapper: Any) -> bool:
    try:
        pickle.dumps(wrapper.unwrapped.game)
    except Exception:
        return True
    return False


def _can_be_asked(envs: Any) -> bool:
    is_open = isinstance(envs, SubprocVecEnv) and not envs.closed
    return is_open or isinstance(envs, CylinderVecEnv | DummyVecEnv)


def _steps_as(wrapper: Any, kind: type) -> bool:
    methods = ("reset", "step", "step_async", "step_wait")
    return all(getattr(type(wrapper), name) is getattr(kind, name) for name in methods)


def _refusal(wrapper: str, what: str) -> CylinderError:
    return CylinderError(
        f"The model's env has the wrapper {wrapper}, which may change its {what}. {_WAY_FORWARD}"
    )
