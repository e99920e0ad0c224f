"""Scores a policy without memory by following every episode at once."""

import numpy as np

from cylinder_agents.core.policy import Agent
from cylinder_agents.core.rollout import Played
from cylinder_agents.evaluation.scores import Scores
from cylinder_agents.evaluation.tabulation import require_table, tabulate
from cylinder_agents.solvers.dynamic_programming import policy_values
from cylinder_agents.solvers.judge import TOLERANCE, judge_for
from cylinder_agents.solvers.observed import observed_mdp


def computed_scores(agent: Agent, played: Played, is_fixed: bool) -> Scores:
    """Raises UnsolvableError with the reason if the policy or the game does not allow it."""
    require_table(agent, played, is_fixed)
    task = agent.task
    observed = observed_mdp(task)
    judge = judge_for(task)
    mdp, rows, positions = judge.follow_all(observed.mdp, observed.states)
    policy = tabulate(agent, observed, played, is_fixed)
    if mdp is not observed.mdp:
        policy = policy[rows]

    lost = judge.regrets(positions)
    counted = [mdp.wins(), np.broadcast_to(1, lost.shape), lost < TOLERANCE, lost]
    sums = policy_values(mdp, policy, counted, horizon=task.move_limit)
    wins, moves, perfect_moves, regret = sums[:, mdp.starts]
    first = positions.where(mdp.starts)
    return Scores(
        reference=judge.reference,
        starts=task.all_starts(),
        wins=wins,
        moves=moves,
        reference_moves=np.minimum(judge.perfect_moves(first), task.move_limit),
        distances=judge.space.moves_to_win(first.states),
        perfect_moves=perfect_moves,
        regret=regret,
    )
