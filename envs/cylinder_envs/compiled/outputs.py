"""The arrays that a batch's kernels fill, and the form in which Gymnasium returns them."""

import math
from collections.abc import Callable, Iterator
from itertools import chain, repeat
from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces

from cylinder_envs.compiled.batch import Array
from cylinder_envs.core.parts import Parts
from cylinder_envs.core.rules import NO_ACTION
from cylinder_envs.core.sticky import PRESSED

Info: TypeAlias = dict[str, Any]
Step: TypeAlias = tuple[Array, Array, Array, Array, Info]

_STOCK_BYTES, _LEAST_STOCK = 1 << 14, 4


class Packer:
    """`out` is always the fields of `Outputs`, as the plain tuple that is quicker to make."""

    def __init__(self, parts: Parts, count: int) -> None:
        space, self._is_sticky = parts.observation.space, parts.world.sticky > 0
        self._is_index = isinstance(space, spaces.Discrete)
        each, masks_shape = (count,), (count, parts.world.action_count)
        self.masks, flags = _new(masks_shape, np.int8), _new(each, np.bool_)
        rows = _new((count, *(space.shape or (1,))), space.dtype)
        keys = _new(each, np.int64) if self._is_sticky else repeat(np.empty(0, np.int64))
        fields = rows, self.masks, _new(each, np.float64), flags, flags, flags, keys
        self.outs: Iterator[tuple[Array, ...]] = zip(*fields, strict=False)
        """Endless, and never the same memory twice."""
        self._everyone = _new(each, np.bool_, np.ones)
        self._no_masks = _new(masks_shape, np.int8, np.zeros)

    def step(self, out: tuple[Array, ...]) -> Step:
        rows, masks, rewards, terminated, truncated, won, pressed = out
        info = self._info(masks, won, pressed, self._everyone)
        return rows[:, 0] if self._is_index else rows, rewards, terminated, truncated, info

    def reset(self, rows: Array, masks: Array, were_reset: Array) -> tuple[Array, Info]:
        masks[~were_reset] = 0
        won, pressed = np.zeros_like(were_reset), NO_ACTION * were_reset
        info = self._info(masks, won, pressed, _copies(were_reset))
        return rows[:, 0] if self._is_index else rows, info

    def add_finals(self, out: tuple[Array, ...], info: Info) -> tuple[Array, Array]:
        """Same-step autoreset: adds `final_obs` and `final_info`.

        Gives the envs that have ended, and the array that their last masks are yet to be put in.
        """
        rows, _, _, terminated, truncated, _, pressed = out
        ended = terminated | truncated
        (envs,) = ended.nonzero()
        last, final_masks = rows.take(envs, 0), next(self._no_masks)
        info["final_obs"] = in_objects(last[:, 0] if self._is_index else last, envs, len(ended))
        final_keys = pressed * ended if self._is_sticky else pressed
        info["final_info"] = self._info(final_masks, terminated.copy(), final_keys, _copies(ended))
        info["_final_obs"], info["_final_info"] = ended, ended.copy()
        return envs, final_masks

    def _info(self, masks: Array, won: Array, pressed: Array, present: Iterator[Array]) -> Info:
        info = {
            "action_mask": masks,
            "_action_mask": next(present),
            "is_success": won,
            "_is_success": next(present),
        }
        if self._is_sticky:
            info[PRESSED], info[f"_{PRESSED}"] = pressed, next(present)
        return info


def in_objects(observations: Array, envs: Array, count: int) -> Array:
    """As `final_obs` must be: an array of objects, with None for all other envs."""
    objects = np.empty(count, object)
    objects[envs] = np.fromiter(observations, object, len(envs))
    return objects


def _new(
    shape: tuple[int, ...], dtype: Any, make: Callable[..., Array] = np.empty
) -> Iterator[Array]:
    """New arrays without end. Small ones are cut from a stock, at half the cost of making each."""
    dtype = np.dtype(dtype)
    stock = _STOCK_BYTES // (math.prod(shape) * dtype.itemsize)
    if stock < _LEAST_STOCK:
        return map(make, repeat(shape), repeat(dtype))
    return chain.from_iterable(map(make, repeat((stock, *shape)), repeat(dtype)))


def _copies(array: Array) -> Iterator[Array]:
    return map(np.ndarray.copy, repeat(array))
