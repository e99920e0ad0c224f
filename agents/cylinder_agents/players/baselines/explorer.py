"""The maze player who draws a map as he goes, and heads for the most promising opening."""

from functools import cache

import numpy as np

from cylinder_agents.core.policy import PolicyWithMemory
from cylinder_agents.core.task import Array, Task
from cylinder_agents.players.baselines.explorer_map import ExplorerMap
from cylinder_envs.maze.rules import UP, Screen, steps

# What trying an opening costs once he is there: so many moves, and so many more for each cell
# that he expects behind it. Chosen on training levels.
_MOVES_PER_TRY = 0.5
_MOVES_PER_CELL = 0.6

Route = tuple[int, ...]


class Explorer(PolicyWithMemory):
    """He knows what all the mazes have in common, but never the layout or his column."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self._side = len(task.game.setup.columns)

    def recall(
        self, rows: Array, last_actions: Array, memory: Array, begins: Array
    ) -> tuple[Array, Array]:
        journeys = memory.astype(object)
        actions = np.empty(len(rows), dtype=np.int64)
        for env, (walls, row, *held) in enumerate(rows.tolist()):
            screen = Screen(walls, row, held[0] if held else 1)
            if begins[env]:
                journeys[env] = Journey(self._side, screen)
            else:
                journeys[env].follow(int(last_actions[env]), screen)
            actions[env] = journeys[env].route[0]
        return actions, journeys


class Journey:
    def __init__(self, side: int, screen: Screen) -> None:
        self.route = _first_route(side, screen)
        self._side, self._first_screen = side, screen
        self._map: ExplorerMap | None = None  # an env that idles at its start never needs one

    def follow(self, action: int, screen: Screen) -> None:
        """Map a move. He plans again at the end of his route, or if he was led off it."""
        known = self._map = self._map or ExplorerMap(self._side, self._first_screen)
        is_on_route = known.follow(action, screen) and action == self.route[0]
        self.route = self.route[1:] if is_on_route and self.route[1:] else _plan(known)


@cache
def _first_route(side: int, screen: Screen) -> Route:
    return _plan(ExplorerMap(side, screen))


def _plan(known: ExplorerMap) -> Route:
    """The way to the exit if he knows it, or else through the opening that is most worth a try."""
    openings: list[tuple[Route, int]] = []
    routes: dict[int, Route] = {known.here: ()}
    places = [known.here]
    for place in places:  # breadth first over the mapped places
        for action in known.ways_from(place):
            beyond, route = place + steps(known.side)[action], (*routes[place], action)
            if known.is_exit(place, action):
                if known.screen.holding:
                    return route
            elif beyond not in known.rooms:
                openings.append((route, beyond))
            elif beyond not in routes:
                routes[beyond] = route
                places.append(beyond)
    if len(openings) < 2:
        return openings[0][0] if openings else (UP,)
    odds, cells = known.prospects([beyond for _, beyond in openings])
    walks = np.array([len(route) for route, _ in openings])
    return openings[int((odds / (walks + _MOVES_PER_TRY + _MOVES_PER_CELL * cells)).argmax())][0]
