"""Plays an agent into an episode file."""

import json
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from cylinder_agents.core.policy import Agent
from cylinder_agents.core.rollout import BATCH_SIZE, Ended
from cylinder_agents.core.task import MOVE_LIMIT
from cylinder_agents.core.trial import try_out
from cylinder_agents.episodes.behaviour import Behaviour, Claim
from cylinder_agents.support import progress
from cylinder_envs.core import rng
from cylinder_envs.core.trail import Trail
from cylinder_envs.episodes.file import Episode, EpisodeWriter, line_of
from cylinder_envs.support.errors import CylinderError, quoted, whole_number
from cylinder_envs.support.files import PathLike, replacing
from cylinder_envs.support.locks import exclusive

MAX_EPISODES = 1_000_000_000


@dataclass(frozen=True)
class Tally:
    episodes: int
    wins: int
    mean_moves: float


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
    behaviour = Behaviour(agent, deterministic, epsilon, seed)
    agent = behaviour.agent
    agent.reseed(seed)

    with exclusive(out), TemporaryFile("w+") as unproven:
        recording = _Recording(behaviour, EpisodeWriter(out, overwrite), unproven)
        with progress.bar("Recording", episodes) as advance:
            for starts in _batches_of_starts(agent, episodes, seed, start):
                recording.play(starts, advance)
        claim = behaviour.prove(recording.doubt) if behaviour.needs_proof else None
        recording.finish(Path(out), claim)
    return Tally(episodes, recording.wins, recording.moves / episodes)


class _Recording:
    """Writes each episode the moment that it ends, so that a kill loses none that is finished.

    Probabilities that are yet to be proven wait in a file of their own.
    """

    def __init__(self, behaviour: Behaviour, writer: EpisodeWriter, unproven: IO[str]) -> None:
        self._behaviour, self._writer, self._unproven = behaviour, writer, unproven
        self._limit = behaviour.agent.options.get(MOVE_LIMIT)
        self.wins = self.moves = 0
        self.doubt: str | None = None
        self._orders: list[array[int]] = []
        """For each batch, the places of its episodes in the order in which they were written."""

    def play(self, starts: list[Any], advance: progress.Advance) -> None:
        behaviour, first = self._behaviour, 0

        def write(ended: Ended) -> None:
            self._write(starts[first + ended.place], ended)
            self._orders[-1].append(first + ended.place)
            advance(1)

        self._orders.append(array("H"))
        if len(self._orders) == 1 and not (behaviour.agent.is_ours or behaviour.is_seeded):
            played, self.doubt = try_out(behaviour, starts, write)
            first = len(played.starts)
        if starts[first:]:
            behaviour.play(starts[first:], write)

    def finish(self, path: Path, proven: Claim | None) -> None:
        """Puts episodes in the order of their starts, so that batching leaves no trace."""
        if proven is None and all(list(order) == sorted(order) for order in self._orders):
            return
        with replacing(path) as scratch, scratch.open("wb") as ordered, path.open("rb") as written:
            lines = written if proven is None else self._with_probabilities(written, proven)
            for order in self._orders:
                batch = zip(order, islice(lines, len(order)), strict=True)
                ordered.writelines(line for _, line in sorted(batch))

    def _write(self, start: Any, ended: Ended) -> None:
        behaviour, agent = self._behaviour, self._behaviour.agent
        by_claim, probabilities = behaviour.chances_in(start, ended), None
        if behaviour.needs_proof:
            print(json.dumps(by_claim), file=self._unproven)
        elif behaviour.claim is not None:
            probabilities = by_claim[behaviour.claim]
        trail = Trail((agent.asked or agent.task).game, start, ended.actions, ended.pressed)
        self._writer.write(Episode(agent.task.env, agent.name, trail, probabilities, self._limit))
        self.wins, self.moves = self.wins + trail.won, self.moves + len(ended.actions)

    def _with_probabilities(self, lines: Iterable[bytes], claim: Claim) -> Iterator[bytes]:
        self._unproven.seek(0)
        for line, by_claim in zip(lines, map(json.loads, self._unproven), strict=True):
            yield line_of(json.loads(line) | {"probabilities": by_claim[claim]}).encode()


def _batches_of_starts(agent: Agent, episodes: int, seed: int, start: Any) -> Iterator[list[Any]]:
    """The starts are those of a single env that is reset with `seed` and then without."""
    game, draws = (agent.asked or agent.task).game, rng.random_numbers(seed)
    for first in range(0, episodes, BATCH_SIZE):
        yield [game.start_for(start, next(draws)) for _ in range(min(BATCH_SIZE, episodes - first))]
