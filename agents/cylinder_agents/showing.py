"""Turns an episode file into whatever the output's name asks for."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from PIL.Image import Image

from cylinder_agents import progress
from cylinder_envs.episode import Episode, read_episodes
from cylinder_envs.errors import CylinderError, one_of, whole_number
from cylinder_envs.render.gif import write_gif
from cylinder_envs.trail import Trail


def show(file: Path, out: Path, episode: int = 1) -> None:
    one_of("output type", out.suffix.lower(), [".gif"])
    write_gif(_frames(nth_episode(file, episode).trail), out)


def nth_episode(file: Path, number: int) -> Episode:
    """Counted from 1. Later lines are not read, so damage there does no harm."""
    count = 0
    for count, episode in enumerate(
        islice(read_episodes(file), whole_number("episode", number, 1)), 1
    ):
        if count == number:
            return episode
    raise CylinderError(f"There is no episode {number}: {file} holds {count}.")


def _frames(trail: Trail[Any]) -> Iterator[tuple[Image, int]]:
    view = trail.game.view()
    with progress.bar("Drawing", len(trail.states)) as advance:
        for so_far in trail.unfold():
            yield from view.animate(so_far)
            advance(1)
