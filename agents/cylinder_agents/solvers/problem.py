"""An env as a decision problem: an MDP, what its rows stand for, and what the player can know.

Beliefs, a remembered key, sticky keys and another reward each turn one problem into another, so
that nothing which uses a problem need ask about them. `posing.py` applies those that a task needs.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cylinder_agents.core.rollout import NOT_PLAYED, Played
from cylinder_agents.core.task import END, Array, FiniteTask, numbers_in
from cylinder_agents.solvers.beliefs import Beliefs
from cylinder_agents.solvers.deterministic import DeterministicMDP
from cylinder_agents.solvers.dynamic_programming import Solution, solve
from cylinder_agents.solvers.last_key import LastKeyMDP
from cylinder_agents.solvers.mdp import MDP, by_blocks, numbered
from cylinder_agents.solvers.policy_evaluation import Plan, episode_totals
from cylinder_agents.solvers.space import States, StateSpace
from cylinder_envs.core.rules import NO_ACTION

OPTIMAL, OMNISCIENT = "optimal", "omniscient"
TOLERANCE = 1e-9
"""A move that loses less than this is a best one."""

ByRow = Callable[[Array], Array]


def _same(rows: Array) -> Array:
    return rows


def _no_keys(rows: Array) -> Array:
    return np.full(rows.shape, NO_ACTION)


@dataclass(frozen=True, eq=False)
class Problem:
    space: States
    mdp: MDP
    """What really happens. Every `rows` here is of this MDP."""
    known: MDP
    """What the player can foresee of that, which is what perfect play solves."""
    reference: str = OPTIMAL
    """OMNISCIENT if `known` tells more than the player can see, so that it gives only a bound."""
    known_rows: ByRow = _same
    states: ByRow = _same
    """Each row's state, by its number in `space`."""
    first_rows: ByRow = _same
    """From the number of a state, the row of an episode that begins there."""
    last_keys: ByRow = _no_keys
    beliefs: Beliefs | None = None
    possible: Callable[[], Array | None] = lambda: None
    """Whether each row can come up in play, or None if all can."""

    def solve(self, discount: float = 1.0, horizon: int | None = None) -> Solution:
        """Perfect play, by the rows of `mdp`."""
        return _Known(solve(self.known, discount, horizon), self.known_rows)

    def plan(self, horizon: int | None) -> Plan:
        """Undiscounted perfect play, as a policy."""
        return plan_of(self.solve(horizon=horizon), _same, self.mdp.size)

    def perfect_returns(self, rows: Array, horizon: int | None) -> Array:
        """What perfect play really earns in episodes that begin in these rows, on average.

        Under a belief that is not its value, which is the mean over all the belief's states.
        """
        if self.beliefs is None:
            return self.solve(horizon=horizon).values(rows)
        mdp, starts, key = self.mdp, np.unique(self.mdp.starts), ("perfect returns", horizon)
        if key not in mdp.derived:
            totals = episode_totals(mdp, self.plan(horizon), self.rewards_of, starts, horizon)
            mdp.derived[key] = totals.gains[:, 0]
        return np.asarray(mdp.derived[key][np.searchsorted(starts, rows)])

    def rewards_of(self, rows: Array, actions: Array) -> Array:
        """A column with the reward to expect of each row with its action."""
        return np.take_along_axis(self.mdp.rewards(rows), actions[:, None], axis=1)

    @property
    def judges_moves(self) -> bool:
        """Whether each move's regret can be counted in moves, without a search for each."""
        return isinstance(self.space, StateSpace) and self.space.has_distances

    def distances(self, rows: Array) -> Array:
        """The fewest moves to a win with all in sight and no slip, or infinity if there is none."""
        if isinstance(self.space, StateSpace):
            return self.space.moves_to_win(self.states(rows))
        return np.full(len(rows), np.inf)

    def observer(self, task: FiniteTask) -> Callable[[Array], tuple[Array, Array]]:
        """A function from rows to the observations and masks that the task shows in them."""
        observe = task.observer()
        return lambda rows: observe(self.space.fields_of(self.states(rows)), self.last_keys(rows))

    def begin(self, starts: Sequence[Any]) -> Array:
        """The rows in which episodes from these states begin."""
        return self.first_rows(self.space.numbers_of_states(starts))

    def along(self, start: Any, outcomes: Sequence[int]) -> Array:
        """The rows of one episode: at its start, and after each move that does not end it."""
        rows = [self.begin([start])]
        for outcome in outcomes:
            rows.append(self.mdp.successor(rows[-1], np.array([outcome])))
        path = np.concatenate(rows)
        return np.asarray(path[path != END])

    def follow(self, played: Played) -> Iterator[tuple[Array, Array]]:
        """For each move of a batch: the episodes that are still in play, and their rows."""
        rows, episodes = self.begin(played.starts), np.arange(len(played.starts))
        for outcomes in played.outcomes.T:
            in_play = outcomes[episodes] != NOT_PLAYED
            rows, episodes = rows[in_play], episodes[in_play]
            yield episodes, rows
            rows = self.mdp.successor(rows, outcomes[episodes])

    def perfect_lines(self, rows: Array) -> list[list[int]]:
        """From each row of a game, the keys of perfect play if none sticks and a win is sure."""
        solution, places = self.solve(), np.arange(len(rows))
        lines: list[list[int]] = [[] for _ in rows]
        while len(rows):
            can_win = np.isfinite(solution.values(rows))
            rows, places = rows[can_win], places[can_win]
            actions = solution.best_actions(rows)
            for place, action in zip(places.tolist(), actions.tolist(), strict=True):
                lines[place].append(action)
            rows = self.mdp.successor(rows, actions)
            rows, places = rows[rows != END], places[rows != END]
        return lines

    def belief(self, row: int) -> tuple[Array, Array]:
        """The states that the player may be in, by number, and the chance of each."""
        rows = np.array([row])
        if self.beliefs is None:
            return self.states(rows), np.ones(1)
        pairs = self.beliefs.pairs_of(self.known_rows(rows)[0] % len(self.beliefs))
        return self.beliefs.states[pairs], self.beliefs.chances[pairs]


