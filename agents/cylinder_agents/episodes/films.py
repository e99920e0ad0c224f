"""Draws one recorded episode as a GIF, an MP4 or a strip."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from PIL.Image import Image

from cylinder_agents.support import progress
from cylinder_agents.support.extras import require_extra
from cylinder_envs.core.trail import Trail
from cylinder_envs.episodes.file import Episode, read_episodes
from cylinder_envs.render.gif import write_gif
from cylinder_envs.render.strip import write_strip
from cylinder_envs.support.errors import CylinderError, whole_number
from cylinder_envs.support.locks import exclusive

SUFFIXES = (".gif", ".mp4", ".png")


def episodes_from(file: Path, number: int) -> Iterator[Episode]:
    """The episodes from this one on, counted from 1. Damage does no harm until it is reached."""
    number, count = whole_number("episode", number, 1), 0
    for count, episode in enumerate(read_episodes(file), 1):
        if count >= number:
            yield episode
    if count < number:
        raise CylinderError(f"There is no episode {number}: {file} holds {count}.")


def write_film(trail: Trail[Any], out: Path) -> None:
    view, kind = trail.game.view(), out.suffix.lower()
    with exclusive(out):
        if kind == ".png":
            pictures = (view.picture(so_far).image() for so_far in _unfolding(trail))
            write_strip(pictures, len(trail.states), out)
        elif kind == ".mp4":
            require_extra("video", "MP4")
            from cylinder_envs.render.video import write_mp4

            write_mp4(_frames(trail), out)
        else:
            write_gif(_frames(trail), out)


def _frames(trail: Trail[Any]) -> Iterator[tuple[Image, int]]:
    view = trail.game.view()
    for so_far in _unfolding(trail):
        yield from ((canvas.image(), duration) for canvas, duration in view.animate(so_far))


def _unfolding(trail: Trail[Any]) -> Iterator[Trail[Any]]:
    with progress.bar("Drawing", len(trail.states)) as advance:
        for so_far in trail.unfold():
            yield so_far
            advance(1)
