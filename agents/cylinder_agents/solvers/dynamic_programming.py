"""Perfect play in an MDP: `solve`, and the two ways in which it finds the answer."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from cylinder_agents.core.task import Array
from cylinder_agents.solvers.deterministic import DeterministicMDP
from cylinder_agents.solvers.mdp import MDP, UnsolvableError, best_of, by_blocks
from cylinder_agents.solvers.policy_evaluation import as_policy, evaluate_policy
from cylinder_envs.core.rules import WON
from cylinder_envs.support import progress
from cylinder_envs.support.errors import CylinderError, quoted

MAX_SWEEPS = 100_000
TIE = 1e-12
"""Actions are equally good if their values differ by less than this share."""


def solve(mdp: MDP, discount: float = 1.0, horizon: int | None = None) -> "Solution":
    """The first reward is not discounted. `horizon` is the moves that count, and None is all."""
    key = Solution, discount, horizon
    if key not in mdp.derived:
        if isinstance(mdp, DeterministicMDP) and _shortest_is_best(mdp.payoffs, discount):
            mdp.derived[key] = _ShortestWins(mdp, discount, horizon)
        else:
            mdp.derived[key] = _ValueIteration(mdp, discount, horizon)
    return mdp.derived[key]  # type: ignore[no-any-return]


class Solution(ABC):
    """The optimal values and actions of one MDP, discount and horizon."""

    @abstractmethod
    def action_values(self, rows: Array) -> Array:
        """Rows by actions: the return to expect, with perfect play after that action."""

    @abstractmethod
    def best_actions(self, rows: Array, moves_made: int = 0) -> Array:
        """What perfect play does when so many moves of the horizon have been made."""

    @property
    def endgame(self) -> int:
        """Only in the last so many moves of the horizon may the best actions change."""
        return 0

    def values(self, rows: Array) -> Array:
        return best_of(self.action_values(rows))

    def are_best(self, rows: Array) -> Array:
        """Rows by actions: whether no action is better."""
        return are_best(self.action_values(rows))

    def regrets(self, rows: Array, actions: Array) -> Array:
        """For each row with its action, the optimal value minus the action's."""
        values = self.action_values(rows)
        return shortfall(best_of(values), values[np.arange(len(rows)), actions])


class _ShortestWins(Solution):
    """Where the shortest win is the best, the distances give every value with no sweeps."""

    def __init__(self, mdp: DeterministicMDP, discount: float, horizon: int | None) -> None:
        self._graph, self._discount, self._horizon = mdp.graph, discount, horizon
        self._win, self._move = mdp.payoffs[WON], mdp.payoffs[-1]

    def action_values(self, rows: Array) -> Array:
        return self._of_winning_in(self._moves_by_action(rows))

    def best_actions(self, rows: Array, moves_made: int = 0) -> Array:
        return self._graph.best_actions(rows)

    def values(self, rows: Array) -> Array:
        return self._of_winning_in(self._graph.moves_to_win(rows))

    def are_best(self, rows: Array) -> Array:
        """Far from a win the values are alike to the last digit, but the distances are not."""
        delay_costs = self._discount > 0 and self._win * (1 - self._discount) > self._move
        if delay_costs and self._horizon is None:
            return are_best(-self._moves_by_action(rows).astype(np.float64))
        return super().are_best(rows)

    def regrets(self, rows: Array, actions: Array) -> Array:
        moves = 1 + self._graph.moves_to_win(self._graph.successor(rows, actions))
        return shortfall(self.values(rows), self._of_winning_in(moves))

    def _moves_by_action(self, rows: Array) -> Array:
        return 1 + self._graph.moves_to_win(self._graph.successors(rows))

    def _of_winning_in(self, moves: Array) -> Array:
        win, move, discount, horizon = self._win, self._move, self._discount, self._horizon
        if (win, move, discount) == (-1, -1, 1):
            return -np.minimum(moves, horizon or np.inf, dtype=np.float64)
        if discount < 1:
            never = move * (1 - discount ** (horizon or np.inf)) / (1 - discount)
        else:
            never = move * (horizon or np.inf) if move else 0.0
        counts = np.where(np.isinf(moves) | (moves > (horizon or np.inf)), 0, moves).astype(np.intp)
        at_last = discount ** np.arange(counts.max(initial=0), dtype=np.float64)
        by_count = move * (at_last.cumsum() - at_last) + win * at_last
        return np.asarray(np.concatenate([[never], by_count])[counts])


