"""Values and occupancy in any MDP.

In every function here:

- `rewards` has the reward to expect for each row and action;
- `policy` has the probability of each action in each row;
- `discount` multiplies each reward after the first once more;
- `horizon` is the number of moves that count, and None counts them all.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import islice
from typing import NamedTuple

import numpy as np

from cylinder_agents.core.task import Array
from cylinder_agents.solvers.chain import MarkovChain
from cylinder_agents.solvers.mdp import MDP, UnsolvableError
from cylinder_agents.support import progress
from cylinder_envs.compiled.threads import in_blocks

MAX_SWEEPS = 100_000
TIE = 1e-12
"""Actions are equally good if their values differ by less than this share."""


def action_values(mdp: MDP, values: Array, rewards: Array, discount: float = 1.0) -> Array:
    """The Bellman back-up: each action's reward, and the `values` of where it leads."""
    backed_up = mdp.next_values(values)
    backed_up *= discount
    backed_up += rewards
    return backed_up


def optimal_values(
    mdp: MDP, rewards: Array, discount: float = 1.0, horizon: int | None = None
) -> Array:
    """Each row's value under perfect play, by value iteration."""
    values = np.zeros(mdp.size)
    is_endless = horizon is None and discount == 1
    if is_endless and _must_win(mdp, rewards):
        values[~mdp.can_surely_win()] = -np.inf  # or these would sink for ever
    values, _ = _iterated(
        lambda later: best_of(action_values(mdp, later, rewards, discount)), values, horizon
    )
    if is_endless and rewards.min() < 0 < rewards.max():
        _require_attained(mdp, action_values(mdp, values, rewards))
    return values


class KeyValues(NamedTuple):
    table: Array
    """Rows by keys: the value of pressing each, with perfect play after it."""
    sweeps: int
    """Any horizon from this one on gives the same finite values."""


def key_values(
    mdp: MDP,
    rewards: Array,
    sticky: float,
    discount: float = 1.0,
    horizon: int | None = None,
    has_traps: bool = True,
) -> KeyValues:
    """Solves a game with sticky keys in the rows of its plain `mdp`, which hold no last key.

    That can be done because the best action does not depend on the last key. Say `has_traps=False`
    if every row is known to have a way to win, which saves a search.
    """

    def back_up(later: Array) -> Array:
        now, if_heeded = np.empty_like(later), (1 - sticky) * best_of(later)
        for key, column in enumerate(now.T):
            after = if_heeded + sticky * later[:, key] if sticky else if_heeded
            np.multiply(mdp.next_values_of(key, after), discount, out=column)
            column += rewards[:, key]
        return now

    table = np.zeros(rewards.shape, order="F")
    is_endless = horizon is None and discount == 1
    if is_endless and has_traps and _must_win(mdp, rewards):
        table[~_safe_keys(mdp, sticky)] = -np.inf
    found = KeyValues(*_iterated(back_up, table, horizon))
    if is_endless and rewards.min() < 0 < rewards.max():
        _require_attained(mdp, found.table)
    return found


def _iterated(
    back_up: Callable[[Array], Array], values: Array, horizon: int | None
) -> tuple[Array, int]:
    """The values once they have settled or reached the horizon, and the sweeps that it took."""
    size, sweeps, most_settled = values.size, 0, 0
    with progress.bar("Finding the optimal values", size) as advance:
        while sweeps != horizon and most_settled < size:
            if horizon is None and sweeps == MAX_SWEEPS:
                raise UnsolvableError(
                    f"The optimal values have not settled after {MAX_SWEEPS:,} sweeps. Give a "
                    "lower gamma, or a horizon."
                )
            before, values, sweeps = values, back_up(values), sweeps + 1
            settled = _count_settled(before, values)
            advance(max(settled - most_settled, 0))
            most_settled = max(settled, most_settled)
    return values, sweeps


def _count_settled(before: Array, after: Array) -> int:
    def count(block: slice) -> int:
        return int(np.isclose(after[block], before[block], rtol=1e-14, atol=1e-30).sum())

    return sum(in_blocks(count, len(after), 1 << 13))


def _must_win(mdp: MDP, rewards: Array) -> bool:
    return bool(((rewards < 0) | (mdp.wins() > 0)).all())


