"""Reads what users pass to a batch of envs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cylinder_envs.support.conventions import AutoresetMode
from cylinder_envs.support.errors import CylinderError, one_of, quoted, whole_number

_NO_LIMIT = 1 << 62


def read_autoreset_mode(mode: AutoresetMode | str) -> AutoresetMode:
    if isinstance(mode, AutoresetMode):
        return mode
    return AutoresetMode(one_of("autoreset_mode", mode, [each.value for each in AutoresetMode]))


def read_move_limit(limit: int | None) -> int:
    if limit is None or limit == -1:  # -1 is how `gymnasium.make` spells "none"
        return _NO_LIMIT
    return whole_number("max_episode_steps", limit, 1, _NO_LIMIT)


def read_actions(actions: Any, count: int, choices: int) -> NDArray[np.int64]:
    try:
        array = np.asarray(actions)
    except ValueError:  # ragged
        array = np.empty(0)
    if array.shape != (count,) or array.dtype.kind not in "iu":
        raise CylinderError(
            f"actions must be {count} whole numbers from 0 to {choices - 1}, not {quoted(actions)}."
        )
    return array.astype(np.int64)


def read_seeds(seed: Any, count: int) -> Sequence[int | None]:
    if seed is None:
        return []
    if np.ndim(seed) == 0:
        first = whole_number("seed", seed, 0)
        return range(first, first + count)
    return [s if s is None else whole_number("seed", s, 0) for s in one_each("seed", seed, count)]


def read_reset_mask(mask: Any, count: int) -> NDArray[np.bool_]:
    array = np.ones(count, dtype=np.bool_) if mask is None else np.asarray(mask)
    if array.shape != (count,) or array.dtype != np.bool_ or not array.any():
        raise CylinderError(
            f"reset_mask must be {count} bools, at least one true, not {quoted(mask)}."
        )
    return array


def one_each(what: str, values: Any, count: int) -> Sequence[Any]:
    if not isinstance(values, list | tuple | range | np.ndarray) or len(values) != count:
        raise CylinderError(
            f"{what} must list {count} values, one for each env, not {quoted(values)}."
        )
    return list(values)