class _ValueIteration(Solution):
    """Within a horizon the best action depends on the moves left, but mostly it does not.

    So each row has one *usual* action, and the last moves have a short list of exceptions each.
    """

    def __init__(self, mdp: MDP, discount: float, horizon: int | None) -> None:
        self._mdp, self._discount, self._horizon = mdp, discount, horizon
        self._later, self._sweeps = self._iterated()
        """The values after the first move, and the number of sweeps that they took."""
        if horizon is None and discount == 1:
            self._require_attained()

    def action_values(self, rows: Array) -> Array:
        return self._mdp.action_values(self._later, self._discount, rows)

    @property
    def endgame(self) -> int:
        return 0 if self._horizon is None else min(self._sweeps + 1, self._horizon)

    def best_actions(self, rows: Array, moves_made: int = 0) -> Array:
        rows = rows % self._mdp.deciding_rows
        actions, moves_left = self._usual_actions[rows], (self._horizon or 0) - moves_made
        if 0 < moves_left <= self.endgame:
            changed, instead = self._endgame_actions[moves_left - 1]
            is_changed = np.isin(rows, changed)
            actions[is_changed] = instead[np.searchsorted(changed, rows[is_changed])]
        return np.asarray(actions)

    @cached_property
    def _every_move_costs(self) -> bool:
        """Whether play that never ends is worth minus infinity, without a discount."""

        def costs(rows: slice) -> Array:
            is_costly = (self._mdp.rewards(rows) < 0) | (self._mdp.endings(rows) > 0)
            return np.asarray(is_costly.all(axis=1))

        return bool(by_blocks(costs, self._mdp.deciding_rows).all())

    @cached_property
    def _unlimited(self) -> "_ValueIteration | None":
        """The solution with no horizon, if that one is sure to exist and to strive for a win."""
        is_helpful = self._horizon and self._mdp.endings_are_wins and self._every_move_costs
        found = solve(self._mdp, self._discount) if is_helpful else None
        return found if isinstance(found, _ValueIteration) else None

    @cached_property
    def _usual_actions(self) -> Array:
        """The best actions before the endgame, and in it wherever they are still among the best."""
        mdp = self._mdp
        if self._discount == 1 and not self._every_move_costs:
            # A loop can tie with the way to a reward, and yet put it off or never earn it.
            is_best = self._best_after(self._later, mdp.size)
            actions = is_best.argmax(axis=1)
            for goals in (self._later == 0, None):  # an ending, or else a row with no more to earn
                soonest = mdp.soonest_endings(is_best, goals)
                actions = np.where(soonest >= 0, soonest, actions)
            return np.asarray(actions[: mdp.deciding_rows])
        is_best = self._best_after(self._later, mdp.deciding_rows)
        if self._unlimited is None:
            return np.asarray(is_best.argmax(axis=1))
        # In a tie, as when no win is left in time, he plays as he would with no horizon.
        patient = self._unlimited._usual_actions
        return np.where(is_best[np.arange(len(patient)), patient], patient, is_best.argmax(axis=1))

    @cached_property
    def _endgame_actions(self) -> list[tuple[Array, Array]]:
        """For 1, 2, ... moves left: the rows whose usual action is not best, and one that is."""
        usual, found = self._usual_actions, []
        for _, later in zip(range(self.endgame), self._sweeping(0.0), strict=False):
            is_best = self._best_after(later, len(usual))
            changed = np.flatnonzero(~is_best[np.arange(len(usual)), usual])
            found.append((changed, is_best[changed].argmax(axis=1)))
        return found

    def _best_after(self, later: Array, size: int) -> Array:
        mdp, discount = self._mdp, self._discount
        return by_blocks(lambda rows: are_best(mdp.action_values(later, discount, rows)), size)

    def _sweeping(self, first: Array | float) -> Iterator[Array]:
        """The values with no move left, one move left, and so on."""
        values = np.zeros(self._mdp.size) + first
        while True:
            yield values
            values = self._mdp.best_values(values, self._discount)

    def _iterated(self) -> tuple[Array, int]:
        mdp, horizon, unlimited = self._mdp, self._horizon, self._unlimited
        # A horizon past the sweep at which the values settle changes none of them.
        if unlimited and unlimited._sweeps < (horizon or 0) and np.isfinite(unlimited._later).all():
            return unlimited._later, unlimited._sweeps
        is_endless = horizon is None and self._discount == 1 and self._every_move_costs
        # The value of a row that may never end would sink for ever.
        sweeping = self._sweeping(np.where(mdp.can_surely_end(), 0, -np.inf) if is_endless else 0.0)
        values, sweeps, most_settled = next(sweeping), 0, 0
        with progress.bar("Finding the optimal values", mdp.size) as advance:
            while sweeps + 1 != horizon and most_settled < mdp.size:
                if horizon is None and sweeps == MAX_SWEEPS:
                    raise UnsolvableError(
                        f"The optimal values have not settled after {MAX_SWEEPS:,} sweeps. Give a "
                        "lower gamma. A score needs max_episode_steps instead, and GroundTruth "
                        "also takes a horizon."
                    )
                before, values, sweeps = values, next(sweeping), sweeps + 1
                settled = _count_settled(before, values)
                advance(max(settled - most_settled, 0))
                most_settled = max(settled, most_settled)
        return values, sweeps

    def _require_attained(self) -> None:
        """Where a loss follows a gain, sweeps can count the gain and never reach the loss."""
        mdp, rewards = self._mdp, self._mdp.rewards
        if self._every_move_costs or not rewards().min() < 0 < rewards().max():
            return
        policy = as_policy(self.best_actions(np.arange(mdp.size)), mdp)
        if not np.allclose(evaluate_policy(mdp, policy), self._later):
            raise UnsolvableError(
                "With gamma 1 and rewards that both gain and lose, this game's optimal values "
                "cannot be computed. Give a lower gamma, or a horizon."
            )


