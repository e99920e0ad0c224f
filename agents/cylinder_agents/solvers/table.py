"""Solves a game with millions of numbered states into one byte for each."""

from functools import cached_property, partial
from typing import Any

import numpy as np

from cylinder_agents.core.task import Array
from cylinder_agents.solvers import cache
from cylinder_agents.solvers.space import WIN, StateSpace, UnsolvableError
from cylinder_agents.support import progress
from cylinder_envs.compiled.intrinsics import load_state
from cylinder_envs.compiled.jit import compile_kernel, digest_of
from cylinder_envs.compiled.threads import in_blocks
from cylinder_envs.core.game import Game
from cylinder_envs.core.parts import parts_of
from cylinder_envs.core.rules import WON
from cylinder_envs.core.state import flatten
from cylinder_envs.support.errors import CylinderError, quoted

MAX_TABLE_STATES = 12_000_000
"""Up to here a whole transition table is held in memory. Past it, moves are played again."""

_UNKNOWN = 255


class NumberedSpace(StateSpace):
    """All the states of a game that numbers them itself, played by compiled code."""

    def __init__(self, game: Game[Any]) -> None:
        assert game.numbering
        self.size, number_of = game.numbering
        start_at, move = game.rules.start_at, game.rules.move
        self._setup, self._action_count = game.setup, len(game.keys)
        like, action_count = parts_of(game).world.blank_state(), self._action_count

        def number_rows(setup: Any, size: int, rows: Array, numbers: Array) -> bool:
            for row in range(len(rows)):
                state = load_state(rows[row], 0, like)
                number = number_of(setup, state)
                if number < 0 or start_at(setup, number) != state:
                    return False
                numbers[row] = number if number < size else WIN
            return True

        def expand(setup: Any, numbers: Array, successors: Array) -> None:
            for row in range(len(numbers)):
                state = start_at(setup, numbers[row])
                for action in range(action_count):
                    reached, event = move(setup, state, action)
                    successors[row, action] = WIN if event == WON else number_of(setup, reached)

        self._digest = digest_of(expand, _settle, self._setup, self.size)
        self._width = len(flatten(like))
        self._number_rows = compile_kernel(number_rows)
        self._expand = compile_kernel(expand, threaded=True)

    def numbers_of(self, rows: Array) -> Array:
        """WIN for a state that is won. Compiled code checks no bounds, so all else is refused."""
        rows, numbers = np.array(rows, dtype=np.int64, order="C"), np.empty(len(rows), np.int64)
        is_shaped = rows.shape[1:] == (self._width,)
        if not is_shaped or not self._number_rows(self._setup, self.size, rows, numbers):
            raise CylinderError(f"Not all of {quoted(rows)} are states under {self._setup}.")
        return numbers

    def successors(self, numbers: Array) -> Array:
        successors = np.empty((len(numbers), self._action_count), dtype=np.int32)
        self._expand(self._setup, np.asarray(numbers, dtype=np.int64, order="C"), successors)
        return successors

    def transitions(self) -> Array:
        """The successors of every state."""
        if self.size > MAX_TABLE_STATES:
            raise UnsolvableError(
                f"A transition table is limited to {MAX_TABLE_STATES:,} states, and this game has "
                f"{self.size:,}."
            )
        table = np.empty((self.size, self._action_count), dtype=np.int32)
        in_blocks(
            lambda b: self._expand(self._setup, np.arange(b.start, b.stop), table[b]), self.size
        )
        return table

    @cached_property
    def distances(self) -> Array:
        return cache.cached(digest_of(self._setup), self._digest, self.size, self.solve)

    def solve(self) -> Array:
        """Work outwards from the win: each sweep finds the states that are one move further."""
        distances = np.full(self.size, _UNKNOWN, dtype=np.uint8)
        table = self.transitions() if self.size <= MAX_TABLE_STATES else None
        settle = compile_kernel(_settle, threaded=True)

        def sweep(depth: int, block: slice) -> int:
            numbers = np.arange(block.start, block.stop)
            if table is None:
                numbers = numbers[distances[block] == _UNKNOWN]
            successors = self.successors(numbers) if table is None else table[block]
            solved = settle(distances, numbers, successors, depth)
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


def _settle(distances: Array, numbers: Array, successors: Array, depth: int) -> int:
    """Give `depth` to each unsolved state that has a move to a nearer one, and count them.

    Other threads write only `depth` meanwhile, which is as far from `nearer` as unknown is.
    """
    solved = 0
    for row in range(len(numbers)):
        if distances[numbers[row]] == _UNKNOWN:
            nearer = False
            for action in range(successors.shape[1]):
                reached = successors[row, action]
                nearer |= (reached == WIN) | (distances[reached] < depth)
            distances[numbers[row]] = depth if nearer else _UNKNOWN
            solved += nearer
    return solved
