"""Small random MDPs against dense linear algebra and against trying every policy."""

from itertools import product

import numpy as np
import pytest
from scipy.special import softmax

from cylinder_agents.core.task import END
from cylinder_agents.solvers import series
from cylinder_agents.solvers.deterministic import DeterministicMDP, MoveGraph, MoveTable
from cylinder_agents.solvers.dynamic_programming import solve
from cylinder_agents.solvers.mdp import SparseMDP, UnsolvableError
from cylinder_agents.solvers.policy_evaluation import (
    Plan,
    chain_of,
    episode_totals,
    evaluate_policy,
    policy_gradient,
)

ROWS, ACTIONS = 6, 2
PAYOFFS = (1.0, -0.5, 0.25)


EVERY_ROW, STARTS = np.arange(ROWS), np.array([0, 0, 3])


def deterministic(successors, events, payoffs, starts=STARTS[:1]):
    table = MoveTable(np.array(successors), np.array(events))
    return DeterministicMDP(MoveGraph(table, starts), payoffs)


def random_mdp(seed, has_chance):
    """With its transitions as a dense array, and its rewards."""
    random = np.random.default_rng(seed)
    outcomes = ROWS * ACTIONS
    successors = random.integers(END, ROWS, size=outcomes)
    events = np.where(successors == END, 0, random.integers(1, 3, size=outcomes))
    chance = np.eye(outcomes)
    mdp = deterministic(successors.reshape(ROWS, -1), events.reshape(ROWS, -1), PAYOFFS, STARTS)
    if has_chance:
        chance = 0.7 * chance + 0.3 * random.permutation(chance)
        choices, which = chance.nonzero()
        listed = choices, chance[choices, which], successors[which], events[which]
        mdp = SparseMDP(ROWS, ACTIONS, STARTS, *listed, np.array(PAYOFFS))
    dense = (chance @ np.eye(ROWS + 1)[successors]).reshape(ROWS, ACTIONS, -1)
    return mdp, dense[..., :ROWS], (chance @ np.array(PAYOFFS)[events]).reshape(ROWS, ACTIONS)


def occupancy(mdp, policy, discount=1, horizon=None):
    return chain_of(mdp, policy).occupancy(mdp.start_distribution(), discount, horizon)


def visits(dense, policy, discount, horizon):
    """From each row to each, by adding up powers."""
    step = discount * np.einsum("ra,ras->rs", policy, dense)
    if horizon is None:
        return np.linalg.inv(np.eye(ROWS) - step)
    return sum((np.linalg.matrix_power(step, t) for t in range(horizon)), np.zeros_like(step))


def every_fixed_policy():
    return [np.eye(ACTIONS)[list(choices)] for choices in product(range(ACTIONS), repeat=ROWS)]


@pytest.fixture(params=list(product(range(4), [False, True])), ids=str)
def model(request):
    return random_mdp(*request.param)


@pytest.mark.parametrize("may_factor", [True, False])
@pytest.mark.parametrize(
    ("discount", "horizon"), [(0.9, None), (0, None), (1, 13), (0.5, 4), (1, 0)]
)
def test_values_and_occupancy_of_a_policy(model, monkeypatch, may_factor, discount, horizon):
    monkeypatch.setattr(series, "_FACTORED_ROWS", ROWS * may_factor)
    mdp, dense, rewards = model
    assert mdp.rewards() == pytest.approx(rewards)
    for policy in (np.tile([0.3, 0.7], (ROWS, 1)), every_fixed_policy()[22]):
        expected = visits(dense, policy, discount, horizon)
        values = evaluate_policy(mdp, policy, discount, horizon)
        assert values == pytest.approx(expected @ (policy * rewards).sum(axis=1), abs=1e-9)
        assert occupancy(mdp, policy, discount, horizon) == pytest.approx(
            (2 * expected[0] + expected[3]) / 3, abs=1e-9
        )


