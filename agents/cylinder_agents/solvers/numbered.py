"""The states of a game that numbers them: solved into one byte each, or else searched."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from cylinder_agents.core.task import END, Array
from cylinder_agents.solvers import cache
from cylinder_agents.solvers.deterministic import MoveTable
from cylinder_agents.solvers.mdp import MAX_TABLE_STATES, UnsolvableError, require_table_of
from cylinder_agents.solvers.search import shortest_line
from cylinder_agents.solvers.space import StateSpace
from cylinder_envs.compiled.observing import start_fields
from cylinder_envs.compiled.on_demand import on_demand
from cylinder_envs.compiled.threads import in_blocks
from cylinder_envs.core.parts import World
from cylinder_envs.core.primitives import load_state
from cylinder_envs.core.reach import digest_of
from cylinder_envs.core.rules import WON
from cylinder_envs.core.state import flatten
from cylinder_envs.support import progress
from cylinder_envs.support.errors import CylinderError, quoted

_UNKNOWN = 255


class NumberedSpace(StateSpace):
    """All the states of a game that numbers them itself."""

    def __init__(self, world: World) -> None:
        assert world.numbering
        self.world, (self.size, number_of) = world, world.numbering
        self.starts = world.starts
        start_at, move = world.rules.start_at, world.rules.move
        self._setup, self.action_count = world.setup, world.action_count
        like, action_count = world.blank_state(), self.action_count

        def number_rows(setup: Any, size: int, rows: Array, numbers: Array) -> int:
            """Gives 1 if a row is no state."""
            for row in range(len(rows)):
                state = load_state(rows[row], 0, 1, like)
                number = number_of(setup, state)
                if number < 0 or start_at(setup, number) != state:
                    return 1
                numbers[row] = number if number < size else END
            return 0

        def expand(setup: Any, numbers: Array, successors: Array, events: Array) -> None:
            for row in range(len(numbers)):
                state = start_at(setup, numbers[row])
                for action in range(action_count):
                    reached, event = move(setup, state, action)
                    successors[row, action] = END if event == WON else number_of(setup, reached)
                    events[row, action] = event + 0  # which turns an IntEnum into an int

        def press(setup: Any, numbers: Array, keys: Array) -> None:
            for row in range(len(numbers)):
                reached, event = move(setup, start_at(setup, numbers[row]), keys[row])
                numbers[row] = END if event == WON else number_of(setup, reached)

        self._digest = digest_of(expand, _settle, self._setup, self.size)
        self._width = len(flatten(like))
        self._number_rows = on_demand(number_rows)
        self._fields_of = start_fields(world)
        self._expand = on_demand(expand, threaded=True)
        self._press = on_demand(press, threaded=True)

    def numbers_of(self, fields: Array) -> Array:
        """END for a state that is won. Compiled code checks no bounds, so all else is refused."""
        rows, numbers = np.array(fields, dtype=np.int64, order="C"), np.empty(len(fields), np.int64)
        is_shaped = rows.shape[1:] == (self._width,)
        if not is_shaped or self._number_rows(self._setup, self.size, rows=(rows, numbers)):
            options = ", ".join(f"{name}={quoted(v)}" for name, v in self.world.dynamics.items())
            under = f" with {options}" if options else ""
            raise CylinderError(f"Not all of {quoted(rows)} are states of this game{under}.")
        return numbers

    def fields_of(self, numbers: Array) -> Array:
        return self._fields_of(numbers)

    def state_at(self, number: int) -> Any:
        return self.world.start_at(number)

    def successors(self, numbers: Array) -> Array:
        successors, events = self._blank_tables(len(numbers))
        numbers = np.asarray(numbers, dtype=np.int64, order="C")
        self._expand(self._setup, rows=(numbers, successors, events))
        return successors

    def successor(self, numbers: Array, keys: Array) -> Array:
        """Looking up is quicker if the table is built, or is no longer than `numbers`."""
        if "table" in vars(self) or self.size <= min(len(numbers), MAX_TABLE_STATES):
            return super().successor(numbers, keys)
        reached = np.array(numbers, dtype=np.int64)
        self._press(self._setup, rows=(reached, np.array(keys, dtype=np.int64)))
        return reached

    def moves_at_least(self, numbers: Array) -> Array:
        return np.asarray(self.world.moves_at_least(numbers))

    @cached_property
    def table(self) -> MoveTable:
        require_table_of(self.size)
        return self._tabulate()

    @cached_property
    def distances(self) -> Array:
        self.require_distances()
        return cache.cached(digest_of(self._setup), self._digest, self.size, self.solve)

    def solve(self) -> Array:
        """Breadth first from the win: each sweep finds the states that are one move further."""
        distances = np.full(self.size, _UNKNOWN, dtype=np.uint8)
        table = self._tabulate().successors if self.size <= MAX_TABLE_STATES else None
        settle = on_demand(_settle, threaded=True)

        def sweep(depth: int, block: slice) -> int:
            numbers = np.arange(block.start, block.stop)
            if table is None:
                numbers = numbers[distances[block] == _UNKNOWN]
            successors = self.successors(numbers) if table is None else table[block]
            solved = settle(distances, depth, rows=(numbers, successors))
            advance(solved)
            return solved

        with progress.bar("Solving every state", self.size) as advance:
            unsolved = self.size
            for depth in range(1, _UNKNOWN):
                solved = sum(in_blocks(partial(sweep, depth), self.size))
                unsolved -= solved
                if not solved or not unsolved:
                    return distances
        raise UnsolvableError(f"Some wins take more than the limit of {_UNKNOWN - 1} moves.")

    @progress.bar("Trying every move")
    def _tabulate(self) -> MoveTable:
        successors, events = self._blank_tables(self.size)

        def expand(block: slice) -> None:
            numbers = np.arange(block.start, block.stop)
            self._expand(self._setup, rows=(numbers, successors[block], events[block]))

        in_blocks(expand, self.size)
        return MoveTable(successors, events)

    def _blank_tables(self, rows: int) -> tuple[Array, Array]:
        shape = rows, self.action_count
        is_narrow = self.size <= np.iinfo(np.int32).max
        return np.empty(shape, np.int32 if is_narrow else np.int64), np.empty(shape, np.uint8)


class SearchedSpace(NumberedSpace):
    """Too many states to solve them all, so each is searched from when it is asked about."""

    has_distances = False

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._known: dict[int, tuple[float, int]] = {END: (0, 0)}
        """The distance and a best action, for every state on a line that has been found."""

    def moves_to_win(self, numbers: Array) -> Array:
        distances = [self._searched(number)[0] for number in numbers.ravel().tolist()]
        return np.array(distances, dtype=np.float32).reshape(numbers.shape)

    def best_actions(self, numbers: Array) -> Array:
        return np.array([self._searched(number)[1] for number in numbers.tolist()], dtype=np.int64)

    def _searched(self, start: int) -> tuple[float, int]:
        if start not in self._known:
            line, number = shortest_line(self, start) or [], start
            for done, action in enumerate(line):
                self._known.setdefault(number, (len(line) - done, action))
                number = int(self.successors(np.array([number]))[0, action])
        return self._known.setdefault(start, (np.inf, 0))


def _settle(distances: Array, depth: int, numbers: Array, successors: Array) -> int:
    """Give `depth` to each unsolved state that has a move to a nearer one, and count them.

    Other threads write only `depth` meanwhile, which is as far from `nearer` as unknown is.
    """
    solved = 0
    for row in range(len(numbers)):
        if distances[numbers[row]] == _UNKNOWN:
            nearer = False
            for action in range(successors.shape[1]):
                reached = successors[row, action]
                nearer |= (reached == END) | (distances[reached] < depth)
            distances[numbers[row]] = depth if nearer else _UNKNOWN
            solved += nearer
    return solved
