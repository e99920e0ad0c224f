"""A game's states by number, with the moves between them and each one's distance to a win."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from cylinder_agents.core.task import Array
from cylinder_envs.core.game import Game
from cylinder_envs.core.rules import WON
from cylinder_envs.core.state import flatten
from cylinder_envs.support.errors import CylinderError

WIN = -1
"""In place of a successor's number: the move wins."""

UNSEEN = -1
"""In place of a screen's number: no state in play shows it."""

MAX_EXPLORED = 2_000_000


class UnsolvableError(CylinderError):
    """An exact answer does not exist, or would pass a stated limit."""


class StateSpace(ABC):
    size: int

    @abstractmethod
    def numbers_of(self, rows: Array) -> Array:
        """The number of each flattened state."""

    @abstractmethod
    def successors(self, numbers: Array) -> Array:
        """For each state and action, the next state's number or WIN."""

    @property
    @abstractmethod
    def distances(self) -> Array:
        """Unsigned integers: the fewest moves to a win, or the type's maximum if there is none."""

    def transitions(self) -> Array:
        """The successors of every state."""
        return self.successors(np.arange(self.size))

    def numbers_of_states(self, states: Sequence[Any]) -> Array:
        return self.numbers_of(np.array([flatten(state) for state in states], dtype=np.int64))

    def moves_to_win(self, numbers: Array) -> Array:
        """Distances as floats, with 0 for WIN and infinity where no win is left."""
        found = self.distances[numbers]
        moves = np.where(found == np.iinfo(found.dtype).max, np.inf, found)
        return np.where(numbers == WIN, 0.0, moves)

    def action_costs(self, numbers: Array) -> Array:
        """For each state and action, the fewest moves to a win that begin with that action."""
        return 1 + self.moves_to_win(self.successors(numbers))

    def all_action_costs(self, transitions: Array) -> Array:
        """`action_costs` for every state, in single precision to spare memory."""
        after = np.append(self.moves_to_win(np.arange(self.size)), 0).astype(np.float32)
        return (1 + after)[transitions]


class ExploredSpace(StateSpace):
    """Every state that can be reached from some roots, found by playing the rules in Python."""

    def __init__(self, game: Game[Any], roots: Iterable[Any]) -> None:
        move, setup, actions = game.rules.move, game.setup, range(len(game.keys))
        numbers = {root: number for number, root in enumerate(dict.fromkeys(roots))}
        self.states = list(numbers)
        successors = []
        for state in self.states:  # grows as the walk finds new states
            for action in actions:
                reached, event = move(setup, state, action)
                number = WIN if event == WON else numbers.setdefault(reached, len(numbers))
                if number == len(self.states):
                    self.states.append(reached)
                successors.append(number)
            if len(numbers) > MAX_EXPLORED:
                raise UnsolvableError(f"The game has more than {MAX_EXPLORED:,} states to explore.")
        self.size = len(self.states)
        self._game = game
        self._successors = np.array(successors, dtype=np.int32).reshape(self.size, len(actions))
        self._numbers = {tuple(flatten(state)): number for state, number in numbers.items()}

    def numbers_of(self, rows: Array) -> Array:
        """Raises KeyError for a state that was not reached."""
        return np.array([self._numbers[tuple(row)] for row in rows.tolist()])

    def successors(self, numbers: Array) -> Array:
        return self._successors[numbers]

    @cached_property
    def distances(self) -> Array:
        unknown = np.iinfo(np.uint32).max
        found = np.full(self.size + 1, unknown, dtype=np.uint32)
        found[WIN] = 0
        unsolved = np.arange(self.size)
        for depth in range(self.size):
            solved = (found[self._successors[unsolved]] == depth).any(axis=1)
            if not solved.any():
                break
            found[unsolved[solved]] = depth + 1
            unsolved = unsolved[~solved]
        return found[:WIN]

    @cached_property
    def screens(self) -> tuple[Array, Array]:
        """The distinct screens as flattened rows, and which of them each state shows."""
        rules, setup = self._game.rules, self._game.setup
        rows = [flatten(rules.screen(setup, state)) for state in self.states]
        distinct, shown = np.unique(rows, axis=0, return_inverse=True)
        return distinct, shown.reshape(self.size)

    def screen_numbers(self, observations: Array) -> Array:
        """Which of `screens` each raw observation is, or UNSEEN."""
        numbers = self._raw_screens
        return np.array([numbers.get(tuple(row), UNSEEN) for row in observations.tolist()])

    @cached_property
    def _raw_screens(self) -> dict[tuple[int, ...], int]:
        # The raw observation may leave off the last fields of a screen if they never change.
        rows = self.screens[0][:, : spaces.flatdim(self._game.observer.space)].tolist()
        return {tuple(row): number for number, row in enumerate(rows)}


def every_start(game: Game[Any]) -> list[Any]:
    return [game.start_at(number) for number in game.starts]
