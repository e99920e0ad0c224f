"""Many starts or observations at once, with no env to step."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from cylinder_envs.compiled.intrinsics import store_state
from cylinder_envs.compiled.jit import compile_kernel
from cylinder_envs.compiled.kernels import STATE, Array, Batch, batch_kernels
from cylinder_envs.core.parts import Observation, World
from cylinder_envs.core.state import flatten


def start_fields(world: World) -> Callable[[Array], Array]:
    """A function from start numbers to their flattened states."""
    start_at, like = world.rules.start_at, world.blank_state()

    def spell_out(setup: Any, numbers: Array, fields: Array) -> None:
        for row in range(len(numbers)):
            store_state(fields[row], 0, like, start_at(setup, numbers[row]))

    kernel, width = compile_kernel(spell_out), len(flatten(like))

    def fields_of(numbers: Array) -> Array:
        fields = np.empty((len(numbers), width), dtype=np.int64)
        kernel(world.setup, np.array(numbers, dtype=np.int64), fields)
        return fields

    return fields_of


class Observations:
    """What the env would show in given states, by the very code that the batch plays with."""

    def __init__(self, world: World, observation: Observation) -> None:
        self._world, self._observer = world, observation.observer
        self._kernels = batch_kernels(world, observation)

    def of(self, fields: Array, notes: Array | None = None) -> tuple[Array, Array]:
        """The observations and masks of flattened states: with these notes, or else as starts."""
        world, observer, count = self._world, self._observer, len(fields)
        slots, envs = np.zeros((count, STATE + fields.shape[1]), dtype=np.int64), np.arange(count)
        slots[:, STATE:] = fields
        kept = np.zeros((count, observer.notes_size), dtype=np.uint8)
        batch = Batch(world.setup, observer.setup, 0, 1, 1, np.zeros(0), slots, kept)
        if notes is not None:
            kept[:] = notes
        elif observer.note:
            self._kernels.restart(batch, envs, False)
        rows = np.zeros((count, *(observer.space.shape or (1,))), observer.space.dtype)
        masks = np.empty((count, world.action_count), dtype=np.int8)
        self._kernels.show(batch, envs, rows, masks)
        is_index = isinstance(observer.space, spaces.Discrete)
        return rows[:, 0] if is_index else rows, masks.view(np.bool_)
