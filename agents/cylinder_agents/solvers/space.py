"""A world's states by number, with the moves between them and each one's distance to a win."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cylinder_agents.core.task import Array
from cylinder_agents.solvers.mdp import MDP, WIN, UnsolvableError
from cylinder_envs.core.parts import World
from cylinder_envs.core.rules import NO_ACTION, WON
from cylinder_envs.core.state import flatten

UNSEEN = -1
"""In place of a screen's number: no state in play shows it."""

MAX_EXPLORED = 2_000_000
MAX_SOLVED = 250_000_000
"""The most numbered states whose distances are all worked out."""


class Screens(NamedTuple):
    distinct: list[Any]
    shown: Array
    """For each state, the number of its screen among those."""


class StateSpace(ABC):
    """What it says of last keys holds for keys that never stick. `StickySpace` has the rest."""

    world: World
    size: int
    starts: Array | slice
    """The numbers of the starts. Many millions in a row are a slice."""
    is_tabulated = True
    """Whether `distances` can be had. Otherwise each distance takes a search."""

    @abstractmethod
    def numbers_of(self, fields: Array) -> Array:
        """The number of each flattened state."""

    @abstractmethod
    def fields_of(self, numbers: Array) -> Array:
        """The flattened state of each number."""

    @abstractmethod
    def state_at(self, number: int) -> Any: ...

    @abstractmethod
    def successors(self, numbers: Array) -> Array:
        """For each state and action, the next state's number or WIN, if that key is pressed."""

    def successor(self, numbers: Array, keys: Array) -> Array:
        """The same for just one key in each state."""
        return np.asarray(self.successors(numbers)[np.arange(len(keys)), keys])

    @property
    @abstractmethod
    def mdp(self) -> MDP:
        """With a row for each state."""

    @property
    @abstractmethod
    def distances(self) -> Array:
        """Unsigned integers: the fewest moves to a win, or the type's maximum if there is none."""

    def require_distances(self) -> None:
        """Refuses a space that is not tabulated."""
        if not self.is_tabulated:
            raise UnsolvableError(
                f"Solving every state is limited to {MAX_SOLVED:,} states, and this game has "
                f"{self.size:,}. `evaluate`, and `solve` from one start, use a search instead."
            )

    def numbers_of_states(self, states: Sequence[Any]) -> Array:
        return self.numbers_of(np.array([flatten(state) for state in states], dtype=np.int64))

    def moves_to_win(self, numbers: Array) -> Array:
        """Distances as floats, with 0 for WIN and infinity where no win is left."""
        found = self.distances.take(numbers, mode="wrap")
        # Single precision holds any distance exactly, in half the memory.
        moves = found.astype(np.float32)
        moves[found == np.iinfo(found.dtype).max] = np.inf
        moves[numbers == WIN] = 0
        return moves

    def action_costs(self, numbers: Array) -> Array:
        """For each state and action, the moves to expect of perfect play that begins with it."""
        return 1 + self.moves_to_win(self.successors(numbers))

    def best_actions(self, numbers: Array, limit: int | None = None) -> Array:
        """Where no win is sure, `limit` is the number of moves in which to try for one."""
        return np.asarray(self.action_costs(numbers).argmin(axis=1))

    def perfect_moves(self, numbers: Array, limit: int | None = None) -> Array:
        """The least moves to expect from each state, where a time-out counts as the limit."""
        return np.minimum(self.moves_to_win(numbers), limit or np.inf, dtype=np.float64)

    def moves_at_least(self, numbers: Array) -> Array:
        """A bound that costs next to nothing, as `Game.moves_at_least` describes it."""
        return np.ones_like(numbers)

    @property
    def plain(self) -> "StateSpace":
        """The same states without their last keys."""
        return self

    def plain_numbers(self, numbers: Array) -> Array:
        return numbers

    def last_keys(self, numbers: Array) -> Array:
        return np.broadcast_to(NO_ACTION, numbers.shape)

    def with_last_keys(self, numbers: Array, keys: Array) -> Array:
        return numbers

    def as_chosen(self, by_pressed: Array, numbers: Array) -> Array:
        """From a figure for each state and pressed key, its mean for each chosen action."""
        return by_pressed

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
        move, setup, actions = world.rules.move, world.setup, range(world.action_count)
        numbers: dict[Any, int] = {}
        start_numbers = [numbers.setdefault(start, len(numbers)) for start in starts]
        self.states = list(numbers)
        successors, events = [], []
        for state in self.states:  # grows as the walk finds new states
            for action in actions:
                reached, event = move(setup, state, action)
                number = WIN if event == WON else numbers.setdefault(reached, len(numbers))
                if number == len(self.states):
                    self.states.append(reached)
                successors.append(number)
                events.append(event)
            require_explorable(len(numbers))
        self.world, self.size = world, len(self.states)
        self.starts = np.array(start_numbers)
        self._mdp = MDP(
            successors=np.array(successors, dtype=np.int32).reshape(self.size, -1),
            events=np.array(events, dtype=np.uint8).reshape(self.size, -1),
            starts=self.starts,
            action_count=world.action_count,
        )
        self._numbers = {tuple(flatten(state)): number for state, number in numbers.items()}

    def numbers_of(self, fields: Array) -> Array:
        """Raises KeyError for a state that was not reached."""
        return np.array([self._numbers[tuple(row)] for row in fields.tolist()], dtype=np.int64)

    def fields_of(self, numbers: Array) -> Array:
        return self._fields[numbers]

    def state_at(self, number: int) -> Any:
        return self.states[number]

    def successors(self, numbers: Array) -> Array:
        return self._mdp.successors[numbers]

    @property
    def mdp(self) -> MDP:
        return self._mdp

    @cached_property
    def distances(self) -> Array:
        return np.minimum(self._mdp.moves_to_win(), np.iinfo(np.uint32).max).astype(np.uint32)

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


def require_explorable(states: int, what: str = "states") -> None:
    if states > MAX_EXPLORED:
        raise UnsolvableError(f"The game has more than {MAX_EXPLORED:,} {what} to explore.")
