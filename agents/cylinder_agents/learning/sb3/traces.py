"""What a model's last observations, which SB3 saves with it, tell of the wrappers it had."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import VecNormalize

from cylinder_agents.core.task import Array, Task
from cylinder_envs.core.pixels import WHITE

_SURVEY_ENVS, _SURVEY_MOVES = 256, 200
_MOST_ROWS = 256
_IMAGE_AXES = 3
_DRIFT = 0.05
"""The share of a feature's range by which statistics of another moment may miss it."""


@dataclass(frozen=True)
class Traces:
    space: Any
    seen: Array | None
    """As the network saw them."""
    original: Array | None
    """As `VecNormalize` got them. An off-policy model that has none keeps its previous ones."""
    is_off_policy: bool
    are_recent: bool
    """ARS keeps those from before it trained."""

    @classmethod
    def of(cls, saved: Mapping[str, Any]) -> Self:
        seen, original = saved.get("_last_obs"), saved.get("_last_original_obs")
        space = saved["observation_space"]
        return cls(space, seen, original, "buffer_size" in saved, "n_delta" not in saved)

    @property
    def frames_outside_statistics(self) -> int:
        """More than one if they were stacked after they were normalised."""
        if not isinstance(self.space, spaces.Box) or not isinstance(self.original, np.ndarray):
            return 1
        return max(spaces.flatdim(self.space) // int(self.original[0].size), 1)

    @property
    def saw_images(self) -> bool:
        return len(self.space.shape or ()) == _IMAGE_AXES

    def stacking(self, frame: Any) -> tuple[int, int]:
        """The frames that it shows to have been stacked, and the axis on which any were.

        Images are stacked as channels, of which each has one. All else is stacked end to end.
        """
        if self.saw_images and self.space.shape[1:] == frame.shape[1:]:
            return self.space.shape[0], -_IMAGE_AXES
        return self.frames_outside_statistics, -1

    @property
    def had_vec_normalize(self) -> bool:
        is_marked = self.original is not None and not self.is_off_policy
        return is_marked or self.frames_outside_statistics > 1

    @property
    def were_scaled(self) -> bool:
        """Whether the observations were changed, since `VecNormalize` may scale rewards alone."""
        seen, space = self.seen, self.space
        if not isinstance(space, spaces.Box):
            return False
        if self.saw_images:  # VecNormalize gives those a space of floats
            return not is_image_space(space)
        if seen is None:
            return self.had_vec_normalize
        if seen.dtype != space.dtype or not self._is_in_range(seen, 0):
            return True
        if seen.dtype.kind == "f":  # features as the env gives them have one that is fully on
            return self.had_vec_normalize and not (seen == space.high).any()
        return self.frames_outside_statistics > 1  # stacking cuts scaled values to whole numbers

    def rule_out(self, statistics: VecNormalize) -> bool:
        """Whether it was plainly trained without statistics of this kind."""
        if self.seen is None or self.were_scaled or self.had_vec_normalize:
            return False
        return statistics.norm_obs or not self.is_off_policy

    def agree_with(self, statistics: VecNormalize) -> bool:
        """Whether undoing these statistics gives observations that the env could have shown."""
        if self.seen is None or not self.are_recent:
            return True
        if not statistics.norm_obs:
            return not self.were_scaled
        width = (statistics.observation_space.shape or (1,))[-1]
        if self.seen.shape[-1] % width:
            return False
        newest = self.seen[..., -width:]
        restored = np.asarray(statistics.unnormalize_obs(newest))
        is_whole = newest.dtype.kind != "f"
        return is_whole or self._is_in_range(restored[abs(newest) < statistics.clip_obs], _DRIFT)

    def were_stacked(self, task: Task) -> bool | None:
        """A frame stack can have the shape of `history`, whose frames are in the opposite order.

        Each way to read the frames loses a point for every move that random play never shows.
        None if that leaves a tie, as when an untrained model was last seen walking into a wall.
        """
        count = task.observation.aids.get("history", 0) + 1
        if count == 1:
            return False
        single = task.presented(history=0)
        if spaces.flatdim(self.space) != count * spaces.flatdim(single.observation.space):
            return False
        rows = self.seen if self.original is None else self.original
        if rows is None:
            return None
        moves = _moves_in_random_play(single)
        frames = [[f.tobytes() for f in row.reshape(count, -1)] for row in rows[:_MOST_ROWS]]
        unstacked, *stacked = (
            sum(_plausibility(row, stack, moves) for row in frames)
            for stack in range(1, count + 1)
            if count % stack == 0
        )
        return None if unstacked == max(stacked) else unstacked < max(stacked)

    def _is_in_range(self, values: Array, slack: float) -> bool:
        low, high = min(float(self.space.low.min()), 0), float(self.space.high.max())  # 0 pads
        if self.saw_images:
            low, high = 0, WHITE
        margin = slack * (high - low)
        return bool(((values >= low - margin) & (values <= high + margin)).all())


def _moves_in_random_play(task: Task) -> set[tuple[bytes, bytes]]:
    """Pairs of an observation and the next. Zeros come before an episode's first."""
    envs, random = task.vector_env(_SURVEY_ENVS), np.random.default_rng(0)
    before, _ = envs.reset(seed=0)
    blank = np.zeros_like(before[0]).tobytes()
    moves = {(blank, blank), *((blank, row.tobytes()) for row in before)}
    is_over = np.zeros(_SURVEY_ENVS, dtype=np.bool_)
    for actions in random.integers(task.world.action_count, size=(_SURVEY_MOVES, _SURVEY_ENVS)):
        after, _, won, timed_out, _ = envs.step(actions)
        pairs = zip(before[~is_over], after[~is_over], strict=True)
        moves.update((old.tobytes(), new.tobytes()) for old, new in pairs)
        before, is_over = after, won | timed_out
    return moves


def _plausibility(frames: list[bytes], stack: int, moves: set[tuple[bytes, bytes]]) -> int:
    """Reads the frames as a stack of observations, oldest first, each with its newest first."""
    depth = len(frames) // stack
    ages = [stack - 1 - place // depth + place % depth for place in range(len(frames))]
    by_age = dict(zip(ages, frames, strict=True))
    if [by_age[age] for age in ages] != frames:
        return -len(frames)
    unknown = sum((by_age[old], by_age[new]) not in moves for new, old in pairwise(sorted(by_age)))
    return -unknown
