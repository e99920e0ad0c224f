"""What perfect play is worth along recorded episodes, and over a whole env, for a dataset."""

from contextlib import suppress
from typing import Any

import numpy as np

from cylinder_agents.core.task import Array, Task, numbers_in
from cylinder_agents.episodes.analysis import analyse
from cylinder_agents.solvers.mdp import UnsolvableError
from cylinder_agents.solvers.policy_evaluation import evaluate_policy
from cylinder_agents.solvers.posing import problem_of, rewarded, state_problem
from cylinder_agents.solvers.problem import OPTIMAL, Problem
from cylinder_envs.core.trail import Trail


def values_along(trail: Trail[Any], task: Task, gamma: float) -> dict[str, Array]:
    """Arrays with a row for each state of an episode, and NaN where there is no value."""
    by_moves, by_action = np.full((2, len(trail.states), task.action_count), np.nan)
    starts, in_play = trail.states[:1], len(trail.states) - trail.won
    with suppress(UnsolvableError):
        by_moves[:in_play] = -analyse(_fair_problem(task, starts), trail).costs
    with suppress(UnsolvableError):
        problem = rewarded(_problem_as_observed(task, starts), task)
        by_action[:in_play] = problem.solve(gamma).action_values(analyse(problem, trail).rows)
    by_state = by_action.max(axis=1)
    by_state[in_play:] = 0
    return {
        "optimal_action_values": by_moves,
        "true_values": by_state,
        "true_action_values": by_action,
    }


def reference_scores(task: Task) -> dict[str, float]:
    """The undiscounted returns of random and of perfect play within the move limit, if known."""
    try:
        _problem_as_observed(task, [task.game.deal(0)])  # one start shows far sooner if it has none
        problem = rewarded(_problem_as_observed(task), task)
        mdp, starts = problem.mdp, numbers_in(problem.mdp.starts)
        uniform = np.broadcast_to(1 / mdp.action_count, (mdp.size, mdp.action_count))
        low = float(evaluate_policy(mdp, uniform, horizon=task.move_limit)[starts].mean())
        high = float(problem.perfect_returns(starts, task.move_limit).mean())
    except UnsolvableError:
        return {}
    return {} if np.isclose(low, high) else {"ref_min_score": low, "ref_max_score": high}


def _fair_problem(task: Task, starts: list[Any] | None) -> Problem:
    """That of a player who sees only the screen. Raises UnsolvableError if it gives no values."""
    problem = problem_of(task, starts)
    if problem.reference != OPTIMAL or not problem.judges_moves:
        raise UnsolvableError("Perfect play from the screen alone is not known.")
    return problem


def _problem_as_observed(task: Task, starts: list[Any] | None = None) -> Problem:
    return state_problem(task, starts) if task.observation.reveal else _fair_problem(task, starts)
