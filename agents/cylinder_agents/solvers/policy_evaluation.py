"""What a given policy earns in an MDP, and where it goes.

A *policy* is an array of rows by actions, with each action's probability. It is boolean if the
policy always chooses the same. `discount` and `horizon` are as `solve` takes them.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import scipy

from cylinder_agents.core.task import Array
from cylinder_agents.solvers.chain import MarkovChain
from cylinder_agents.solvers.deterministic import DeterministicMDP
from cylinder_agents.solvers.mdp import MDP, by_blocks
from cylinder_agents.solvers.walking import walk
from cylinder_envs.compiled.threads import blocks

Gains = Callable[[Array, Array], Array]
"""(rows, an action for each) -> for each, some figures of that move, which are to be added up."""

_WORTH_COMPILING = 50_000  # rows


class Plan(NamedTuple):
    """A policy that always chooses the same, but for the last `endgame` moves of its horizon."""

    actions: Callable[[int], Array]
    """The number of moves made -> an action for each row."""
    endgame: int


class Totals(NamedTuple):
    """What to expect of an episode from each of some rows."""

    endings: Array
    """The chance that it ends within the horizon."""
    moves: Array
    gains: Array


def evaluate_policy(
    mdp: MDP, policy: Array, discount: float = 1.0, horizon: int | None = None
) -> Array:
    """Each row's value."""
    rewards = mean_reward(mdp, policy)[:, None]
    return chain_of(mdp, policy).values(rewards, discount, horizon)[:, 0]


def episode_totals(
    mdp: MDP, policy: Array | Plan, gains: Gains | None, rows: Array, horizon: int | None
) -> Totals:
    """Follows every episode that can begin in these rows, all at once and with no discount."""
    gains = gains or (lambda rows, _actions: np.empty((len(rows), 0)))
    if isinstance(policy, Plan) and horizon and policy.endgame:
        sums = _following_a_plan(mdp, policy, gains, horizon)[rows]
        return Totals(sums[:, 0], sums[:, 1], sums[:, 2:])
    table = as_policy(policy.actions(0), mdp) if isinstance(policy, Plan) else policy
    may_walk = table.dtype == np.bool_ and mdp.size > _WORTH_COMPILING
    if may_walk and horizon and isinstance(mdp, DeterministicMDP):
        successors = mdp.graph.table.successors
        following = by_blocks(lambda block: successors[block][table[block]], mdp.size)
        by_row = by_blocks(lambda block: gains(*_moves_in(table, block)), mdp.size)
        return Totals(*walk(following, by_row, rows, horizon))
    by_row, chain = _mean_gains(mdp, table, gains), chain_of(mdp, table)
    if len(rows) == 1 and horizon:  # going forwards takes one sum, and going back one for each gain
        sums = chain.occupancy(1.0 * (np.arange(mdp.size) == rows), 1, horizon)[None] @ by_row
    else:
        sums = chain.values(by_row, 1, horizon)[rows]
    return Totals(sums[:, 0], sums[:, 1], sums[:, 2:])


def policy_gradient(mdp: MDP, policy: Array, horizon: int) -> tuple[float, Array]:
    """The undiscounted value over the starts, and its gradient by each row's softmax logits."""
    chain, first, rewards = chain_of(mdp, policy), mdp.start_distribution(), mdp.rewards()

    def by_move(terms: Iterator[Array]) -> Array:
        return np.stack(list(islice(terms, horizon)), axis=1)

    there = by_move(chain.distributions(first))
    values = by_move(chain.rewards_ahead(expectation(policy, rewards))).cumsum(axis=1)[:, ::-1]
    worth = there.sum(axis=1, keepdims=True) * rewards
    for action, column in enumerate(worth.T):
        step = mdp.transitions(np.arange(mdp.size), np.full(mdp.size, action))
        column += np.einsum("rt,rt->r", there[:, :-1], step @ values[:, 1:])
    return float(first @ values[:, 0]), policy * (worth - expectation(policy, worth)[:, None])


def chain_of(mdp: MDP, policy: Array) -> MarkovChain:
    parts = []
    for block in blocks(mdp.size):
        rows, actions = _moves_in(policy, block)
        moves = mdp.transitions(rows, actions)
        chances = moves.data * policy[rows, actions].repeat(np.diff(moves.indptr))
        ends = moves.indptr[np.searchsorted(rows, np.arange(block.start, block.stop + 1))]
        part = scipy.sparse.csr_array((chances, moves.indices, ends), (len(ends) - 1, mdp.size))
        part.sum_duplicates()  # SciPy's search for cycles never ends if an edge is there twice
        parts.append(part)
    may_end = by_blocks(lambda rows: expectation(policy[rows], mdp.endings(rows)) > 0, mdp.size)
    return MarkovChain(scipy.sparse.vstack(parts, format="csr"), may_end)


def mean_reward(mdp: MDP, policy: Array) -> Array:
    """For each row, the reward to expect of the policy's move."""
    return by_blocks(lambda rows: expectation(policy[rows], mdp.rewards(rows)), mdp.size)


def as_policy(actions: Array, mdp: MDP) -> Array:
    return np.asarray(actions[:, None] == np.arange(mdp.action_count))


def expectation(policy: Array, by_action: Array) -> Array:
    """Each row's mean over its actions. One that is never played counts nothing, even infinity."""
    total = np.zeros(len(policy))
    for chances, figures in zip(policy.T, by_action.T, strict=True):
        total += chances * np.where(chances > 0, figures, 0)
    return total


def _moves_in(policy: Array, block: slice) -> tuple[Array, Array]:
    """Each row of the block, once for each action that may be played in it, and those actions."""
    rows, actions = np.divmod(np.flatnonzero(policy[block]), policy.shape[1])
    return rows + block.start, actions


def _mean_gains(mdp: MDP, policy: Array, gains: Gains) -> Array:
    """For each row: the chance that its move ends the episode, 1 for that move, and the gains."""

    def mean(block: slice) -> Array:
        endings = expectation(policy[block], mdp.endings(block))
        rows, actions = _moves_in(policy, block)
        places, chances = rows - block.start, policy[rows, actions]
        means = [np.bincount(places, chances * column) for column in gains(rows, actions).T]
        return np.column_stack([endings, np.ones(len(endings)), *means])

    return by_blocks(mean, mdp.size)


def _following_a_plan(mdp: MDP, plan: Plan, gains: Gains, horizon: int) -> Array:
    """Backward induction. Few rows change their action, so each move only mends the usual one."""
    rows, usual = np.arange(mdp.size), plan.actions(0)

    def with_counts(rows: Array, actions: Array) -> Array:
        endings = mdp.endings(rows)[np.arange(len(rows)), actions]
        return np.column_stack([endings, np.ones(len(rows)), gains(rows, actions)])

    step, usual_gains = mdp.transitions(rows, usual), with_counts(rows, usual)
    totals = np.zeros_like(usual_gains)
    for moves_left in range(1, horizon + 1):
        later, totals = totals, usual_gains + step @ totals
        if moves_left <= plan.endgame:
            actions = plan.actions(horizon - moves_left)
            changed = np.flatnonzero(actions != usual)
            instead = changed, actions[changed]
            totals[changed] = with_counts(*instead) + mdp.transitions(*instead) @ later
        elif np.allclose(totals, later, rtol=1e-15, atol=0):
            break
    return totals
