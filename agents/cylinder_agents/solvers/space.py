"""A game's states by number, with the moves between them."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cylinder_agents.core.task import Array
from cylinder_agents.solvers.deterministic import MoveGraph, MoveTable
from cylinder_agents.solvers.mdp import UnsolvableError
from cylinder_envs.core.parts import World
from cylinder_envs.core.state import flatten
from cylinder_envs.core.transitions import explore

UNSEEN = -1
"""In place of a screen's number: no state in play shows it."""

MAX_EXPLORED = 2_000_000
MAX_SOLVED = 250_000_000
"""The most numbered states whose distances are all worked out."""


class States(ABC):
    """Numbers for an env's states. A state's *fields* are its integers, in one flat row."""

    size: int

    @abstractmethod
    def numbers_of(self, fields: Array) -> Array: ...

    @abstractmethod
    def fields_of(self, numbers: Array) -> Array: ...

    @abstractmethod
    def state_at(self, number: int) -> Any: ...

    def numbers_of_states(self, states: Sequence[Any]) -> Array:
        return self.numbers_of(np.array([flatten(state) for state in states], dtype=np.int64))


class TableStates(States):
    """The states of an env with a table `P`, each of which is its own number."""

    def __init__(self, size: int) -> None:
        self.size = size

    def numbers_of(self, fields: Array) -> Array:
        return fields[:, 0]

    def fields_of(self, numbers: Array) -> Array:
        return numbers[:, None]

    def state_at(self, number: int) -> int:
        return number

    def numbers_of_states(self, states: Sequence[Any]) -> Array:
        return np.array(states, dtype=np.int64)


class Screens(NamedTuple):
    distinct: list[Any]
    shown: Array
    """For each state, the number of its screen among those."""


class StateSpace(States, MoveGraph):
    """The states of one of our games, as the rows of a graph."""

    world: World

    def require_distances(self) -> None:
        if not self.has_distances:
            raise UnsolvableError(
                f"Solving every state is limited to {MAX_SOLVED:,} states, and this game has "
                f"{self.size:,}. `evaluate`, and `solve` from one start, use a search instead."
            )

    @cached_property
    def screens(self) -> Screens:
        require_explorable(self.size)
        numbers: dict[Any, int] = {}
        screens = (self.world.screen(self.state_at(number)) for number in range(self.size))
        shown = np.array([numbers.setdefault(screen, len(numbers)) for screen in screens])
        return Screens(list(numbers), shown)


class ExploredSpace(StateSpace):
    """Every state that can be reached from some starts, found by playing the rules in Python."""

    def __init__(self, world: World, starts: Iterable[Any]) -> None:
        found = explore(world, starts, require_explorable)
        super().__init__(MoveTable(found.successors, found.events), found.starts)
        self.world, self.states = world, found.states
        self._numbers = {tuple(flatten(state)): number for number, state in enumerate(self.states)}

    def numbers_of(self, fields: Array) -> Array:
        """Raises KeyError for a state that was not reached."""
        return np.array([self._numbers[tuple(row)] for row in fields.tolist()], dtype=np.int64)

    def fields_of(self, numbers: Array) -> Array:
        return self._fields[numbers]

    def state_at(self, number: int) -> Any:
        return self.states[number]

    def screen_numbers(self, observations: Array) -> Array:
        """Which of `screens` each raw observation is, or UNSEEN."""
        numbers = self._raw_screens
        return np.array([numbers.get(tuple(row), UNSEEN) for row in observations.tolist()])

    @cached_property
    def _fields(self) -> Array:
        return np.array(list(self._numbers), dtype=np.int64)

    @cached_property
    def _raw_screens(self) -> dict[tuple[int, ...], int]:
        # The raw observation may leave off the last fields of a screen if they never change.
        rows = [tuple(flatten(screen)) for screen in self.screens.distinct]
        return {row[: last + 1]: n for n, row in enumerate(rows) for last in range(len(row))}


def require_explorable(states: int) -> None:
    if states > MAX_EXPLORED:
        raise UnsolvableError(f"The game has more than {MAX_EXPLORED:,} states to explore.")
