"""Finds out whether a policy's play repeats, from a few episodes alone and then together.

Alone is how it plays in an env of its own, so those episodes are right whatever the policy does.
"""

import pickle
import random
import sys
from enum import Enum
from typing import NamedTuple

import numpy as np

from cylinder_agents.core.policy import Agent
from cylinder_agents.core.rollout import Played, Rollout
from cylinder_agents.core.task import Array, FiniteTask, Starts

TRIAL_MOVES, TRIAL_EPISODES = 1000, 4

_RANDOM_MOVES = 3


class Repetition(Enum):
    """Whether a policy always chooses the same. Each value says why that cannot be relied on."""

    REPEATS = ""
    SAMPLES = "Its play does not repeat."
    USES_GLOBAL_GENERATOR = (
        "It draws from a global random generator, so its play may not always repeat."
    )
    DEPENDS_ON_BATCH = (
        "Its answers depend on the rest of the batch, so it played each episode alone."
    )


class Trial(NamedTuple):
    rollout: Rollout
    """It plays one episode at a time from now on, if the policy needs that."""
    repetition: Repetition
    played: list[Played]
    """The episodes from the first starts, each by itself. Our own players need none."""

    @property
    def agent(self) -> Agent[FiniteTask]:
        return self.rollout.agent


def try_out(agent: Agent[FiniteTask], deterministic: bool, starts: Starts, seed: int) -> Trial:
    """Asks at most three times about a move."""
    agent.reseed(seed)
    rollout = Rollout(agent, deterministic, seed)
    play = Repetition.SAMPLES if agent.samples(deterministic) else Repetition.REPEATS
    if agent.is_ours:
        return Trial(rollout, play, [])
    played: list[Played] = []
    moves = 0
    while len(played) < len(starts) and (moves < TRIAL_MOVES or len(played) < TRIAL_EPISODES):
        played.append(rollout.play(starts[len(played) : len(played) + 1]))
        moves += int(played[-1].moves[0])
    return Trial(
        rollout, repetition_of(rollout, Played.joined(played)) if deterministic else play, played
    )


def repetition_of(rollout: Rollout, alone: Played) -> Repetition:
    """Judged from episodes that it played one at a time."""
    before = _global_generators()
    if rollout.repeats(alone):
        return (
            Repetition.REPEATS
            if _global_generators() == before
            else Repetition.USES_GLOBAL_GENERATOR
        )
    may_be_the_batch = not rollout.one_at_a_time and _global_generators() == before
    if may_be_the_batch and rollout.repeats(alone, alone=True):
        rollout.one_at_a_time = True
        return Repetition.DEPENDS_ON_BATCH
    return Repetition.SAMPLES


def some_observations(task: FiniteTask, count: int = 64) -> tuple[Array, Array]:
    """A batch to try a network on, with its masks: episodes after a few random moves.

    Those that have ended by then are shown at their start.
    """
    draw = np.random.default_rng(0)
    batch = task.stopped_after(_RANDOM_MOVES + 1).batch(count)
    first = batch.begin(task.draw_starts(count, 0), np.arange(count))
    (observation, masks), goes_on = map(np.copy, first), np.ones(count, np.bool_)
    for actions in draw.integers(task.action_count, size=(_RANDOM_MOVES, count)):
        step = batch.step(actions)
        goes_on &= ~step.terminations
    observation[goes_on], masks[goes_on] = step.observations[goes_on], step.masks[goes_on]
    return observation, masks


def _global_generators() -> bytes:
    torch = sys.modules.get("torch")
    torch_state = torch.get_rng_state().numpy() if torch else None
    return pickle.dumps([random.getstate(), np.random.get_state(), torch_state])  # noqa: NPY002
