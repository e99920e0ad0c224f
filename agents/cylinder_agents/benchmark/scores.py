"""The two ways to score an agent from each start: by playing, and by computing."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from cylinder_agents import progress
from cylinder_agents.policy import Agent, with_masks
from cylinder_agents.rollout import checked_actions, play
from cylinder_agents.solvers.chain import expectations
from cylinder_agents.solvers.judge import TOLERANCE, judge_for, regrets
from cylinder_agents.solvers.table import MAX_TABLE_STATES, NumberedSpace
from cylinder_agents.task import Array
from cylinder_envs.errors import CylinderError, quoted
from cylinder_envs.game import Game

_BATCH = 1 << 14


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


def is_computable(game: Game[Any]) -> bool:
    """Whether the observation depends on the state alone, and the states fit in a table."""
    fits = game.numbering is not None and game.numbering.size <= MAX_TABLE_STATES
    return fits and not game.hides_state and game.observer.note is None


def computed_scores(agent: Agent, samples: bool) -> Scores:
    """Ask a policy without memory once about every state, and follow the chain that makes."""
    task = agent.task
    space = NumberedSpace(task.game)
    successors = space.transitions()
    probabilities = np.empty(successors.shape)
    with progress.bar(f"Asking {agent.name} about every state", space.size) as advance:
        for block, observation, masks in _every_observation(agent, space.size):
            ask = _probabilities if samples else _choices
            probabilities[block] = ask(agent, observation, masks)
            advance(len(observation))

    lost = regrets(space.all_action_costs(successors))
    expected = expectations(successors, probabilities, lost, task.move_limit)
    starts = task.all_starts()
    wins, moves, perfect_moves, regret = (values[starts] for values in expected)
    distances = space.moves_to_win(starts)
    return Scores(
        "optimal", starts, wins, moves, distances, distances, perfect_moves.sum(), regret.sum()
    )


def _every_observation(agent: Agent, size: int) -> Iterator[tuple[slice, Array, Array]]:
    env = agent.task.vector_env(min(_BATCH, size))
    for first in range(0, size, env.num_envs):
        block = slice(first, min(first + env.num_envs, size))
        count = block.stop - first
        observation, info = env.reset_to(np.arange(first, first + env.num_envs) % size)
        yield block, observation[:count], info["action_mask"][:count].astype(np.bool_)


def _choices(agent: Agent, observation: Array, masks: Array) -> Array:
    begins = np.ones(len(masks), dtype=np.bool_)
    actions, _ = with_masks(agent.policy.predict)(
        masks, observation, state=None, episode_start=begins, deterministic=True
    )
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
