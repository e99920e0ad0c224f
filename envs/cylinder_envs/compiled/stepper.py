"""Calls the step kernel in the way that is fastest for the batch's size."""

from collections.abc import Callable
from functools import partial
from typing import Any

from cylinder_envs.compiled.batch import Array
from cylinder_envs.compiled.jit import specialised
from cylinder_envs.compiled.kernels import INVALID, Handle, Kernels
from cylinder_envs.compiled.threads import in_blocks, thread_count

ENVS_PER_THREAD = 262_144
"""With fewer, waking a thread costs about as much as it saves."""


def default_threads(num_envs: int) -> int:
    return max(min(thread_count(), num_envs // ENVS_PER_THREAD), 1)


def stepper(kernels: Kernels, threads: int, arguments: tuple[Any, ...]) -> Callable[..., int]:
    """What to call for a step, always with arguments of these types.

    They are the handle, the actions and, unless the step is in place, the outputs.
    """
    if threads > 1:
        return partial(_step_in_parts, kernels, threads)
    return specialised(kernels.step if arguments[2:] else kernels.step_in_place, arguments)


def _step_in_parts(
    kernels: Kernels, threads: int, handle: Handle, actions: Array, out: tuple[Array, ...] = ()
) -> int:
    def step_part(part: slice) -> int:
        return kernels.step_blocks(handle, actions, out or tuple(own), part.start, part.stop)

    batch, own = handle.value
    if not kernels.are_valid(handle, actions):  # before any part moves
        return INVALID
    return sum(in_blocks(step_part, len(batch.blocks), -(-len(batch.blocks) // threads)))
