"""The compiled batch behind SB3's own `VecEnv`, which does not take a Gymnasium VectorEnv."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from cylinder_agents.core.task import Array, Task
from cylinder_envs.core.rules import NO_ACTION
from cylinder_envs.core.sticky import PRESSED
from cylinder_envs.registry import env_spec
from cylinder_envs.support.errors import one_of

_METHODS = ("action_masks", "render", "get_wrapper_attr", "has_wrapper_attr")


class CylinderVecEnv(VecEnv):
    """Equal, step for step, to a `DummyVecEnv` of the single env with the same seed."""

    def __init__(self, task: Task, n_envs: int, render_mode: str | None = None) -> None:
        self._task = task
        # Not copy=False: SB3 stores an observation only after the step that follows it.
        self._env = task.vector_env(n_envs, autoreset_mode="SameStep", render_mode=render_mode)
        super().__init__(n_envs, self._env.single_observation_space, self._env.single_action_space)
        self.metadata = self._env.metadata

    def reset(self) -> Array:
        for options in self._options:
            for name in options:
                one_of("reset option", name, ["start"])
        starts = [options.get("start") for options in self._options]
        observations, info = self._env.reset(seed=self._seeds, options={"starts": starts})
        self.reset_infos = [self._first_info(mask) for mask in info["action_mask"]]
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, info = self._env.step(self._actions)
        infos = [
            {"action_mask": mask, "is_success": False, "TimeLimit.truncated": False}
            for mask in info["action_mask"]
        ]
        dones = terminated | truncated
        for env in np.flatnonzero(dones).tolist():
            won = bool(terminated[env])
            self.reset_infos[env] = self._first_info(infos[env]["action_mask"])
            infos[env] = {
                "action_mask": info["final_info"]["action_mask"][env],
                "is_success": won,
                "TimeLimit.truncated": not won,
                "terminal_observation": info["final_obs"][env],
            }
        if PRESSED in info:
            keys = np.where(dones, info.get("final_info", info)[PRESSED], info[PRESSED])
            for env_info, key in zip(infos, keys.tolist(), strict=True):
                env_info[PRESSED] = key
        return observations, rewards.astype(np.float32), dones, infos

    def close(self) -> None:
        self._env.close()

    def get_images(self) -> Sequence[Array | None]:
        return self._env.render() or [None] * self.num_envs

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        if attr_name in _METHODS:
            return [partial(self._call, attr_name, env) for env in self._get_indices(indices)]
        if attr_name == "state":
            return self._chosen(self._env.states, indices)
        if attr_name == "spec":
            return self._chosen([self._single_spec()] * self.num_envs, indices)
        if attr_name in ("observation_space", "action_space"):
            attr_name = f"single_{attr_name}"
        return self._chosen([getattr(self._env, attr_name)] * self.num_envs, indices)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise AttributeError(
            f"Cannot set {attr_name!r}: a batch has no single envs. Pass options when making it, "
            "or choose starts with set_options()."
        )

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name == "action_masks":
            return self._chosen(self._env.action_masks(), indices)
        if method_name == "render":
            return self._chosen(self.get_images(), indices)
        if method_name not in _METHODS:
            raise AttributeError(f"A batch offers {', '.join(_METHODS)}, not {method_name!r}.")
        (name,) = (*args, *kwargs.values())
        if method_name == "get_wrapper_attr":
            return self.get_attr(name, indices)
        return self._chosen([self.has_attr(name)] * self.num_envs, indices)

    def env_is_wrapped(
        self,
        wrapper_class: type[gymnasium.Wrapper[Any, Any, Any, Any]],
        indices: VecEnvIndices = None,
    ) -> list[bool]:
        return self._chosen([False] * self.num_envs, indices)

    def _first_info(self, mask: Array) -> dict[str, Any]:
        pressed = {PRESSED: NO_ACTION} if self._task.world.sticky else {}
        return {"action_mask": mask, "is_success": False, **pressed}

    def _call(self, method_name: str, env: int, *args: Any) -> Any:
        return self.env_method(method_name, *args, indices=env)[0]

    def _single_spec(self) -> EnvSpec:
        """What `gymnasium.make` takes to make one env like those of this batch."""
        spec = env_spec(self._task.env)
        drawn = {"render_mode": self._env.render_mode} if self._env.render_mode else {}
        keywords = spec.kwargs | self._task.game.options | drawn
        return replace(spec, max_episode_steps=self._task.move_limit, kwargs=keywords)

    def _chosen(self, values: Sequence[Any] | Array, indices: VecEnvIndices) -> list[Any]:
        return list(values) if indices is None else [values[i] for i in self._get_indices(indices)]
