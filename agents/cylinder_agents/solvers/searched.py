"""A world with too many numbered states to solve them all, so that each is searched as needed."""

import numpy as np

from cylinder_agents.core.task import Array
from cylinder_agents.solvers.mdp import WIN
from cylinder_agents.solvers.numbered import NumberedSpace
from cylinder_agents.solvers.search import shortest_line
from cylinder_envs.core.parts import World


class SearchedSpace(NumberedSpace):
    is_tabulated = False

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._known: dict[int, tuple[float, int]] = {WIN: (0, 0)}
        """The distance and a best action, for every state on a line that has been found."""

    def moves_to_win(self, numbers: Array) -> Array:
        distances = [self._searched(number)[0] for number in numbers.ravel().tolist()]
        return np.array(distances, dtype=np.float32).reshape(numbers.shape)

    def best_actions(self, numbers: Array, limit: int | None = None) -> Array:
        return np.array([self._searched(number)[1] for number in numbers.tolist()], dtype=np.int64)

    def _searched(self, start: int) -> tuple[float, int]:
        if start not in self._known:
            line, number = shortest_line(self, start) or [], start
            for done, action in enumerate(line):
                self._known.setdefault(number, (len(line) - done, action))
                number = int(self.successors(np.array([number]))[0, action])
        return self._known.setdefault(start, (np.inf, 0))
