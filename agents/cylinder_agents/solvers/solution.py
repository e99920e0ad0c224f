"""The exact answers for an env, as figures."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cylinder_agents.core.task import Task, with_start
from cylinder_agents.solvers.belief import BeliefPlan, belief_plan
from cylinder_agents.solvers.exploring import whole_space
from cylinder_agents.solvers.judge import OMNISCIENT, OPTIMAL, Judge
from cylinder_agents.solvers.mdp import UnsolvableError
from cylinder_agents.solvers.search import shortest_win
from cylinder_envs.registry import make_game
from cylinder_envs.support.errors import CylinderError, quoted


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
    task = Task.holding(
        env, make_game(env, with_start(env, options, start))
    )  # it has no move limit
    if start is not None:
        return _from_start(task, task.game.read_start(start))
    if len(task.game.starts) == 1:
        return _from_start(task, task.game.deal(0))
    return _over_all_starts(task)


def _from_start(task: Task, start: Any) -> Solution:
    game = task.game
    actions = shortest_win(task.world, start)
    if actions is None:
        raise CylinderError(f"There is no way to win from {quoted(game.write_start(start))}.")
    optimal = None if game.hides_state else len(actions)
    plan = belief_plan(task.world) if game.hides_state else None
    if isinstance(plan, BeliefPlan) and start in plan.starts:
        judge = Judge(plan.space, plan)
        optimal = int(judge.perfect_moves(judge.begin([start]))[0])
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
    space = whole_space(task.world)
    distances = space.distances[space.starts]
    if distances.max() == np.iinfo(distances.dtype).max:
        raise UnsolvableError("Some starts cannot be won, so there is no mean to give.")
    omniscient = int(distances.sum(dtype=np.int64))
    plan = belief_plan(task.world) if game.hides_state else None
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
