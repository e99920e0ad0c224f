"""The best play for someone who knows the game but sees only the screen.

A *belief* is the states he may be in, each weighted by the number of starts that lead to it. A key
and the next screen turn one belief into another, which makes an MDP with a row for each. He is
shown which key was really pressed, so sticky keys add no beliefs.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
import scipy

from cylinder_agents.core.task import Array
from cylinder_agents.solvers.dynamic_programming import key_values
from cylinder_agents.solvers.exploring import explored_space
from cylinder_agents.solvers.mdp import MDP, WIN, UnsolvableError
from cylinder_agents.solvers.sticky import with_sticky_keys
from cylinder_envs.core.parts import World

MAX_WEIGHED_STATES = 2_000_000
"""The most states, added up over all beliefs, that planning will look at."""

Belief = tuple[tuple[int, int], ...]
"""(state number, weight), in order."""

UNFORESEEN = -1


class BeliefPlan:
    def __init__(self, world: World) -> None:
        if not world.is_one_world:
            raise UnsolvableError(
                "With a new world each episode, the best play from the screen alone cannot be "
                "computed. 'omniscient' gives a bound."
            )
        self.space = explored_space(world)
        self.rows = with_sticky_keys(self.space)
        """The space that episodes are followed in."""
        start_numbers = self.space.mdp.starts.tolist()
        self.starts = frozenset(map(self.space.state_at, start_numbers))
        self.beliefs: list[Belief] = []
        self._numbers: dict[Belief, int] = {}
        self._shown: list[int] = self.space.screens.shown.tolist()
        self._openings = self._split((number, 1) for number in start_numbers)
        self._steps, self._children = self._explore()

        members = [(n, *member) for n, belief in enumerate(self.beliefs) for member in belief]
        beliefs, states, weights = np.array(members).T
        sizes = np.bincount(beliefs, weights)
        self.mdp = self._tabulate(beliefs, states, weights / sizes[beliefs])

        rewards = np.full((len(sizes), world.action_count), -1.0)
        totals = -key_values(self.mdp, rewards, world.sticky).table * sizes[:, None]
        if not world.sticky:  # over a belief's starts the moves are whole, so equal keys now tie
            totals = np.rint(totals)
        best = totals.min(axis=1)[list(self._openings.values())].sum()
        if np.isinf(best):
            raise UnsolvableError(
                "No player who sees only the screen can win from every start: a move that he must "
                "risk may trap him. 'omniscient' gives a bound."
            )
        self.total_moves = float(best) if world.sticky else int(best)
        """The moves of the best play, added up over all starts."""
        self.costs: Array = totals / sizes[:, None]
        """For each belief and pressed key, the moves to expect if he plays his best after it."""

    @property
    def policy(self) -> Array:
        """For each belief and action, whether he takes it."""
        return np.asarray(self.costs.argmin(axis=1)[:, None] == np.arange(self.mdp.action_count))

    def first(self, screens: Array) -> Array:
        """The belief at each first screen, or UNFORESEEN. Screens go by `space.screens`."""
        return np.array([self._openings.get(screen, UNFORESEEN) for screen in screens.tolist()])

    def next(self, beliefs: Array, actions: Array, screens: Array) -> Array:
        steps = self._step_number(beliefs.astype(np.int64), actions, screens)
        places = np.searchsorted(self._steps[:-1], steps)
        is_foreseen = (self._steps[places] == steps) & (screens >= 0)
        return np.where(is_foreseen, self._children[places], UNFORESEEN)

    def _step_number(self, belief: Array, action: Array, screen: Array) -> Array:
        choice = belief * self.space.world.action_count + action
        return np.asarray(choice * len(self.space.screens.distinct) + screen)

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

    def _explore(self) -> tuple[Array, Array]:
        """Every step that play can take, by number and in order, and the belief that it leaves."""
        by_action = self.space.mdp.successors.T.tolist()
        steps = []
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
                steps += [(number, action, *each) for each in sorted(reached.items())]
        past_the_last = len(self.beliefs), 0, 0, UNFORESEEN
        beliefs, actions, screens, children = np.array([*steps, past_the_last]).T
        return self._step_number(beliefs, actions, screens), children

    def _tabulate(self, beliefs: Array, states: Array, probabilities: Array) -> MDP:
        """Each argument has an entry for each state of each belief."""
        model, shown = self.space.mdp, self.space.screens.shown
        actions, reached = np.arange(model.action_count), model.successors[states]
        children = np.where(
            reached == WIN, WIN, self.next(beliefs[:, None], actions, shown[reached])
        )
        event_count = int(model.events.max()) + 1
        numbers = children * event_count + model.events[states]
        distinct, outcomes = np.unique(numbers.ravel(), return_inverse=True)
        choices = (beliefs[:, None] * len(actions) + actions).ravel()
        chance = scipy.sparse.csr_array((probabilities.repeat(len(actions)), (choices, outcomes)))
        successors, events = np.divmod(distinct, event_count)
        return MDP(successors, events, self.first(shown[model.starts]), len(actions), chance)


@lru_cache(maxsize=8)
def belief_plan(world: World) -> BeliefPlan | UnsolvableError:
    """The world's plan, or why it has none. Either is worked out once."""
    try:
        return BeliefPlan(world)
    except UnsolvableError as reason:
        return UnsolvableError(str(reason))  # its traceback would keep the whole search alive
