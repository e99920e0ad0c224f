"""The maze player who draws a map as he goes, and heads for the most promising opening."""

import numpy as np

from cylinder_agents.baselines.chart import Chart
from cylinder_agents.policy import Remembering
from cylinder_agents.task import Array
from cylinder_envs.maze.rules import STEPS, UP, Screen

_SEARCH_MOVES = 12.0
"""What following an opening costs once he is there. Chosen on training levels."""


class Explorer(Remembering):
    """He knows what all the mazes have in common, but never the layout or his column."""

    def recall(
        self, rows: Array, last_actions: Array, memory: Array, begins: Array
    ) -> tuple[Array, Array]:
        charts = memory.astype(object)
        actions = np.empty(len(rows), dtype=np.int64)
        for env, (walls, row, *held) in enumerate(rows.tolist()):
            screen = Screen(walls, row, held[0] if held else 1)
            if begins[env]:
                charts[env] = Chart(screen)
            else:
                charts[env].follow(int(last_actions[env]), screen)
            actions[env] = choose(charts[env])
        return actions, charts


def choose(chart: Chart) -> int:
    """The first step to the exit if he knows it, else to the best odds for the walk."""
    openings = []  # (first action, distance, the place beyond)
    routes = {chart.here: (-1, 0)}
    places = [chart.here]
    for place in places:  # breadth first over the charted places
        first, distance = routes[place]
        for action in chart.ways_from(place):
            beyond, step = place + STEPS[action], action if first < 0 else first
            if chart.is_exit(place, action):
                if chart.screen.holding:
                    return step
            elif beyond not in chart.rooms:
                openings.append((step, distance + 1, beyond))
            elif beyond not in routes:
                routes[beyond] = step, distance + 1
                places.append(beyond)
    if len({step for step, _, _ in openings}) < 2:
        return openings[0][0] if openings else UP
    odds = chart.odds([beyond for _, _, beyond in openings])
    worth = odds / (np.array([distance for _, distance, _ in openings]) + _SEARCH_MOVES)
    return openings[int(worth.argmax())][0]
