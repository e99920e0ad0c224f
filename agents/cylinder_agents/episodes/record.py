"""Plays an agent into an episode file."""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from cylinder_agents.core.policy import Agent, PolicyWithMemory, Seeded
from cylinder_agents.core.rollout import BATCH_SIZE, OnEnd, Rollout, checked_answer
from cylinder_agents.core.task import Array
from cylinder_agents.core.trial import try_out
from cylinder_agents.support import progress
from cylinder_envs.core import rng
from cylinder_envs.core.trail import Trail
from cylinder_envs.episodes.file import Episode, EpisodeWriter
from cylinder_envs.support.errors import CylinderError, quoted, whole_number
from cylinder_envs.support.files import PathLike, replacing
from cylinder_envs.support.locks import exclusive

MAX_EPISODES = 1_000_000_000


@dataclass(frozen=True)
class Tally:
    episodes: int
    wins: int
    mean_moves: float


class EpsilonRandom(Seeded):
    """A policy whose choice is replaced by a random one with probability `epsilon`."""

    def __init__(self, agent: Agent, epsilon: float) -> None:
        self._agent, self._epsilon = agent, epsilon

    def reseed(self, seed: int) -> None:
        super().reseed(rng.scramble(seed + 1))  # not the same numbers as the policy's own
        self._agent.reseed(seed)

    def predict(
        self, observation: Array, *args: Any, action_masks: Any = None, **kwargs: Any
    ) -> Any:
        count, choices = action_masks.shape
        answer = self._agent.predict(observation, *args, action_masks=action_masks, **kwargs)  # type: ignore[misc]
        actions, state = checked_answer(self._agent, answer, count)
        explores = self.random.random(count) < self._epsilon
        actions = np.where(explores, self.random.integers(choices, size=count), actions)
        if isinstance(self._agent.policy, PolicyWithMemory):
            state = self._agent.policy.overruled(state, actions)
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
    episodes, seed = (
        whole_number("episodes", episodes, 1, MAX_EPISODES),
        whole_number("seed", seed, 0),
    )
    if not 0 <= epsilon <= 1:
        raise CylinderError(f"epsilon must be from 0 to 1, not {quoted(epsilon)}.")
    if epsilon:
        name = f"{agent.name}, epsilon {epsilon:g}"
        agent = replace(agent, name=name, policy=EpsilonRandom(agent, epsilon))
    agent.reseed(seed)
    is_greedy = agent.is_ours and not agent.samples(deterministic)
    is_seeded = hasattr(agent.policy, "reseed") and not is_greedy
    rollout = Rollout(agent, deterministic, keeps_places=is_seeded)

    with exclusive(out), progress.bar("Recording", episodes) as advance:
        recording = _Recording(agent, EpisodeWriter(out, overwrite), advance)
        for starts in _batches_of_starts(agent, episodes, seed, start):
            recording.begin_batch()
            first = 0
            if len(recording.orders) == 1 and not (agent.is_ours or is_seeded):
                first = len(try_out(rollout, starts, recording.writer_for(starts, 0)).played.starts)
            if starts[first:]:
                rollout.play(starts[first:], recording.writer_for(starts, first))
        _put_in_order(Path(out), recording.orders)
    return Tally(episodes, recording.wins, recording.moves / episodes)


class _Recording:
    """Writes each episode the moment that it ends, so that a kill loses none that is finished."""

    def __init__(self, agent: Agent, writer: EpisodeWriter, advance: progress.Advance) -> None:
        self._agent, self._writer, self._advance = agent, writer, advance
        self.wins = self.moves = 0
        self.orders: list[array[int]] = []
        """For each batch, the places of its episodes in the order in which they were written."""

    def begin_batch(self) -> None:
        self.orders.append(array("H"))

    def writer_for(self, starts: list[Any], first: int) -> OnEnd:
        agent = self._agent

        def write(place: int, actions: list[int]) -> None:
            trail = Trail((agent.asked or agent.task).game, starts[first + place], actions)
            self._writer.write(Episode(agent.task.env, agent.name, trail))
            self.orders[-1].append(first + place)
            self.wins, self.moves = self.wins + trail.won, self.moves + len(actions)
            self._advance(1)

        return write


def _batches_of_starts(agent: Agent, episodes: int, seed: int, start: Any) -> Iterator[list[Any]]:
    """The starts are those of a single env that is reset with `seed` and then without."""
    game, draws = (agent.asked or agent.task).game, rng.random_numbers(seed)
    for first in range(0, episodes, BATCH_SIZE):
        yield [game.start_for(start, next(draws)) for _ in range(min(BATCH_SIZE, episodes - first))]


def _put_in_order(path: Path, orders: "list[array[int]]") -> None:
    """By their starts, so that a seed gives the same file however the episodes were batched."""
    if all(list(order) == sorted(order) for order in orders):
        return
    with replacing(path) as scratch, scratch.open("wb") as ordered, path.open("rb") as lines:
        for order in orders:
            batch = zip(order, islice(lines, len(order)), strict=True)
            ordered.writelines(line for _, line in sorted(batch))
