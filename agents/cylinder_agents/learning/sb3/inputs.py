"""What `VecNormalize` and `VecFrameStack` made of an observation before a network saw it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import VecNormalize

from cylinder_agents.core.task import Array

IMAGE_AXES = 3


@dataclass(frozen=True)
class Inputs:
    space: Any
    """The env's own observation space."""
    statistics: VecNormalize | None = None
    """They are only read, never updated."""
    frame_stack: int = 1
    stack_axis: int = -1
    """Of one observation, counted from the end so that it holds for a batch too."""

    @cached_property
    def network_space(self) -> Any:
        space, statistics = self.space, self.statistics
        if statistics and statistics.norm_obs and is_image_space(space):  # as VecNormalize does
            space = spaces.Box(-statistics.clip_obs, statistics.clip_obs, space.shape)
        if self.frame_stack == 1 or not isinstance(space, spaces.Box):
            return space
        bounds = (np.repeat(b, self.frame_stack, self.stack_axis) for b in (space.low, space.high))
        return spaces.Box(next(bounds), next(bounds), dtype=space.dtype)

    def show(
        self, observation: Array, stack: Array | None = None, episode_start: Array | None = None
    ) -> tuple[Array, Array | None]:
        """What the network is to see, and the frames to bring back with the next observation."""
        if self.frame_stack == 1:
            return self._normalised(observation), None
        shape = self.space.shape
        is_inside = self.statistics is not None and self.statistics.observation_space.shape == shape
        frames = np.reshape(
            self._normalised(observation) if is_inside else observation, (-1, *shape)
        )

        # The oldest frame comes first, and zeros stand for those before the episode began.
        axis, width = self.stack_axis, shape[self.stack_axis]
        pushed = np.zeros((len(frames), *self.network_space.shape), self.network_space.dtype)
        by_age = pushed.swapaxes(axis, -1)
        if stack is not None:
            by_age[..., :-width] = stack.swapaxes(axis, -1)[..., width:]
        if episode_start is not None:
            pushed[np.asarray(episode_start, dtype=np.bool_).reshape(-1)] = 0
        by_age[..., -width:] = frames.swapaxes(axis, -1)
        shown = pushed if is_inside else self._normalised(pushed)
        return shown[0] if np.shape(observation) == shape else shown, pushed

    def _normalised(self, observation: Array) -> Array:
        if self.statistics is None:
            return observation
        return np.asarray(self.statistics.normalize_obs(observation))