def _count_settled(before: Array, after: Array) -> int:
    def are_close(rows: slice) -> Array:
        return np.isclose(after[rows], before[rows], rtol=1e-14, atol=1e-30)

    return int(np.count_nonzero(by_blocks(are_close, len(after))))


def _shortest_is_best(payoffs: tuple[float, ...], discount: float) -> bool:
    """Whether all moves but a win pay the same, and no more than winning sooner would."""
    win, move = payoffs[WON], payoffs[-1]
    return set(payoffs[WON + 1 :]) == {move} and move <= min(0, win, win * (1 - discount))


def are_best(values: Array) -> Array:
    """For each row and action, whether no action has a higher value."""
    best = best_of(values)[:, None]
    return np.asarray(values >= best - TIE * np.abs(np.where(np.isinf(best), 0, best)))


def shortfall(best: Array, values: Array) -> Array:
    """How far values fall short of the best. Where that is minus infinity, nothing more is lost."""
    return np.asarray(np.subtract(best, values, out=np.zeros_like(values), where=np.isfinite(best)))


def read_discount(gamma: Any) -> float:
    if isinstance(gamma, bool) or not isinstance(gamma, Real) or not 0 <= float(gamma) <= 1:
        raise CylinderError(f"gamma must be a number from 0 to 1, not {quoted(gamma)}.")
    return float(gamma)
