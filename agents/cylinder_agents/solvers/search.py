"""The shortest win from one state, without solving the rest."""

from typing import Any

import numpy as np

from cylinder_agents.solvers.exploring import state_space
from cylinder_agents.solvers.mdp import WIN
from cylinder_envs.core.parts import World


def shortest_win(world: World, start: Any) -> list[int] | None:
    """The actions of a shortest win, found breadth first, or None if there is no win."""
    space = state_space(world, [start])
    seen = np.zeros(space.size, dtype=np.bool_)  # untouched pages cost nothing
    frontier = space.numbers_of_states([start])
    layers = []
    while len(frontier):
        seen[frontier] = True
        layers.append((frontier, space.successors(frontier)))
        reached = layers[-1][1].ravel()
        if (reached == WIN).any():
            line, target = [], WIN
            for numbers, successors in reversed(layers):
                row, action = np.argwhere(successors == target)[0]
                line.append(int(action))
                target = numbers[row]
            return line[::-1]
        reached = np.sort(reached[~seen[reached]])
        frontier = reached[np.diff(reached, prepend=WIN) > 0]
    return None
