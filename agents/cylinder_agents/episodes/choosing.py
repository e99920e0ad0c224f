"""Finds the episodes of a recording that are to be shown, and their rivals in another."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from cylinder_envs.core.parts import parts_of
from cylinder_envs.episodes.file import Episode, read_episodes
from cylinder_envs.support.errors import CylinderError, whole_number


def episodes_from(file: Path, number: int) -> Iterator[Episode]:
    """The episodes from this one on, counted from 1. Damage does no harm until it is reached."""
    number, count = whole_number("episode", number, 1), 0
    for count, episode in enumerate(read_episodes(file), 1):
        if count >= number:
            yield episode
    if count < number:
        raise CylinderError(f"There is no episode {number}: {file} holds {count}.")


def start_key(episode: Episode) -> str:
    """Equal for episodes that can be laid side by side."""
    dynamics = parts_of(episode.trail.game).world.dynamics
    return json.dumps([dynamics, episode.env, episode.trail.states[0]], sort_keys=True)


def rivals_of(episodes: Iterable[Episode], versus: Path) -> dict[str, Episode]:
    """The first episode of `versus` from each of their starts, by `start_key`. One at least."""
    keys = set(map(start_key, episodes))
    found: dict[str, Episode] = {}
    for episode in read_episodes(versus):
        if (key := start_key(episode)) in keys:
            found.setdefault(key, episode)
        if len(found) == len(keys):
            break
    if not found:
        raise CylinderError(
            f"No episode in {versus} has the same env and start. Record both agents with the same "
            "--seed or --start."
        )
    return found
