"""Perfect play as a policy. Where chance plays a part, it counts its moves to heed the limit."""

from typing import Any

import numpy as np

from cylinder_agents.core.policy import PolicyWithMemory, RawPolicy
from cylinder_agents.core.task import END, Array, FiniteTask, Task
from cylinder_agents.solvers.beliefs import UNFORESEEN
from cylinder_agents.solvers.dynamic_programming import Solution, solve
from cylinder_agents.solvers.mdp import UnsolvableError
from cylinder_agents.solvers.policy_evaluation import Plan
from cylinder_agents.solvers.posing import belief_problem, state_problem
from cylinder_agents.solvers.problem import Problem, plan_of
from cylinder_agents.solvers.space import UNSEEN
from cylinder_envs.core.state import unflatten
from cylinder_envs.support.errors import CylinderError


class StatePlayer(RawPolicy):
    """Sees the whole state."""

    def __init__(self, task: FiniteTask) -> None:
        super().__init__(task)
        self._task, self._like = task, task.start_at(task.starts[0])
        self._problem = state_problem(task, [self._like])

    def plan_in(self, problem: Problem, horizon: int | None) -> Plan:
        """Its whole policy, by which its score is computed."""
        solution = state_problem(self._task).solve(horizon=horizon)
        return plan_of(solution, problem.states, problem.mdp.size)

    def act(self, rows: Array, state: Any, begins: Array) -> tuple[Array, Array | None]:
        try:
            numbers = self._problem.space.numbers_of(rows)
        except KeyError:  # it was explored from other starts
            self._problem = state_problem(self._task, [unflatten(row, self._like) for row in rows])
            numbers = self._problem.space.numbers_of(rows)
        numbers[numbers == END] = 0  # after a win any answer will do
        solution = self._problem.solve(horizon=self._task.horizon)
        if not solution.endgame:
            return solution.best_actions(numbers), None
        moves = np.where(begins, 0, 0 if state is None else state + 1)
        return _best_actions(solution, numbers, moves), moves


class BeliefPlayer(PolicyWithMemory):
    """Sees only the screen, and remembers which states he may be in."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        problem = belief_problem(task.world)
        assert problem.beliefs
        self._beliefs, self._solution = problem.beliefs, solve(problem.known, 1, task.horizon)

    def plan_in(self, problem: Problem, horizon: int | None) -> Plan:
        """Its whole policy, by which its score is computed."""
        if problem.beliefs is None:
            raise UnsolvableError("It has memory.")
        return problem.plan(horizon)

    def recall(
        self, rows: Array, last_actions: Array, memory: Array, begins: Array
    ) -> tuple[Array, Array]:
        """A memory is the moves made so far, times the number of beliefs, plus the belief."""
        known, screens = self._beliefs, self._beliefs.space.screen_numbers(rows)
        moves, beliefs = np.divmod(memory, len(known))
        moves = np.where(begins, 0, moves + 1)
        beliefs = np.where(begins, known.first(screens), known.next(beliefs, last_actions, screens))
        is_over = (screens == UNSEEN) & ~begins  # only a win shows a screen that no state has
        if (beliefs[~is_over] == UNFORESEEN).any():
            advice = known.space.world.game_class.start_advice
            raise CylinderError(
                "'optimal' plans for the env's own starts, and this episode began elsewhere. "
                f"'omniscient' plays from anywhere. {advice}".rstrip()
            )
        beliefs[is_over] = 0
        return _best_actions(self._solution, beliefs, moves), moves * len(known) + beliefs


def _best_actions(solution: Solution, rows: Array, moves_made: Array) -> Array:
    actions = np.empty(len(rows), np.int64)
    for moves in np.unique(moves_made).tolist():
        actions[moves_made == moves] = solution.best_actions(rows[moves_made == moves], moves)
    return actions
