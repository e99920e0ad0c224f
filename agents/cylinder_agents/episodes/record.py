"""Plays an agent into an episode file."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from cylinder_agents.core.policy import Agent, Policy, PolicyWithMemory, Seeded, with_masks
from cylinder_agents.core.rollout import BATCH_SIZE, NOT_PLAYED, play, reseed
from cylinder_agents.core.task import Array
from cylinder_agents.support import progress
from cylinder_envs.core import rng
from cylinder_envs.core.trail import Trail
from cylinder_envs.episodes.file import Episode, EpisodeWriter
from cylinder_envs.support.errors import CylinderError, quoted, whole_number
from cylinder_envs.support.files import PathLike


@dataclass(frozen=True)
class Tally:
    episodes: int
    wins: int
    mean_moves: float


class EpsilonRandom(Seeded):
    """A policy whose choice is replaced by a random one with probability `epsilon`."""

    def __init__(self, policy: Policy, epsilon: float) -> None:
        self._policy, self._epsilon = policy, epsilon
        self._predict = with_masks(policy.predict)

    def reseed(self, seed: int) -> None:
        super().reseed(rng.scramble(seed + 1))  # not the same numbers as the policy's own
        reseed(self._policy, seed)

    def predict(
        self, observation: Array, *args: Any, action_masks: Any = None, **kwargs: Any
    ) -> Any:
        actions, state = self._predict(action_masks, observation, *args, **kwargs)
        count, choices = action_masks.shape
        explores = self.random.random(count) < self._epsilon
        actions = np.where(explores, self.random.integers(choices, size=count), np.ravel(actions))
        if isinstance(self._policy, PolicyWithMemory):
            state = self._policy.overruled(state, actions)
        return actions, state


def record_episodes(
    agent: Agent,
    out: PathLike,
    episodes: int = 1,
    seed: int = 0,
    start: Any = None,
    deterministic: bool = True,
    epsilon: float = 0.0,
    overwrite: bool = False,
) -> Tally:
    episodes, seed = whole_number("episodes", episodes, 1), whole_number("seed", seed, 0)
    if not 0 <= epsilon <= 1:
        raise CylinderError(f"epsilon must be from 0 to 1, not {quoted(epsilon)}.")
    if epsilon:
        name = f"{agent.name}, epsilon {epsilon:g}"
        agent = replace(agent, name=name, policy=EpsilonRandom(agent.policy, epsilon))
    reseed(agent.policy, seed)

    wins = moves = 0
    writer = EpisodeWriter(out, overwrite)
    with progress.bar("Recording", episodes) as advance:
        for trail in _trails(agent, episodes, seed, start, deterministic):
            writer.write(Episode(agent.task.env, agent.name, trail))
            wins, moves = wins + trail.won, moves + len(trail.actions)
            advance(1)
    return Tally(episodes, wins, moves / episodes)


def _trails(
    agent: Agent, episodes: int, seed: int, start: Any, deterministic: bool
) -> Iterator[Trail[Any]]:
    """The starts are those of a single env that is reset with `seed` and then without."""
    game = (agent.asked or agent.task).game
    draws = rng.random_numbers(seed)
    for first in range(0, episodes, BATCH_SIZE):
        count = min(BATCH_SIZE, episodes - first)
        starts = [game.start_for(start, next(draws)) for _ in range(count)]
        played = next(play(agent, starts, deterministic))
        for state, actions in zip(starts, played.actions, strict=True):
            yield Trail(game, state, actions[actions != NOT_PLAYED].tolist())
