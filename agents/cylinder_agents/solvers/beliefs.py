"""What a player can know who sees only the screen.

A *belief* is the states that he may be in, each weighted by the number of starts that lead to it. A
key and the next screen turn one belief into another. He is shown which key was really pressed, so
sticky keys add no beliefs.
"""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from cylinder_agents.core.task import END, Array
from cylinder_agents.solvers.deterministic import MoveGraph, MoveTable
from cylinder_agents.solvers.mdp import SparseMDP, UnsolvableError
from cylinder_agents.solvers.space import ExploredSpace, StateSpace
from cylinder_envs.support.errors import CylinderError

MAX_WEIGHED_STATES = 2_000_000
"""The most states, added up over all beliefs, that planning will look at."""

UNFORESEEN = -1
"""In place of a belief's number: no start of the env leads to these screens."""

_Belief = tuple[tuple[int, int], ...]
"""(state number, weight), in order."""


class Beliefs:
    """Every belief that play can lead to. A *pair* is one of them with one of its states."""

    def __init__(self, space: ExploredSpace) -> None:
        self.space = space
        self._found: list[_Belief] = []
        self._numbers: dict[_Belief, int] = {}
        self._shown: list[int] = space.screens.shown.tolist()
        self._openings = self._split((number, 1) for number in np.asarray(space.starts).tolist())
        self._steps, self._children = self._explore()

        pairs = [(n, *member) for n, belief in enumerate(self._found) for member in belief]
        beliefs, states, weights = np.array(pairs).T
        self.beliefs: Array = beliefs
        """For each pair, in order."""
        self.states: Array = states
        self.chances: Array = weights / np.bincount(beliefs, weights)[beliefs]
        """For each pair, the chance of its state under its belief."""

    def __len__(self) -> int:
        return len(self._found)

    def first(self, screens: Array) -> Array:
        """The belief at each first screen, or UNFORESEEN. Screens go by `space.screens`."""
        return np.array([self._openings.get(screen, UNFORESEEN) for screen in screens.tolist()])

    def next(self, beliefs: Array, keys: Array, screens: Array) -> Array:
        steps = self._step_number(beliefs.astype(np.int64), keys, screens)
        places = np.searchsorted(self._steps[:-1], steps)
        is_foreseen = (self._steps[places] == steps) & (screens >= 0)
        return np.where(is_foreseen, self._children[places], UNFORESEEN)

    def pairs_of(self, belief: int) -> slice:
        return slice(*np.searchsorted(self.beliefs, [belief, belief + 1]))

    def first_pairs(self, states: Array) -> Array:
        """Where episodes from these starts begin."""
        return self._pairs(self.first(self.space.screens.shown[states]), states)

    def pair_graph(self) -> MoveGraph:
        """What really happens, with a row for each pair."""
        reached, events = (part[self.states] for part in self.space.table)
        keys, screens = np.arange(self.space.action_count), self.space.screens.shown[reached]
        pairs = self._pairs(self.next(self.beliefs[:, None], keys, screens), reached)
        table = MoveTable(np.where(reached == END, END, pairs).astype(np.int32), events)
        return MoveGraph(table, self.first_pairs(np.asarray(self.space.starts)))

    def belief_mdp(self, graph: MoveGraph, payoffs: tuple[float, ...]) -> SparseMDP:
        """What the player can foresee of the pairs' graph, with a row for each belief."""
        (reached, events), keys = graph.table, graph.action_count
        return SparseMDP(
            size=len(self),
            action_count=keys,
            starts=self.beliefs[graph.starts],
            state_actions=np.add.outer(self.beliefs * keys, np.arange(keys)).ravel(),
            chances=self.chances.repeat(keys),
            successors=np.where(reached == END, END, self.beliefs[reached]).ravel(),
            events=events.ravel(),
            payoffs=np.array(payoffs),
        )

    def _pairs(self, beliefs: Array, states: Array) -> Array:
        size = self.space.size
        return np.asarray((self.beliefs * size + self.states).searchsorted(beliefs * size + states))

    def _step_number(self, belief: Array, key: Array, screen: Array) -> Array:
        choice = belief * self.space.action_count + key
        return np.asarray(choice * len(self.space.screens.distinct) + screen)

    def _split(self, weighted: Iterable[tuple[int, int]]) -> dict[int, int]:
        """The belief that each screen would leave. Those who have won drop out."""
        by_screen: dict[int, dict[int, int]] = defaultdict(dict)  # a Counter is slow to make
        for state, weight in weighted:
            if state != END:
                weights = by_screen[self._shown[state]]
                weights[state] = weights.get(state, 0) + weight
        numbers = {}
        for screen, weights in by_screen.items():
            belief, new = tuple(sorted(weights.items())), len(self._found)
            numbers[screen] = self._numbers.setdefault(belief, new)
            if numbers[screen] == new:
                self._found.append(belief)
        return numbers

    def _explore(self) -> tuple[Array, Array]:
        """Every step that play can take, by number and in order, and the belief that it leaves."""
        by_key = self.space.table.successors.T.tolist()
        steps = []
        weighed = 0
        for number, belief in enumerate(self._found):  # grows as new beliefs are found
            weighed += len(belief)
            if weighed > MAX_WEIGHED_STATES:
                raise UnsolvableError(
                    f"Planning from the screen alone would pass its limit of "
                    f"{MAX_WEIGHED_STATES:,} states over all beliefs. 'omniscient' gives a bound."
                )
            for key, successors in enumerate(by_key):
                reached = self._split((successors[state], weight) for state, weight in belief)
                steps += [(number, key, *each) for each in sorted(reached.items())]
        past_the_last = len(self), 0, 0, UNFORESEEN
        beliefs, keys, screens, children = np.array([*steps, past_the_last]).T
        return self._step_number(beliefs, keys, screens), children


def beliefs_along(space: StateSpace, states: Array, keys: list[int]) -> Array:
    """In each of the states that one episode passed, every state's chance, given the screens."""
    beliefs = np.zeros((len(states), space.size))
    if not space.world.hides_state:
        beliefs[np.arange(len(states)), states] = 1
        return beliefs
    shown, weights = space.screens.shown, np.bincount(space.starts, minlength=space.size)
    for belief, state, key in zip(beliefs, states.tolist(), keys, strict=False):
        weights = weights * (shown == shown[state])
        if not weights[state]:
            advice = space.world.game_class.start_advice
            raise CylinderError(
                f"The episode began at none of this env's starts. {advice}".rstrip()
            )
        belief[:] = weights / weights.sum()
        reached = space.table.successors[:, key]
        weights = np.bincount(reached[reached != END], weights[reached != END], space.size)
    return beliefs