def test_the_optimum_is_the_best_of_all_policies(model):
    mdp, dense, rewards = model
    each = [visits(dense, p, 0.9, None) @ (p * rewards).sum(axis=1) for p in every_fixed_policy()]
    assert solve(mdp, 0.9).values(EVERY_ROW) == pytest.approx(np.max(each, axis=0), abs=1e-10)
    two_moves = (rewards + 0.9 * dense @ rewards.max(axis=1)).max(axis=1)
    assert solve(mdp, 0.9, horizon=2).values(EVERY_ROW) == pytest.approx(two_moves)


@pytest.mark.parametrize("payoffs", [PAYOFFS, (-1, -1, -1), (1, 0, 0), (-5, -1, -1)], ids=str)
@pytest.mark.parametrize("horizon", [1, 3, 40])
def test_the_best_actions_earn_the_optimal_values_within_a_horizon(model, payoffs, horizon):
    mdp, dense = model[0].paying(payoffs), model[1]
    expected, rewards = np.zeros(ROWS), mdp.rewards()
    for _ in range(horizon):
        expected = (rewards + dense @ expected).max(axis=1)
    solution = solve(mdp, 1, horizon)
    plan = Plan(lambda moves: solution.best_actions(EVERY_ROW, moves), solution.endgame)
    earned = episode_totals(mdp, plan, lambda r, a: rewards[r, a][:, None], EVERY_ROW, horizon)
    assert solution.values(EVERY_ROW) == pytest.approx(expected)
    assert earned.gains[:, 0] == pytest.approx(expected)


def test_with_no_discount_a_risk_of_never_winning_costs_infinitely_many_moves(model):
    mdp, dense, _ = model
    mdp, each = mdp.paying((-1, -1, -1)), []
    for policy in every_fixed_policy():
        nearly = visits(dense, policy, 1 - 1e-10, None)
        expected = np.where(nearly > 1e5, np.inf, nearly)
        each.append(-expected.sum(axis=1))
        assert evaluate_policy(mdp, policy) == pytest.approx(each[-1], rel=1e-5)
        from_starts = (2 * expected[0] + expected[3]) / 3
        assert occupancy(mdp, policy) == pytest.approx(from_starts, rel=1e-5, abs=1e-5)
    assert solve(mdp).values(EVERY_ROW) == pytest.approx(np.max(each, axis=0), rel=1e-5)


def test_sums_that_have_no_exact_answer_are_refused():
    loop = deterministic([[1, END], [0, END]], [[1, 0], [2, 0]], (1, 0.1, -0.1))
    with pytest.raises(UnsolvableError, match="both gains and losses"):
        evaluate_policy(loop, np.array([[1, 0], [1, 0]]))
    two_ways = deterministic([[1, 0, END], [0, 1, END]], np.zeros((2, 3), int), (1,))
    for way_out in (1e-12, 1e-30):
        policy = np.tile([0.5, 0.5 - way_out, way_out], (2, 1))
        with pytest.raises(UnsolvableError, match="last so long"):
            evaluate_policy(two_ways, policy)


def test_the_policy_gradient_is_the_slope_of_the_value(model):
    mdp, dense, rewards = model

    def value(logits):
        policy = softmax(logits, axis=1)
        return np.mean((visits(dense, policy, 1, 7) @ (policy * rewards).sum(axis=1))[mdp.starts])

    logits = np.random.default_rng(0).normal(size=(ROWS, ACTIONS))
    nudges = 1e-6 * np.eye(logits.size).reshape(-1, ROWS, ACTIONS)
    slopes = [(value(logits + nudge) - value(logits - nudge)) / 2e-6 for nudge in nudges]
    found, gradient = policy_gradient(mdp, softmax(logits, axis=1), 7)
    assert found == pytest.approx(value(logits))
    assert gradient.ravel() == pytest.approx(slopes, abs=1e-6)
