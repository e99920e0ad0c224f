"""Scores a policy without memory by following every episode at once."""

import numpy as np

from cylinder_agents.core.policy import Agent
from cylinder_agents.core.rollout import Played
from cylinder_agents.core.task import Array
from cylinder_agents.evaluation.scores import Scores
from cylinder_agents.evaluation.tabulation import require_table, tabulate
from cylinder_agents.evaluation.walking import next_rows, walk
from cylinder_agents.solvers.dynamic_programming import chain_of, expectation
from cylinder_agents.solvers.judge import TOLERANCE, Judge, Position, judge_for
from cylinder_agents.solvers.mdp import MDP, WIN
from cylinder_agents.solvers.observed import observed_mdp
from cylinder_envs.compiled.threads import in_blocks

_BLOCK = 1 << 14


def computed_scores(agent: Agent, played: Played, is_fixed: bool) -> Scores:
    """Raises UnsolvableError with the reason if the policy or the game does not allow it."""
    task = agent.task
    judge, mdp, positions, policy = _tabulated(agent, played, is_fixed)
    first = positions.where(mdp.starts)
    reference_moves = judge.perfect_moves(first, task.move_limit)
    add_up = _walked if is_fixed and not task.world.sticky else _expected
    wins, moves, perfect_moves, regret = add_up(judge, mdp, positions, policy, task.move_limit)
    return Scores(
        reference=judge.reference,
        starts=task.all_starts(),
        wins=wins,
        moves=moves,
        reference_moves=reference_moves,
        distances=judge.space.moves_to_win(first.states),
        perfect_moves=perfect_moves,
        regret=regret,
    )


def _tabulated(agent: Agent, played: Played, is_fixed: bool) -> tuple[Judge, MDP, Position, Array]:
    """An MDP with a row for each position that play can lead to, and the policy in each row."""
    if agent.is_ours and (by_belief := getattr(agent.policy, "by_belief", None)) is not None:
        judge = judge_for(agent.task)
        mdp, _, positions = judge.follow_all(judge.space.mdp, np.arange(judge.space.size))
        return judge, mdp, positions, by_belief[positions.beliefs]
    require_table(agent, played, is_fixed)
    observed, judge = observed_mdp(agent.task), judge_for(agent.task)
    mdp, rows, positions = judge.follow_all(observed.mdp, observed.states)
    policy = tabulate(agent, observed, played, is_fixed)
    return judge, mdp, positions, policy if mdp is observed.mdp else policy[rows]


def _expected(judge: Judge, mdp: MDP, positions: Position, policy: Array, limit: int) -> Array:
    """For each start: the wins, moves, perfect moves and regret to expect."""
    gains = np.ones((mdp.size, 4))
    gains[:, 0] = expectation(policy, mdp.wins())

    def judge_block(rows: slice) -> None:
        lost = judge.regrets(positions.where(rows))
        gains[rows, 2] = expectation(policy[rows], lost < TOLERANCE)
        gains[rows, 3] = expectation(policy[rows], lost)

    in_blocks(judge_block, mdp.size, _BLOCK)
    chain = chain_of(mdp, policy)
    if len(mdp.starts) == 1:  # following it forwards takes one sum where going back takes four
        return np.asarray(chain.occupancy(mdp.start_distribution(), 1, limit) @ gains)[:, None]
    return chain.values(gains, 1, limit)[mdp.starts].T


def _walked(judge: Judge, mdp: MDP, positions: Position, policy: Array, limit: int) -> Array:
    """The same for play with no chance in it, which has just one episode from each start."""
    following, regrets = next_rows(mdp, policy), np.empty(mdp.size)

    def judge_block(rows: slice) -> None:
        reached, actions = following[rows], np.flatnonzero(policy[rows]) % mdp.action_count
        after = Position(*(np.where(reached == WIN, WIN, each[reached]) for each in positions))
        regrets[rows] = judge.regret(positions.where(rows), actions, after)

    in_blocks(judge_block, mdp.size, _BLOCK)
    return walk(following, mdp.starts, limit, regrets)
