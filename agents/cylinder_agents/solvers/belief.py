"""The best play for someone who knows the game but sees only the screen.

A *belief* is the states he may be in, each weighted by the number of starts that lead to it. A key
and the next screen turn one belief into another, and the plan is a shortest path over beliefs.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from cylinder_agents.core.task import Array
from cylinder_agents.solvers.space import WIN, ExploredSpace, UnsolvableError, every_start
from cylinder_envs.core.game import Game

MAX_WEIGHED_STATES = 2_000_000
"""The most states, added up over all beliefs, that planning will look at."""

Belief = tuple[tuple[int, int], ...]
"""(state number, weight), in order."""

UNFORESEEN = -1


class BeliefPlan:
    def __init__(self, game: Game[Any]) -> None:
        if not game.is_one_world:
            raise UnsolvableError(
                "With a new layout each episode, the best play from the screen alone cannot be "
                "computed. 'omniscient' gives a bound."
            )
        starts = every_start(game)
        self.starts = frozenset(starts)
        self.space = ExploredSpace(game, starts)
        self.beliefs: list[Belief] = []
        self._numbers: dict[Belief, int] = {}
        self._shown: list[int] = self.space.screens[1].tolist()
        start_numbers = self.space.numbers_of_states(starts).tolist()
        self._openings = self._split((number, 1) for number in start_numbers)
        self._children = self._explore()
        weights = np.array([sum(weight for _, weight in belief) for belief in self.beliefs])
        totals = self._total_moves(weights, len(game.keys))

        best = totals.min(axis=1)[list(self._openings.values())].sum()
        if np.isinf(best):
            raise UnsolvableError(
                "No player who sees only the screen can win from every start: a move that he must "
                "risk may trap him. 'omniscient' gives a bound."
            )
        self.total_moves = int(best)
        """The moves of the best play, added up over all starts."""
        self.costs: Array = totals / weights[:, None]
        """For each belief and action, the moves to expect if he plays his best after it."""

    def first(self, screens: Array) -> Array:
        """The belief at each first screen, or UNFORESEEN. Screens go by `space.screens`."""
        return np.array([self._openings.get(screen, UNFORESEEN) for screen in screens.tolist()])

    def next(self, beliefs: Array, actions: Array, screens: Array) -> Array:
        steps = zip(beliefs.tolist(), actions.tolist(), screens.tolist(), strict=True)
        return np.array([self._children.get(step, UNFORESEEN) for step in steps], dtype=np.int64)

    def _split(self, weighted: Iterable[tuple[int, int]]) -> dict[int, int]:
        """The belief that each screen would leave. Those who have won drop out."""
        by_screen: dict[int, Counter[int]] = defaultdict(Counter)
        for state, weight in weighted:
            if state != WIN:
                by_screen[self._shown[state]][state] += weight
        numbers = {}
        for screen, weights in by_screen.items():
            belief = tuple(sorted(weights.items()))
            numbers[screen] = self._numbers.setdefault(belief, len(self.beliefs))
            if numbers[screen] == len(self.beliefs):
                self.beliefs.append(belief)
        return numbers

    def _explore(self) -> dict[tuple[int, int, int], int]:
        """(belief, action, screen) -> belief, for all that any play can lead to."""
        by_action = self.space.transitions().T.tolist()
        children = {}
        weighed = 0
        for number, belief in enumerate(self.beliefs):  # grows as new beliefs are found
            weighed += len(belief)
            if weighed > MAX_WEIGHED_STATES:
                raise UnsolvableError(
                    f"Planning from the screen alone would pass its limit of "
                    f"{MAX_WEIGHED_STATES:,} states over all beliefs. 'omniscient' gives a bound."
                )
            for action, successors in enumerate(by_action):
                reached = self._split((successors[state], weight) for state, weight in belief)
                for screen, child in reached.items():
                    children[number, action, screen] = child
        return children

    def _total_moves(self, weights: Array, action_count: int) -> Array:
        """Value iteration down from infinity. The totals are whole numbers, and so exact."""
        choices = np.array([belief * action_count + action for belief, action, _ in self._children])
        children = np.array(list(self._children.values()))
        best = np.full(len(weights), np.inf)
        while True:
            later = np.bincount(choices, best[children], minlength=len(weights) * action_count)
            totals: Array = weights[:, None] + later.reshape(-1, action_count)
            if np.array_equal(totals.min(axis=1), best):
                return totals
            best = totals.min(axis=1)
