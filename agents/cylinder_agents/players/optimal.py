"""The solvers as policies."""

from typing import Any

import numpy as np

from cylinder_agents.core.policy import PolicyWithMemory, RawPolicy
from cylinder_agents.core.task import Array, Task
from cylinder_agents.solvers.belief import UNFORESEEN, BeliefPlan
from cylinder_agents.solvers.exploring import state_space
from cylinder_agents.solvers.mdp import WIN
from cylinder_agents.solvers.space import UNSEEN
from cylinder_envs.core.state import unflatten
from cylinder_envs.support.errors import CylinderError


class ShortestPath(RawPolicy):
    """Sees the whole state, and takes an action that leaves the fewest moves to expect."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self._world, self._move_limit = task.world, task.move_limit
        self._like = task.game.deal(0)
        self._space = state_space(self._world, [self._like])

    def act(self, rows: Array, state: Any, begins: Array) -> tuple[Array, None]:
        try:
            numbers = self._space.numbers_of(rows)
        except KeyError:
            self._space = state_space(self._world, [unflatten(row, self._like) for row in rows])
            numbers = self._space.numbers_of(rows)
        numbers[numbers == WIN] = 0  # after a win any answer will do
        return self._space.best_actions(numbers, self._move_limit), None


class BeliefPlayer(PolicyWithMemory):
    """Sees only the screen, and remembers which states he may be in."""

    def __init__(self, task: Task, plan: BeliefPlan) -> None:
        super().__init__(task)
        self._plan = plan
        self.by_belief = plan.policy
        """Its whole policy, by which its score is computed."""

    def recall(
        self, rows: Array, last_actions: Array, memory: Array, begins: Array
    ) -> tuple[Array, Array]:
        screens = self._plan.space.screen_numbers(rows)
        beliefs = np.where(
            begins, self._plan.first(screens), self._plan.next(memory, last_actions, screens)
        )
        is_over = (screens == UNSEEN) & ~begins  # only a win shows a screen that no state has
        if (beliefs[~is_over] == UNFORESEEN).any():
            advice = self._plan.space.world.game_class.start_advice
            raise CylinderError(
                "'optimal' plans for the env's own starts, and this episode began elsewhere. "
                f"'omniscient' plays from anywhere. {advice}".rstrip()
            )
        return self._plan.costs[beliefs].argmin(axis=1), beliefs
