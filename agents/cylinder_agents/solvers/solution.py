"""The exact answers for an env, as figures and as arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cylinder_agents.core.task import Array, Task
from cylinder_agents.solvers.belief import BeliefPlan
from cylinder_agents.solvers.judge import OMNISCIENT, OPTIMAL, Judge, fair_plan
from cylinder_agents.solvers.search import shortest_win, state_space
from cylinder_agents.solvers.space import ExploredSpace, StateSpace, UnsolvableError, every_start
from cylinder_envs.support.errors import CylinderError, quoted

MAX_EXPLORED_STARTS = 100_000


@dataclass(frozen=True)
class Solution:
    env: str
    starts: int
    moves: float
    """The fewest from one start, or the least mean over all starts."""
    reference: str
    """Who needs that many: 'optimal', or 'omniscient', who also sees what is hidden."""
    total_moves: int
    omniscient_moves: float
    longest: int
    """The most moves that the omniscient player needs from any start."""
    start: Any = None
    actions: list[int] | None = None
    keys: list[str] | None = None
    optimal_moves: float | None = None
    """The moves of a player who sees only the screen, where they can be computed."""
    note: str | None = None


def solve(env: str, start: Any = None, **options: Any) -> Solution:
    """A shortest win from `start`, or the best mean over all of the env's starts."""
    task = Task.of(env, options, start)
    if start is not None:
        return _from_start(task, task.game.read_start(start))
    if len(task.game.starts) == 1:
        return _from_start(task, task.game.deal(0))
    return _over_all_starts(task)


def _from_start(task: Task, start: Any) -> Solution:
    game = task.game
    actions = shortest_win(game, start)
    if actions is None:
        raise CylinderError(f"There is no way to win from {quoted(game.write_start(start))}.")
    optimal = None if game.hides_state else len(actions)
    plan = fair_plan(task) if game.hides_state else None
    if isinstance(plan, BeliefPlan) and start in plan.starts:
        optimal = int(Judge(game, plan, [start]).perfect_moves([start])[0])
    return Solution(
        env=task.env,
        starts=1,
        moves=len(actions),
        reference=OMNISCIENT if game.hides_state else OPTIMAL,
        total_moves=len(actions),
        omniscient_moves=len(actions),
        longest=len(actions),
        start=game.write_start(start),
        actions=actions,
        keys=[game.keys[action] for action in actions],
        optimal_moves=optimal,
    )


def _over_all_starts(task: Task) -> Solution:
    game, count = task.game, len(task.game.starts)
    space, numbers = _space_and_starts(task)
    distances = space.distances[numbers]
    if distances.max() == np.iinfo(distances.dtype).max:
        raise UnsolvableError("Some starts cannot be won, so there is no mean to give.")
    omniscient = int(distances.sum(dtype=np.int64))
    plan = fair_plan(task) if game.hides_state else None
    is_bound = isinstance(plan, UnsolvableError)
    total = plan.total_moves if isinstance(plan, BeliefPlan) else omniscient
    return Solution(
        env=task.env,
        starts=count,
        moves=total / count,
        reference=OMNISCIENT if is_bound else OPTIMAL,
        total_moves=total,
        omniscient_moves=omniscient / count,
        longest=int(distances.max()),
        optimal_moves=None if is_bound else total / count,
        note=str(plan) if is_bound else None,
    )


def _space_and_starts(task: Task) -> tuple[StateSpace, Array | slice]:
    game = task.game
    if game.numbering:
        return state_space(game, []), slice(game.starts.start, game.starts.stop)
    if len(game.starts) > MAX_EXPLORED_STARTS:
        raise UnsolvableError(
            f"{task.env} has {len(game.starts):,} starts here, and at most {MAX_EXPLORED_STARTS:,} "
            "can be solved together. Choose one start, or fewer levels, such as levels=test."
        )
    starts = every_start(game)
    space = ExploredSpace(game, starts)
    return space, space.numbers_of_states(starts)


class GroundTruth:
    """The whole solved game as arrays, with a row for each state. It sees what is hidden."""

    def __init__(self, env: str, **options: Any) -> None:
        self._task = Task.of(env, options)
        self._space, self._starts = _space_and_starts(self._task)

    @property
    def starts(self) -> Array:
        """The row of each start."""
        is_range = isinstance(self._starts, slice)
        return self._task.all_starts() if is_range else np.array(self._starts)

    @cached_property
    def distances(self) -> Array:
        """The fewest moves to a win, or the integer type's maximum where there is none."""
        found = self._space.distances
        signed = found.astype(np.promote_types(found.dtype, np.int8))  # users will negate them
        signed[found == np.iinfo(found.dtype).max] = np.iinfo(signed.dtype).max
        return signed

    def transitions(self) -> Array:
        """For each state and action, the next state's row, or -1 if the move wins."""
        return self._space.transitions()

    def action_values(self) -> Array:
        """The optimal return after each action under reward='moves': minus the moves to a win."""
        return -self._space.all_action_costs(self._space.transitions())

    def row_of(self, state: Any) -> int:
        """The row of a state, or of anything that `start` takes."""
        state = self._task.game.read_start(state)
        try:
            return int(self._space.numbers_of_states([state])[0])
        except KeyError:
            raise CylinderError(f"No start of this env leads to {quoted(state)}.") from None

    def state_at(self, row: int) -> Any:
        row = range(self._space.size)[row]
        if isinstance(self._space, ExploredSpace):
            return self._space.states[row]
        return self._task.game.start_at(row)
