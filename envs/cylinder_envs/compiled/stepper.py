"""Calls the step kernel in the way that is fastest for the batch's size."""

from collections.abc import Callable
from functools import partial
from typing import Any

from cylinder_envs.compiled.jit import specialised
from cylinder_envs.compiled.kernels import ALL_VALID, Array, Batch, Kernels
from cylinder_envs.compiled.threads import in_blocks, thread_count

ENVS_PER_THREAD = 32_768
"""With fewer, waking a thread costs about as much as it saves."""


def default_threads(num_envs: int) -> int:
    return max(min(thread_count(), num_envs // ENVS_PER_THREAD), 1)


def stepper(kernels: Kernels, threads: int, arguments: tuple[Any, ...]) -> Callable[..., int]:
    """What to call in place of `kernels.step`, always with arguments of these types."""
    step = specialised(kernels.step, arguments)
    return step if threads == 1 else partial(_step_in_parts, kernels, step, threads)


def _step_in_parts(
    kernels: Kernels, step: Callable[..., int], threads: int, batch: Batch, *arrays: Array
) -> int:
    def step_part(envs: slice) -> int:
        part = batch._replace(slots=batch.slots[envs], notes=batch.notes[envs])
        return step(part, *(array[envs] for array in arrays))

    culprit = kernels.check(batch, arrays[0])  # before any part moves
    if culprit == ALL_VALID:
        in_blocks(step_part, len(batch.slots), -(-len(batch.slots) // threads))
    return culprit
