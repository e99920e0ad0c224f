"""Plays by trying moves in the rules, and asking a learned value about where they lead."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cylinder_agents.core.policy import COUNTS_MOVES, RawPolicy
from cylinder_agents.core.task import END, Array, Task
from cylinder_agents.solvers.numbered import NumberedSpace

Value = Callable[[Array], Array]
"""State numbers -> the moves that a win from each is thought to take."""

NOWHERE = -2
"""In place of a state's number: this line is not worth following."""


class Beam(NamedTuple):
    evaluations: int
    """The most states that the value is asked about for one move."""
    width: int


def look_ahead(space: NumberedSpace, value: Value, lines: Array) -> tuple[Array, Array]:
    """Lengthen each row's lines by every action: the states reached, and the moves left from them.

    Only the rules' successors are used, never the solver's distances.
    """
    reached = space.successors(np.maximum(lines.ravel(), 0)).reshape(*lines.shape, -1)
    reached[(reached == lines[..., None]) | (lines[..., None] == NOWHERE)] = NOWHERE
    reached = reached.reshape(len(lines), -1)
    left = np.where(reached == END, 0, np.inf).astype(np.float32)
    is_open = (reached >= 0) & (reached != END).all(axis=1, keepdims=True)
    left[is_open] = np.maximum(value(reached[is_open]), 1)
    return reached, left


def remembered(value: Value, size: int) -> Value:
    """A value that no longer learns need be asked about each of `size` states only once."""
    known, answers = np.zeros(size, dtype=np.bool_), np.zeros(size, dtype=np.float32)

    def recall(numbers: Array) -> Array:
        new = np.unique(numbers[~known[numbers]])
        answers[new], known[new] = value(new), True
        return answers[numbers]

    return recall


class Lookahead(RawPolicy):
    """A beam search. With one evaluation for each action, it looks just one move ahead."""

    objective = COUNTS_MOVES

    def __init__(self, task: Task, value: Value, beam: Beam) -> None:
        super().__init__(task)
        self._space, self._beam = NumberedSpace(task.world), beam
        self._value = remembered(value, self._space.size)
        self._action_count = task.world.action_count

    def estimates(
        self, observation: Array, state: None = None, episode_start: Array | None = None
    ) -> tuple[Array, None]:
        return -self._value(self._space.numbers_of(observation)), None

    def act(self, rows: Array, state: Any, begins: Array) -> tuple[Array, None]:
        choices, budget = self._action_count, self._beam.evaluations
        actions, undecided = np.zeros(len(rows), dtype=np.int64), np.arange(len(rows))
        lines = np.maximum(self._space.numbers_of(rows), 0)[:, None]
        first_moves = np.tile(np.arange(choices), (len(rows), 1))
        while len(undecided) and (budget := budget - first_moves.shape[1]) >= 0:
            reached, left = look_ahead(self._space, self._value, lines)
            best = left.argsort(axis=1, kind="stable")[:, : self._beam.width]
            lines, first_moves = (np.take_along_axis(a, best, 1) for a in (reached, first_moves))
            actions[undecided] = first_moves[:, 0]
            goes_on = lines[:, 0] >= 0
            undecided, lines = undecided[goes_on], lines[goes_on]
            first_moves = first_moves[goes_on].repeat(choices, axis=1)
        return actions, None
