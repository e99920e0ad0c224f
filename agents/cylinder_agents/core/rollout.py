"""The one loop in which any policy plays whole episodes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cylinder_agents.core.policy import Agent, Policy, with_masks
from cylinder_agents.core.task import Array
from cylinder_envs.support.errors import CylinderError, quoted

BATCH_SIZE = 2048
NOT_PLAYED = -1


@dataclass(frozen=True)
class Played:
    """A batch of episodes."""

    starts: Sequence[Any]
    actions: Array
    """A row for each episode, with NOT_PLAYED after its end."""
    won: Array
    used_memory: bool

    @property
    def moves(self) -> Array:
        return np.asarray((self.actions != NOT_PLAYED).sum(axis=1))


def play(
    agent: Agent,
    starts: Array | list[Any],
    deterministic: bool = True,
    seed: int | None = None,
) -> Iterator[Played]:
    """One episode from each start: an array of start numbers, or a list of states."""
    if seed is not None:
        reseed(agent.policy, seed)
    for first in range(0, len(starts), BATCH_SIZE):
        yield _play_batch(agent, starts[first : first + BATCH_SIZE], deterministic)


def reseed(policy: Policy, seed: int) -> None:
    getattr(policy, "reseed", lambda _seed: None)(seed)


def checked_actions(agent: Agent, actions: Any, count: int) -> Array:
    """What a policy answered, as one valid action for each observation."""
    array, choices = np.asarray(actions), len(agent.task.game.keys)
    is_whole = array.size == count and array.dtype.kind in "iu"
    if not is_whole or array.min() < 0 or array.max() >= choices:
        raise CylinderError(
            f"Given {count} observations, the agent {quoted(agent.name)} must answer with {count} "
            f"whole numbers from 0 to {choices - 1}, not {quoted(actions)}."
        )
    return array.reshape(count).astype(np.int64)


def _play_batch(agent: Agent, starts: Array | list[Any], deterministic: bool) -> Played:
    count = len(starts)
    env = agent.task.vector_env(count)
    if isinstance(starts, list):
        observation, info = env.reset(options={"starts": starts})
    else:
        observation, info = env.reset_to(starts)
    start_states = env.states
    first_observation, first_masks = observation.copy(), info["action_mask"].copy()

    predict = with_masks(agent.policy.predict)
    record = np.full((count, agent.task.move_limit), NOT_PLAYED, dtype=np.int8)
    won, over = np.zeros(count, dtype=np.bool_), np.zeros(count, dtype=np.bool_)
    state, used_memory = None, False
    for move in range(agent.task.move_limit):
        answer = predict(
            info["action_mask"].astype(np.bool_),
            observation,
            state=state,
            episode_start=over | (move == 0),
            deterministic=deterministic,
        )
        if not isinstance(answer, tuple) or len(answer) != 2:
            raise CylinderError(f"predict must return (actions, state), not {quoted(answer)}.")
        actions, state = checked_actions(agent, answer[0], count), answer[1]
        used_memory |= state is not None
        record[~over, move] = actions[~over]
        observation, _, terminated, _, info = env.step(actions)
        won |= terminated & ~over
        over = over | terminated
        if over.all():
            break
        # A policy's state has its own layout, so finished envs stay in the batch. They idle at
        # their start, which every policy can answer.
        observation[over], info["action_mask"][over] = first_observation[over], first_masks[over]
    return Played(start_states, record[:, : move + 1], won, used_memory)
