"""The values of perfect play under a user's own reward and discount."""

from contextlib import suppress
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from cylinder_agents.core.task import Array, Task
from cylinder_agents.solvers.dynamic_programming import (
    are_best,
    best_of,
    key_values,
    optimal_values,
)
from cylinder_agents.solvers.exploring import state_space
from cylinder_agents.solvers.judge import Judge, Position
from cylinder_agents.solvers.mdp import WIN, UnsolvableError
from cylinder_agents.solvers.observed import ObservedMDP
from cylinder_envs.core.rules import WON
from cylinder_envs.support.errors import CylinderError, quoted

_CHECKED_STARTS = 1000


class Optimum:
    """At a judge's positions: by belief if he has a plan, and otherwise by state. No move limit.

    Where the shortest win is the best, distances give the values with no sweeps.
    """

    def __init__(self, judge: Judge, payoffs: tuple[float, ...], discount: float) -> None:
        self._judge, self._space, self._plan = judge, judge.space, judge.plan
        self._payoffs, self._discount = np.array(payoffs, dtype=np.float64), discount
        self._sticky = judge.space.world.sticky
        self._has_chance = bool(judge.plan or self._sticky)
        self._counts_moves = not self._has_chance and _shortest_is_best(payoffs, discount)

    def values(self, position: Position) -> Array:
        if self._counts_moves:
            return self._of_winning_in(self._space.moves_to_win(position.states))
        if self._has_chance:
            return best_of(self.action_values(position))
        return np.asarray(self._values[position.states])

    def action_values(self, position: Position) -> Array:
        if self._counts_moves:
            return self._of_winning_in(self._space.action_costs(position.states))
        if self._discount == 1 and (self._payoffs == -1).all():
            return -self._judge.costs(position)
        if self._has_chance:
            rows = position.beliefs if self._plan else self._space.plain_numbers(position.states)
            return self._space.as_chosen(self._by_key[rows], position.states)
        reached, events = (
            table[position.states] for table in (self._space.mdp.successors, self._space.mdp.events)
        )
        later = np.where(reached == WIN, 0, self._values[reached])
        return np.asarray(self._payoffs[events] + self._discount * later)

    def are_best(self, position: Position) -> Array:
        win, move, discount = self._payoffs[WON], self._payoffs[-1], self._discount
        # Far from a win the values are alike to the last digit, but the distances are not.
        if self._counts_moves and discount > 0 and win * (1 - discount) > move:
            return are_best(-self._space.action_costs(position.states).astype(np.float64))
        return are_best(self.action_values(position))

    @cached_property
    def _values(self) -> Array:
        mdp = self._space.mdp
        return optimal_values(mdp, mdp.rewards(tuple(self._payoffs)), self._discount)

    @cached_property
    def _by_key(self) -> Array:
        mdp = (self._plan or self._space.plain).mdp
        return key_values(
            mdp, mdp.rewards(tuple(self._payoffs)), self._sticky, self._discount
        ).table

    def _of_winning_in(self, moves: Array) -> Array:
        win, move, discount = self._payoffs[WON], self._payoffs[-1], self._discount
        is_lost = np.isinf(moves)
        counts = np.where(is_lost, 0, moves).astype(np.intp)
        at_last = discount ** np.arange(counts.max(initial=0), dtype=np.float64)
        by_count = move * (at_last.cumsum() - at_last) + win * at_last
        never = move / (1 - discount) if discount < 1 else -np.inf if move else 0.0
        return np.asarray(np.concatenate([[never], by_count])[counts])


def _shortest_is_best(payoffs: tuple[float, ...], discount: float) -> bool:
    """Whether all moves but a win pay the same, and no more than winning sooner would."""
    win, move = payoffs[WON], payoffs[-1]
    is_flat = len(payoffs) > 1 and set(payoffs[WON + 1 :]) == {move}
    return is_flat and move <= 0 and win * (1 - discount) >= move and (move < 0 or win >= 0)


def read_discount(gamma: Any) -> float:
    if isinstance(gamma, bool) or not isinstance(gamma, Real) or not 0 <= float(gamma) <= 1:
        raise CylinderError(f"gamma must be a number from 0 to 1, not {quoted(gamma)}.")
    return float(gamma)


def require_reward_by_state(task: Task) -> None:
    """An observer's notes may refine events, and a reward that tells those apart has no values."""
    payoffs = np.array(task.reward.payoffs)
    if task.observation.observer.note is None or len(set(payoffs[WON + 1 :])) <= 1:
        return
    with suppress(UnsolvableError):
        noted = ObservedMDP(
            state_space(task.world, map(task.world.start_at, task.world.starts[:_CHECKED_STARTS])),
            task.observation,
        )
        plain = noted.space.mdp.events[noted.states]
        if np.array_equal(payoffs[noted.mdp.events], payoffs[plain]):
            return
    raise UnsolvableError(
        f"The {task.reward.name!r} reward of {task.env} depends on where the player has been, so a "
        "state has no value under it. Use reward='sparse' or reward='moves'."
    )
