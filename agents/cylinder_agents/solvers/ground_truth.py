"""The whole solved game as arrays."""

from functools import cached_property
from typing import Any

import numpy as np

from cylinder_agents.core.task import Array, Task
from cylinder_agents.solvers.exploring import whole_space
from cylinder_envs.support.errors import CylinderError, quoted


class GroundTruth:
    """The whole solved game as arrays, with a row for each state. It sees what is hidden."""

    def __init__(self, env: str, **options: Any) -> None:
        self._task = Task.of(env, options)
        self._space = whole_space(self._task.world)

    @property
    def starts(self) -> Array:
        """The row of each start."""
        return np.array(np.r_[self._space.starts])

    @cached_property
    def distances(self) -> Array:
        """The fewest moves to a win, or the integer type's maximum where there is none."""
        found = self._space.distances
        signed = found.astype(np.promote_types(found.dtype, np.int8))  # users will negate them
        signed[found == np.iinfo(found.dtype).max] = np.iinfo(signed.dtype).max
        return signed

    def transitions(self) -> Array:
        """For each state and action, the next state's row, or -1 if the move wins."""
        return self._space.mdp.successors.copy()

    def action_values(self) -> Array:
        """The optimal return after each action under reward='moves': minus the moves to a win."""
        return -self._space.moves_to_win(self._space.mdp.successors) - 1

    def row_of(self, state: Any) -> int:
        """The row of a state, or of anything that `start` takes."""
        state = self._task.game.read_start(state)
        try:
            return int(self._space.numbers_of_states([state])[0])
        except KeyError:
            raise CylinderError(f"No start of this env leads to {quoted(state)}.") from None

    def state_at(self, row: int) -> Any:
        return self._space.state_at(range(self._space.size)[row])
