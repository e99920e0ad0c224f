"""The public `solve`: how many moves perfect play needs in a game, with no move limit."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cylinder_agents.core.task import Task, numbers_in, with_start
from cylinder_agents.solvers.exploring import shortest_win, state_space
from cylinder_agents.solvers.mdp import UnsolvableError
from cylinder_agents.solvers.posing import belief_problem, problem_of, state_problem
from cylinder_agents.solvers.problem import OMNISCIENT, OPTIMAL
from cylinder_envs.compiled.threads import blocks
from cylinder_envs.registry import make_game
from cylinder_envs.support import progress
from cylinder_envs.support.errors import CylinderError, quoted


@dataclass(frozen=True)
class Answer:
    """With sticky keys, each count of moves is the number to expect."""

    env: str
    starts: int
    moves: float
    """The fewest from one start, or the least mean over all starts."""
    reference: str
    """Who needs that many: 'optimal', or 'omniscient', who also sees what is hidden."""
    total_moves: float
    omniscient_moves: float
    longest: float
    """The most moves that the omniscient player needs from any start."""
    start: Any = None
    actions: list[int] | None = None
    keys: list[str] | None = None
    optimal_moves: float | None = None
    """The moves of a player who sees only the screen, where they can be computed."""
    note: str | None = None

    def _repr_html_(self) -> str:
        from cylinder_agents.support.pages import cell

        where = f"over {self.starts:,} starts" if self.keys is None else f"from {self.start}"
        figures = {f"{self.reference} moves": f"{self.moves:.6g}"}
        if self.reference == OMNISCIENT and self.optimal_moves:
            figures["seeing only the screen"] = f"{self.optimal_moves:.6g}"
        if self.keys is not None:
            figures["keys"] = " ".join(self.keys)
        return cell(f"{self.env} {where}", figures, self.note)


@progress.bar("Solving")
def solve(env: str, start: Any = None, **options: Any) -> Answer:
    """A shortest win from `start`, or the best mean over all of the env's starts."""
    task = Task.holding(env, make_game(env, with_start(env, options, start)))
    if start is not None:
        return _from_start(task, task.game.read_start(start))
    if len(task.game.starts) == 1:
        return _from_start(task, task.game.deal(0))
    return _over_all_starts(task)


def _from_start(task: Task, start: Any) -> Answer:
    game, world = task.game, task.world
    moves, actions = (_best_with_sticky_keys if world.sticky else _shortest)(task, start)
    optimal: float | None = None if game.hides_state else moves
    if game.hides_state and (fair := problem_of(task, [start])).reference == OPTIMAL:
        optimal = _count(task, -fair.perfect_returns(fair.begin([start]), None)[0])
    return Answer(
        env=task.env,
        starts=1,
        moves=moves,
        reference=OMNISCIENT if game.hides_state else OPTIMAL,
        total_moves=moves,
        omniscient_moves=moves,
        longest=moves,
        start=game.write_start(start),
        actions=actions,
        keys=[game.keys[action] for action in actions],
        optimal_moves=optimal,
        note="Those are the moves to expect, and the keys if none sticks."
        if world.sticky
        else None,
    )


def _shortest(task: Task, start: Any) -> tuple[float, list[int]]:
    actions = shortest_win(task.world, start)
    if actions is None:
        raise CylinderError(f"There is no way to win from {quoted(task.game.write_start(start))}.")
    return len(actions), actions


def _best_with_sticky_keys(task: Task, start: Any) -> tuple[float, list[int]]:
    problem = state_problem(task, [start])
    first = problem.begin([start])
    if np.isinf(moves := -float(problem.perfect_returns(first, None)[0])):
        raise CylinderError(f"There is no sure win from {quoted(task.game.write_start(start))}.")
    return moves, problem.perfect_lines(first)[0]


def _over_all_starts(task: Task) -> Answer:
    count, note = len(task.game.starts), None
    omniscient, longest = _sum_and_longest(task)
    total = omniscient
    if task.game.hides_state:
        try:
            fair = belief_problem(task.world)
            total = _count(task, -fair.perfect_returns(numbers_in(fair.mdp.starts), None).sum())
        except UnsolvableError as reason:
            note = str(reason)
    return Answer(
        env=task.env,
        starts=count,
        moves=total / count,
        reference=OMNISCIENT if note else OPTIMAL,
        total_moves=total,
        omniscient_moves=omniscient / count,
        longest=longest,
        optimal_moves=None if note else total / count,
        note=note,
    )


def _sum_and_longest(task: Task) -> tuple[float, float]:
    """Of the moves from each start, for a player who sees everything."""
    state_space(task.world).require_distances()
    problem, total, longest, lost = state_problem(task), 0.0, 0.0, 0
    starts = problem.mdp.starts
    for block in blocks(len(starts)):
        moves = -problem.perfect_returns(numbers_in(starts[block]), None)
        finite = moves[np.isfinite(moves)]
        total, longest = total + finite.sum(), max(longest, finite.max(initial=0))
        lost += len(moves) - len(finite)
    if lost:
        how = "cannot be won" + " for sure" * bool(task.world.sticky)
        others = len(starts) - lost
        raise UnsolvableError(
            f"Some starts {how} ({lost:,} of {len(starts):,}), so there is no mean to give."
            + (f" The others take {total / others:.4f} moves on average." if others else "")
            + " `evaluate` counts a start that is not won as a time-out, for perfect play too."
        )
    return _count(task, total), _count(task, longest)


def _count(task: Task, moves: float) -> float:
    return float(moves) if task.world.sticky else int(moves)
