"""What perfect play is worth along recorded episodes, and over a whole env, for a dataset."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from cylinder_agents.core.task import Array, Task
from cylinder_agents.episodes.analysis import analyse
from cylinder_agents.solvers.dynamic_programming import best_of, key_values, policy_values
from cylinder_agents.solvers.exploring import state_space, whole_space
from cylinder_agents.solvers.judge import OPTIMAL, Judge, judge_for
from cylinder_agents.solvers.mdp import UnsolvableError
from cylinder_agents.solvers.optimum import Optimum, require_reward_by_state
from cylinder_envs.core.trail import Trail
from cylinder_envs.support.errors import CylinderError


class _Solved(NamedTuple):
    judge: Judge
    optimum: Optimum


class Valuer:
    """Gives arrays with a row for each state of an episode, and NaN where there is no value."""

    def __init__(self, task: Task, gamma: float) -> None:
        self._task, self._gamma = task, gamma
        self._is_solved = self._has_values = False
        with suppress(UnsolvableError):
            self._usual = self._solved(judge_for(task, [task.game.deal(0)]))
            self._seeing = self._solved(Judge(self._usual.judge.space))
            self._is_solved = self._usual.judge.space.is_tabulated
            require_reward_by_state(task)
            self._has_values = True

    def along(self, trail: Trail[Any]) -> dict[str, Array]:
        by_moves, by_action = np.full((2, len(trail.states), len(trail.game.keys)), np.nan)
        start, in_play = trail.states[0], len(trail.states) - trail.won
        if solved := self._by_screen(start) if self._is_solved else None:
            analysis = analyse(solved.judge, trail)
            by_moves[:in_play] = -analysis.costs
        if self._is_solved and self._task.observation.reveal:  # he is not held to a belief
            solved = self._by_state(start)
            analysis = analyse(solved.judge, trail)
        if solved and self._has_values:
            try:
                by_action[:in_play] = solved.optimum.action_values(analysis.positions)
            except CylinderError:  # there are none, or no room to find them
                self._has_values = False
        by_state = by_action.max(axis=1)
        by_state[in_play:] = 0
        return {
            "optimal_action_values": by_moves,
            "true_values": by_state,
            "true_action_values": by_action,
        }

    def _by_screen(self, start: Any) -> _Solved | None:
        if not self._task.world.hides_state:
            return self._by_state(start)
        judge = self._usual.judge
        return self._usual if judge.plan and judge.foresees(start) else None

    def _by_state(self, start: Any) -> _Solved:
        try:
            self._seeing.judge.space.numbers_of_states([start])
        except KeyError:  # it was explored from other starts
            self._seeing = self._solved(Judge(state_space(self._task.world, [start])))
        return self._seeing

    def _solved(self, judge: Judge) -> _Solved:
        return _Solved(judge, Optimum(judge, self._task.reward.payoffs, self._gamma))


def reference_scores(task: Task) -> dict[str, float]:
    """The undiscounted returns of random and of perfect play within the move limit, if known."""
    try:
        require_reward_by_state(task)
        judge = Judge(whole_space(task.world)) if task.observation.reveal else _fair_judge(task)
        payoffs, limit = task.reward.payoffs, task.move_limit
        mdp = judge.space.mdp
        uniform = np.broadcast_to(1 / mdp.action_count, (mdp.size, mdp.action_count))
        worst = policy_values(mdp, uniform, [mdp.rewards(payoffs)], horizon=limit)[0, mdp.starts]
        if judge.plan or task.world.sticky or task.reward.name == "shaped":
            mdp = (judge.plan or judge.space.plain).mdp
            by_key = key_values(mdp, mdp.rewards(payoffs), task.world.sticky, horizon=limit).table
            best = best_of(by_key[mdp.starts])
        else:  # distances need no sweeps
            moves = judge.space.moves_to_win(mdp.starts).astype(np.float64)
            best = moves <= limit if task.reward.name == "sparse" else -np.minimum(moves, limit)
    except CylinderError:  # too large for this machine is unknown too
        return {}
    low, high = float(worst.mean()), float(best.mean())
    return {} if np.isclose(low, high) else {"ref_min_score": low, "ref_max_score": high}


def _fair_judge(task: Task) -> Judge:
    if judge_for(task, [task.game.deal(0)]).reference != OPTIMAL:
        raise UnsolvableError("Perfect play from the screen alone is not known.")
    return judge_for(task)