class _Known(Solution):
    """A solution of what the player knows, looked up by the rows of what really happens."""

    def __init__(self, solution: Solution, known_rows: ByRow) -> None:
        self._solution, self._rows = solution, known_rows

    def values(self, rows: Array) -> Array:
        return self._solution.values(self._rows(rows))

    def action_values(self, rows: Array) -> Array:
        return self._solution.action_values(self._rows(rows))

    def are_best(self, rows: Array) -> Array:
        return self._solution.are_best(self._rows(rows))

    def regrets(self, rows: Array, actions: Array) -> Array:
        return self._solution.regrets(self._rows(rows), actions)

    def best_actions(self, rows: Array, moves_made: int = 0) -> Array:
        return self._solution.best_actions(self._rows(rows), moves_made)

    @property
    def endgame(self) -> int:
        return self._solution.endgame


def plan_of(solution: Solution, rows_of: ByRow, size: int) -> Plan:
    """Its best actions in an MDP of this size, whose rows `rows_of` turns into its own."""

    def actions(moves_made: int) -> Array:
        return by_blocks(
            lambda rows: solution.best_actions(rows_of(numbered(rows, size)), moves_made), size
        )

    return Plan(actions, solution.endgame)


def with_beliefs(problem: Problem, beliefs: Beliefs) -> Problem:
    """A row is a state and what the player believes there. He plans over the beliefs alone."""
    assert isinstance(problem.mdp, DeterministicMDP)
    graph, payoffs = beliefs.pair_graph(), problem.mdp.payoffs
    return Problem(
        space=problem.space,
        mdp=DeterministicMDP(graph, payoffs),
        known=beliefs.belief_mdp(graph, payoffs),
        known_rows=beliefs.beliefs.take,
        states=beliefs.states.take,
        first_rows=beliefs.first_pairs,
        beliefs=beliefs,
    )


def with_last_key(problem: Problem) -> Problem:
    """A row also holds the key that was pressed last, as an observation may show it."""
    plain, mdp = problem.mdp, LastKeyMDP(problem.mdp)

    def possible() -> Array:
        is_possible = np.zeros((plain.action_count + 1, plain.size), np.bool_)
        for key, by_row in enumerate(is_possible[1:]):
            reached = plain.successor(np.arange(plain.size), np.full(plain.size, key))
            by_row[reached[reached != END]] = True
        is_possible[0] = ~is_possible.any(axis=0)  # a state that no move leads to still counts
        is_possible[0, numbers_in(plain.starts)] = True
        return is_possible.ravel()

    return replace(
        problem,
        mdp=mdp,
        known_rows=lambda rows: problem.known_rows(rows % plain.size),
        states=lambda rows: problem.states(rows % plain.size),
        last_keys=lambda rows: mdp.split(rows)[1],
        possible=possible,
    )


def with_sticky_keys(problem: Problem, chance: float) -> Problem:
    """The last key is pressed again with this chance, which perfect play must allow for."""
    keyed, known = with_last_key(problem), LastKeyMDP(problem.known, chance)
    return replace(
        keyed,
        mdp=LastKeyMDP(problem.mdp, chance),
        known=known,
        known_rows=lambda rows: known.joined(keyed.known_rows(rows), keyed.last_keys(rows)),
    )


def with_payoffs(problem: Problem, payoffs: tuple[float, ...]) -> Problem:
    """Each event of a game pays this reward."""
    return replace(problem, mdp=problem.mdp.paying(payoffs), known=problem.known.paying(payoffs))


def anywhere(problem: Problem) -> Problem:
    """An episode may begin in any row, and not only at the env's starts."""
    return replace(problem, possible=lambda: None)
