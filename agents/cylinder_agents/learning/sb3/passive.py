"""Tells a wrapper that leaves play alone from one that does not, by trying a copy of it."""

from copy import deepcopy
from typing import Any

import gymnasium
import numpy as np
from gymnasium import wrappers
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecCheckNan, VecMonitor, VecVideoRecorder

from cylinder_agents.core.task import Task
from cylinder_agents.learning.sb3.vec_env import CylinderVecEnv
from cylinder_envs import RecordEpisodes

OBSERVATIONS, ACTIONS, REWARDS = "observations", "actions", "rewards"

ONLOOKERS = (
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
"""These need no trial, and some would write files in one."""

_TRIAL_MOVES, _EPISODE_MOVES = 1000, 200


class _Witness(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Notes what really reaches the env, and what really leaves it."""

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        super().__init__(env)
        self.played: list[Any] = []

    def reset(self, **arguments: Any) -> Any:
        observation, info = self.env.reset(**arguments)
        self.shown = observation.copy()
        return observation, info

    def step(self, action: Any) -> Any:
        result = self.env.step(action)
        self.played.append(action)
        self.shown, self.paid = result[0].copy(), result[1]
        return result


def changes_of(wrapper: gymnasium.Wrapper[Any, Any, Any, Any]) -> set[str]:
    """Which of the observations, actions and rewards it changes."""
    if type(wrapper) in ONLOOKERS:
        return set()
    env: Any = deepcopy(wrapper.unwrapped)
    env.render_mode = None
    witness = _Witness(env)
    twin = _copy_around(wrapper, wrapper.env, witness)
    changed, is_over = set(), True
    for move, action in enumerate(_actions(env.action_space.n, 1)[:, 0].tolist()):
        if is_over or move % _EPISODE_MOVES == 0:
            observation, _ = twin.reset(seed=move)
            changed |= _differing(observations=(observation, witness.shown))
        if hasattr(twin, "action_masks"):
            changed |= _differing(actions=(twin.action_masks(), env.action_masks()))
        witness.played.clear()
        observation, reward, *endings, _ = twin.step(action)
        changed |= _differing(actions=([action], witness.played))
        if witness.played:
            changed |= _differing(
                observations=(observation, witness.shown), rewards=(reward, witness.paid)
            )
        is_over = any(endings)
    return changed


def changes_of_batch(wrapper: Any, task: Task) -> set[str]:
    """The same for a `VecEnvWrapper`, where a changed action shows as a changed observation."""
    if type(wrapper) in ONLOOKERS:
        return set()
    plain, inner = (CylinderVecEnv(task, wrapper.num_envs) for _ in range(2))
    plain.seed(0)
    inner.seed(0)
    twin = _copy_around(wrapper, wrapper.venv, inner)
    changed = _differing(observations=(twin.reset(), plain.reset()))
    for actions in _actions(task.world.action_count, wrapper.num_envs):
        theirs, ours = twin.step(actions.copy()), plain.step(actions)
        changed |= _differing(observations=(theirs[0], ours[0]), rewards=(theirs[1], ours[1]))
    return changed


def _copy_around(wrapper: Any, inner: Any, stand_in: Any) -> Any:
    """Training may go on afterwards, so the wrapper itself must not be stepped."""
    members = vars(wrapper).get("class_attributes")  # SB3's list of them cannot be copied
    twin = object.__new__(type(wrapper))
    kept = {id(inner): stand_in, id(members): members, id(wrapper): twin}
    vars(twin).update(deepcopy(vars(wrapper), kept))
    return twin


def _actions(choices: int, envs: int) -> Any:
    return np.random.default_rng(0).integers(choices, size=(_TRIAL_MOVES, envs))


def _differing(**pairs: tuple[Any, Any]) -> set[str]:
    return {name for name, pair in pairs.items() if not np.array_equal(*pair)}
