"""The maze player who keeps a hand on the wall."""

import numpy as np

from cylinder_agents.core.policy import PolicyWithMemory
from cylinder_agents.core.task import Array
from cylinder_envs.maze.rules import DOWN, LEFT, RIGHT, UP, WALLS

# For each heading: turn right, go straight on, turn left, go back.
_PREFERENCES = np.empty((len(WALLS), len(WALLS)), dtype=np.int64)
_PREFERENCES[UP] = RIGHT, UP, LEFT, DOWN
_PREFERENCES[RIGHT] = DOWN, RIGHT, UP, LEFT
_PREFERENCES[DOWN] = LEFT, DOWN, RIGHT, UP
_PREFERENCES[LEFT] = UP, LEFT, DOWN, RIGHT


class WallFollower(PolicyWithMemory):
    """The right-hand rule, facing up at first. He remembers only his last key."""

    def recall(
        self, rows: Array, last_actions: Array, memory: Array, begins: Array
    ) -> tuple[Array, Array]:
        walls, depth = rows[:, 0], rows[:, 1]
        if rows.shape[1] > 2:  # until the treasure is held, the exit is as good as a wall
            walls = walls | WALLS[UP] * ((depth == 0) & (rows[:, 2] == 0))
        preferences = _PREFERENCES[np.where(begins, UP, last_actions)]
        is_open = (walls[:, None] & np.array([*WALLS])[preferences]) == 0
        return preferences[np.arange(len(rows)), is_open.argmax(axis=1)], memory
