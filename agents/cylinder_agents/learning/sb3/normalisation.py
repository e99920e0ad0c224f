"""Whether a model learned under `VecNormalize`, and what its values then mean.

SB3 saves neither that wrapper nor its settings with a model, but it does save the last
observations: as the network saw them, and as they were before `VecNormalize`.
"""

import pickle
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import VecNormalize

from cylinder_agents.core.task import Array
from cylinder_agents.learning.sb3.beside import is_named_after, statistics_beside
from cylinder_agents.learning.sb3.inputs import IMAGE_AXES
from cylinder_envs.core.pixels import WHITE
from cylinder_envs.support.errors import CylinderError, quoted
from cylinder_envs.support.files import expanded, reporting

NAME_STATISTICS = "--vec-normalize FILE (vec_normalize= in Python or a suite's options)"
_DRIFT = 0.05
"""The share of a feature's range by which the statistics of a few steps later may miss it."""


@dataclass(frozen=True)
class LastObservations:
    space: Any
    seen: Array | None
    """None before training, and once the model is given a new env."""
    original: Array | None
    is_off_policy: bool
    are_first: bool
    """ARS keeps those from before it trained."""

    @classmethod
    def of(cls, saved: Mapping[str, Any]) -> Self:
        seen, original = saved.get("_last_obs"), saved.get("_last_original_obs")
        space = saved["observation_space"]
        return cls(space, seen, original, "buffer_size" in saved, "n_delta" in saved)

    @property
    def may_be_normalised(self) -> bool:
        """False only if there was no `VecNormalize`.

        Without one, an on-policy model has no `original`, and an off-policy model keeps the
        observations of the step before there.
        """
        if self.original is None or self.seen is None or not self.is_off_policy:
            return self.original is not None
        return bool(self.were_scaled) or np.array_equal(self.seen, self.original)

    @property
    def frames(self) -> int:
        """How many were stacked after `VecNormalize`."""
        if not isinstance(self.space, spaces.Box) or not isinstance(self.original, np.ndarray):
            return 1
        return max(spaces.flatdim(self.space) // int(self.original[0].size), 1)

    @property
    def were_scaled(self) -> bool | None:
        """Whether the observations were, as the rewards alone may be. None if it is not known."""
        seen, original, space = self.seen, self.original, self.space
        if original is None or not isinstance(space, spaces.Box):
            return False
        if len(space.shape) == IMAGE_AXES:  # VecNormalize gives those a space of floats
            return not is_image_space(space)
        if seen is None:
            return False if self.is_off_policy else None
        if self.are_first:
            return not np.array_equal(seen[..., -original.shape[-1] :], original)
        if seen.dtype != space.dtype or not self._are_in_range(seen, 0):
            return True
        return None if self.frames > 1 and seen.dtype.kind != "f" else False  # a stack rounds them

    def fit(self, statistics: VecNormalize) -> bool:
        """Whether undoing these statistics gives observations that the env could have shown."""
        if self.seen is None or self.are_first:
            return True
        if not statistics.norm_obs:
            return not self.were_scaled
        width = (statistics.observation_space.shape or (1,))[-1]
        if self.seen.shape[-1] % width:
            return False
        newest = self.seen[..., -width:]
        restored = np.asarray(statistics.unnormalize_obs(newest))
        is_whole = newest.dtype.kind != "f"
        return is_whole or self._are_in_range(restored[abs(newest) < statistics.clip_obs], _DRIFT)

    def _are_in_range(self, values: Array, slack: float) -> bool:
        low, high = min(float(self.space.low.min()), 0), float(self.space.high.max())  # 0 pads
        if len(self.space.shape) == IMAGE_AXES:
            low, high = 0, WHITE
        margin = slack * (high - low)
        return bool(((values >= low - margin) & (values <= high + margin)).all())


def statistics_of_zip(path: Path, last: LastObservations, is_zoo: bool) -> VecNormalize | None:
    """Those in its folder, which may also hold the statistics of another model."""
    file = statistics_beside(path)
    if file is None or (last.seen is not None and not last.may_be_normalised):
        return None
    statistics = read_statistics(file)
    if statistics.norm_obs and last.seen is not None and last.were_scaled is False:
        return None
    if not (is_zoo or is_named_after(path, file) or last.fit(statistics)):
        raise CylinderError(
            f"{path} was not saved with the statistics in {file}. Name its own, or these if you "
            f"mean them, with {NAME_STATISTICS}."
        )
    return statistics


def read_statistics(source: Any) -> VecNormalize:
    if isinstance(source, VecNormalize):
        return source
    try:
        path = expanded(source)
    except TypeError:
        raise CylinderError(
            f"vec_normalize must be a file's path, a VecNormalize or False, not {quoted(source)}."
        ) from None
    with reporting("read", path):
        data = path.read_bytes()
    try:
        statistics = pickle.loads(data)
    except Exception as error:  # a damaged pickle can raise anything
        raise CylinderError(f"{path} was not saved by VecNormalize: {error!r}.") from None
    if not isinstance(statistics, VecNormalize):
        raise CylinderError(f"{path} holds {quoted(statistics)}, not a VecNormalize.")
    return statistics


def require_plain_observations(name: str, last: LastObservations, is_said: bool) -> None:
    """For a model without statistics. `is_said` is the caller's word that it needs none."""
    if last.were_scaled or (last.were_scaled is None and not is_said):
        otherwise = (
            "" if last.were_scaled else " If it had norm_obs=False, give vec_normalize=False."
        )
        raise CylinderError(
            f"The agent {name} was trained under VecNormalize, and its statistics are missing. "
            f"Name the file that VecNormalize.save wrote with {NAME_STATISTICS}.{otherwise}"
        )


def unknown_scale(
    last: LastObservations, statistics: VecNormalize | None, is_as_trained: bool
) -> str | None:
    """What to ask for, if the scale of a model's rewards is not known.

    `is_as_trained` says that these statistics, or the lack of any, are those of its training.
    """
    if statistics is None:
        if is_as_trained or not last.may_be_normalised:
            return None
        return (
            "This model's rewards may have been scaled by VecNormalize, and its values then mean "
            f"nothing without the statistics. Name them with {NAME_STATISTICS}, or give "
            "vec_normalize=False if its rewards were not scaled."
        )
    # SB3 advises turning both of these off for play, and that leaves no trace of what they were.
    if statistics.norm_reward or (statistics.training and is_as_trained):
        return None
    return (
        "This VecNormalize has norm_reward off, and may have had it on in training. Name the file "
        f"that was saved in training with {NAME_STATISTICS}, or give the wrapper there with "
        "training on, and norm_reward as it was then."
    )


def reward_unit(statistics: VecNormalize, payoffs: Sequence[float]) -> float:
    """What a learned value of 1 is worth in the env's rewards, after their scaling and clipping."""
    paid = np.array([payoff for payoff in payoffs if payoff])
    units = paid / statistics.normalize_reward(paid)
    if not np.allclose(units, units[0], rtol=1e-4):
        raise CylinderError(
            f"VecNormalize's clip_reward of {statistics.clip_reward} cut some of this model's "
            "rewards more than others, so its values are of no reward of the env's. To have them "
            "diagnosed, train with a larger clip_reward."
        )
    return float(units[0])