def _safe_keys(mdp: MDP, sticky: float) -> Array:
    """Whether a sure win is left after each row's key, however often it sticks."""
    is_safe = np.ones((mdp.size, mdp.action_count), dtype=np.bool_)
    while True:
        before, can_win = is_safe.copy(), mdp.can_surely_win(is_safe)
        for key, column in enumerate(is_safe.T):
            column &= mdp.next_values_of(key, ~(can_win & column) if sticky else ~can_win) == 0
        if np.array_equal(before, is_safe):
            return is_safe


def _require_attained(mdp: MDP, by_action: Array) -> None:
    """Value iteration can put a gain off to a last move that never comes, and dodge its price."""
    values, can_win = best_of(by_action), mdp.can_surely_win(are_best(by_action))
    if not (can_win | (values == 0) | np.isinf(values)).all():
        raise UnsolvableError(
            "With gamma 1 and rewards that both gain and lose, this game's optimal values cannot "
            "be computed. Give a lower gamma, or a horizon."
        )


def perfect_actions(mdp: MDP, values: Array) -> Array:
    """By these optimal action values, a best action for each row that begins the soonest win.

    With no discount a loop can tie with the way to a win, and yet never earn it.
    """
    is_best = are_best(values)
    moves = mdp.next_values(np.minimum(mdp.moves_to_win(is_best), mdp.size))
    return np.asarray(np.where(is_best, moves, np.inf).argmin(axis=1))


def policy_values(
    mdp: MDP,
    policy: Array,
    rewards: Sequence[Array],
    discount: float = 1.0,
    horizon: int | None = None,
) -> Array:
    """Each row's value under a policy, for each of several rewards, which costs little more."""
    gains = np.empty((mdp.size, len(rewards)))
    for column, reward in zip(gains.T, rewards, strict=True):
        column[:] = expectation(policy, reward)
    return chain_of(mdp, policy).values(gains, discount, horizon).T


def occupancy(mdp: MDP, policy: Array, discount: float = 1.0, horizon: int | None = None) -> Array:
    """For each row, the sum over t of discount**t times the chance to be there after t moves."""
    return chain_of(mdp, policy).occupancy(mdp.start_distribution(), discount, horizon)


def policy_gradient(mdp: MDP, policy: Array, rewards: Array, horizon: int) -> tuple[float, Array]:
    """The undiscounted value over the starts, and its gradient by each row's softmax logits."""
    chain, first = chain_of(mdp, policy), mdp.start_distribution()

    def by_move(terms: Iterator[Array]) -> Array:
        return np.stack(list(islice(terms, horizon)), axis=1)

    there = by_move(chain.distributions(first))
    values = by_move(chain.rewards_ahead(expectation(policy, rewards))).cumsum(axis=1)[:, ::-1]
    later = np.einsum("rt,rat->ra", there[:, :-1], mdp.next_values(values[:, 1:]))
    worth = there.sum(axis=1, keepdims=True) * rewards + later
    return float(first @ values[:, 0]), policy * (worth - expectation(policy, worth)[:, None])


def chain_of(mdp: MDP, policy: Array) -> MarkovChain:
    may_win = expectation(policy, mdp.wins()) > 0
    return MarkovChain(mdp.transition_matrix(policy), may_win)


def expectation(policy: Array, by_action: Array) -> Array:
    """Each row's mean over its actions. One that is never played counts nothing, even infinity."""
    total = np.zeros(len(policy))
    for chances, figures in zip(policy.T, by_action.T, strict=True):
        total += chances * np.where(chances > 0, figures, 0)
    return total


def best_of(by_action: Array) -> Array:
    """`max(axis=1)`, which is several times slower over so few columns."""
    return np.asarray(reduce(np.maximum, by_action.T))


def are_best(values: Array) -> Array:
    """For each row and action, whether no action has a higher value."""
    best = best_of(values)[:, None]
    return np.asarray(values >= best - TIE * np.abs(np.nan_to_num(best, neginf=0)))


def shortfall(best: Array, values: Array) -> Array:
    """How far values fall short of the best. Where that is minus infinity, nothing more is lost."""
    return np.asarray(np.subtract(best, values, out=np.zeros_like(values), where=np.isfinite(best)))
