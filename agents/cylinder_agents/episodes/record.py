"""Plays an agent into an episode file.

Episodes are written in the order of their starts, so an interrupted recording is the beginning of
the complete one. The most that can be lost is a batch, which is one episode or at most a sixteenth
of those that are written.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from cylinder_agents.core.policy import Agent
from cylinder_agents.core.rollout import BATCH_SIZE
from cylinder_agents.core.task import MOVE_LIMIT, Array
from cylinder_agents.episodes.behaviour import Behaviour, Claim
from cylinder_envs.core import rng
from cylinder_envs.core.trail import Trail
from cylinder_envs.episodes.file import Episode, EpisodeWriter, line_of
from cylinder_envs.support import progress
from cylinder_envs.support.errors import CylinderError, quoted, whole_number
from cylinder_envs.support.files import PathLike, replacing
from cylinder_envs.support.locks import exclusive

MAX_EPISODES = 1_000_000_000

_WRITTEN_FOR_EACH_IN_PLAY = 16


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
    episodes = whole_number("episodes", episodes, 1, MAX_EPISODES)
    seed = whole_number("seed", seed, 0)
    if not isinstance(epsilon, Real) or not 0 <= epsilon <= 1:
        raise CylinderError(f"epsilon must be from 0 to 1, not {quoted(epsilon)}.")
    behaviour, wins, moves = Behaviour(agent, deterministic, epsilon, seed), 0, 0
    player = f"{agent.name}, epsilon {epsilon:g}" if epsilon else agent.name
    env, sees_state = agent.task.env, agent.sees_state

    # Probabilities that are yet to be proven wait in a file of their own.
    with exclusive(out), TemporaryFile("w+", encoding="utf-8") as unproven:
        writer, limit = EpisodeWriter(out, overwrite), agent.options.get(MOVE_LIMIT)
        with progress.bar("Recording", episodes) as advance:
            for trail, by_claim in _episodes(behaviour, agent, episodes, seed, start):
                claim = None if behaviour.needs_proof else behaviour.claim
                chances = None if claim is None else by_claim[claim].tolist()
                writer.write(Episode(env, player, trail, chances, limit, sees_state=sees_state))
                if behaviour.needs_proof:
                    print(json.dumps(by_claim.tolist()), file=unproven)
                wins, moves = wins + trail.won, moves + len(trail.actions)
                advance(1)
        if behaviour.needs_proof and (proven := behaviour.prove()) is not None:
            _add_probabilities(Path(out), unproven, proven)
    return Tally(episodes, wins, moves / episodes)


def _episodes(
    behaviour: Behaviour, agent: Agent, count: int, seed: int, start: Any
) -> Iterator[tuple[Trail[Any], Array]]:
    """The starts are those of a single env that is reset with `seed` and then without."""
    game, draws, done = agent.asked_task.game, rng.random_numbers(seed), 0
    while done < count:
        size = 1 if behaviour.is_on_trial else max(done // _WRITTEN_FOR_EACH_IN_PLAY, 1)
        size = min(size, BATCH_SIZE, count - done)
        played, chances = behaviour.play([game.start_for(start, next(draws)) for _ in range(size)])
        for episode, moves in enumerate(played.moves.tolist()):
            keys = (each[episode, :moves].tolist() for each in (played.actions, played.outcomes))
            yield Trail(game, played.starts[episode], *keys), chances[episode, :, :moves]
        done += size


def _add_probabilities(path: Path, unproven: IO[str], claim: Claim) -> None:
    unproven.seek(0)
    with replacing(path) as scratch, scratch.open("wb") as whole, path.open("rb") as written:
        for line, by_claim in zip(written, map(json.loads, unproven), strict=True):
            whole.write(line_of(json.loads(line) | {"probabilities": by_claim[claim]}).encode())
