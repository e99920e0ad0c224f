"""The two ways to score an agent from each start: by playing, and by computing."""

from typing import NamedTuple

import numpy as np

from cylinder_agents.core.policy import Agent, with_masks
from cylinder_agents.core.rollout import NOT_PLAYED, Played, checked_actions, play
from cylinder_agents.core.task import Array
from cylinder_agents.solvers.dynamic_programming import policy_values
from cylinder_agents.solvers.judge import TOLERANCE, judge_for
from cylinder_agents.solvers.mdp import WIN, UnsolvableError
from cylinder_agents.solvers.observed import ObservedMDP
from cylinder_agents.support import progress
from cylinder_envs.support.errors import CylinderError, quoted

_ASKED_TWICE = 4  # one batch in so many


class Scores(NamedTuple):
    """The arrays have an entry for each start number. They hold expectations where computed."""

    reference: str
    starts: Array
    wins: Array
    moves: Array
    reference_moves: Array
    distances: Array
    perfect_moves: float
    """Added up over all the episodes, as is the regret."""
    regret: float


def played_scores(agent: Agent, starts: Array, deterministic: bool, seed: int) -> Scores:
    columns, perfect_moves, regret = [], 0.0, 0.0
    with progress.bar(f"Playing {agent.name}", len(starts)) as advance:
        for played in play(agent, starts, deterministic, seed):
            judge = judge_for(agent.task, played.starts)
            for position, actions in judge.follow(played.starts, played.actions):
                lost = judge.regrets(position)[np.arange(len(actions)), actions]
                perfect_moves += float((lost < TOLERANCE).sum())
                regret += float(lost.sum(dtype=np.float64))
            position = judge.begin(played.starts)
            distances = judge.space.moves_to_win(position.states)
            best = np.minimum(judge.perfect_moves(position), agent.task.move_limit)
            columns.append((played.won, played.moves, best, distances))
            advance(len(played.starts))
    wins, moves, best, distances = (np.concatenate(column) for column in zip(*columns, strict=True))
    return Scores(judge.reference, starts, wins, moves, best, distances, perfect_moves, regret)


def computed_scores(agent: Agent, trial: Played | None) -> Scores | None:
    """Ask a policy without memory about every state, and follow the chain that makes.

    Given a `trial` of its greedy play, it is asked for its choices, and otherwise for its
    probabilities. None if the game has no table, or the answers prove not to be all of the policy.
    """
    task = agent.task
    try:
        judge = judge_for(task)
        observed = ObservedMDP(judge.space, task.presented(reward="moves").observation)
        mdp, rows, positions = judge.follow_all(observed.mdp, observed.states)
    except UnsolvableError:
        return None
    policy: Array = np.empty(observed.mdp.successors.shape, dtype=np.bool_ if trial else np.float64)
    ask = _choices if trial else _probabilities
    with progress.bar(f"Asking {agent.name} about every state", len(policy)) as advance:
        for number, (block, observation, masks) in enumerate(observed.in_blocks()):
            policy[block] = ask(agent, observation, masks)
            is_checked = number % _ASKED_TWICE == 0
            if is_checked and not np.allclose(policy[block], ask(agent, observation, masks)):
                return None
            advance(len(observation))
    # Memory that is kept outside `state` shows here: real play would differ from the table.
    if trial and not _explains(observed, policy, trial):
        return None

    lost = judge.regrets(positions)
    counted = [mdp.successors == WIN, np.broadcast_to(1, lost.shape), lost < TOLERANCE, lost]
    policy = policy if mdp is observed.mdp else policy[rows]
    wins, moves, perfect_moves, regret = policy_values(mdp, policy, counted, 1, task.move_limit)[
        :, mdp.starts
    ]
    first = positions.where(mdp.starts)
    best = np.minimum(judge.perfect_moves(first), task.move_limit)
    distances = judge.space.moves_to_win(first.states)
    return Scores(
        judge.reference,
        task.all_starts(),
        wins,
        moves,
        best,
        distances,
        perfect_moves.sum(),
        regret.sum(),
    )


def _explains(observed: ObservedMDP, policy: Array, trial: Played) -> bool:
    starts = np.empty(observed.space.size, dtype=np.int64)
    starts[observed.states[observed.mdp.starts]] = observed.mdp.starts
    rows = starts[observed.space.numbers_of_states(trial.starts)]
    for actions in trial.actions.T:
        if not policy[rows, actions][actions != NOT_PLAYED].all():
            return False
        rows = observed.mdp.successors[rows, actions]
    return True


def _choices(agent: Agent, observation: Array, masks: Array) -> Array:
    begins = np.ones(len(masks), dtype=np.bool_)
    actions, _ = agent.predict(observation, None, begins, deterministic=True, action_masks=masks)
    return np.eye(masks.shape[1])[checked_actions(agent, actions, len(masks))]


def _probabilities(agent: Agent, observation: Array, masks: Array) -> Array:
    ask = with_masks(agent.policy.action_probabilities)  # type: ignore[attr-defined]
    chances = np.asarray(ask(masks, observation), dtype=np.float64)
    is_sound = chances.shape == masks.shape and (chances >= 0).all()
    if not is_sound or not np.allclose(chances.sum(axis=1), 1, atol=1e-4):
        raise CylinderError(
            f"action_probabilities of the agent {quoted(agent.name)} must give an array of shape "
            f"{masks.shape} whose rows add up to 1, not {quoted(chances)}."
        )
    return np.asarray(chances / chances.sum(axis=1, keepdims=True))
