"""The two ways to score an agent from each start: by playing, and by computing."""

from typing import NamedTuple

import numpy as np

from cylinder_agents.core.policy import Agent, with_masks
from cylinder_agents.core.rollout import Played, checked_actions, observations_at, play
from cylinder_agents.core.task import Array
from cylinder_agents.solvers.chain import expectations
from cylinder_agents.solvers.judge import OPTIMAL, TOLERANCE, judge_for, regrets
from cylinder_agents.solvers.table import MAX_TABLE_STATES, NumberedSpace
from cylinder_agents.support import progress
from cylinder_envs.support.errors import CylinderError, quoted

_BATCH = 1 << 14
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
                lost = regrets(judge.costs(position))[np.arange(len(actions)), actions]
                perfect_moves += float((lost < TOLERANCE).sum())
                regret += float(lost.sum())
            distances = judge.space.moves_to_win(judge.begin(played.starts).states)
            best = np.minimum(judge.perfect_moves(played.starts), agent.task.move_limit)
            columns.append((played.won, played.moves, best, distances))
            advance(len(played.starts))
    wins, moves, best, distances = (np.concatenate(column) for column in zip(*columns, strict=True))
    return Scores(judge.reference, starts, wins, moves, best, distances, perfect_moves, regret)


def computed_scores(agent: Agent, trial: Played | None) -> Scores | None:
    """Ask a policy without memory about every state, and follow the chain that makes.

    Given a `trial` of its greedy play, it is asked for its choices, and otherwise for its
    probabilities. None if the game has no table, or the answers prove not to be all of the policy.
    """
    task, game = agent.task, agent.task.game
    fits = game.numbering is not None and game.numbering.size <= MAX_TABLE_STATES
    if not fits or game.hides_state or game.observer.note:
        return None
    space = NumberedSpace(game)
    successors = space.transitions()
    probabilities = np.empty(successors.shape)
    ask = _choices if trial else _probabilities
    blocks = observations_at(task.vector_env(min(_BATCH, space.size)), np.arange(space.size))
    with progress.bar(f"Asking {agent.name} about every state", space.size) as advance:
        for number, (block, observation, masks) in enumerate(blocks):
            probabilities[block] = ask(agent, observation, masks)
            is_checked = number % _ASKED_TWICE == 0
            if is_checked and not np.allclose(probabilities[block], ask(agent, observation, masks)):
                return None
            advance(len(observation))
    # Memory that is kept outside `state` shows here: real play would differ from the table.
    moves = judge_for(task, trial.starts).follow(trial.starts, trial.actions) if trial else ()
    if not all(probabilities[position.states, actions].all() for position, actions in moves):
        return None

    lost = regrets(space.all_action_costs(successors))
    expected = expectations(successors, probabilities, lost, task.move_limit)
    starts = task.all_starts()
    wins, lengths, perfect_moves, regret = (values[starts] for values in expected)
    distances = space.moves_to_win(starts)
    return Scores(
        OPTIMAL, starts, wins, lengths, distances, distances, perfect_moves.sum(), regret.sum()
    )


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
