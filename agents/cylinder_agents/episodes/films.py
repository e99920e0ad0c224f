"""Draws one recorded episode as a GIF, an MP4, or a strip in pixels or as a drawing."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from PIL.Image import Image

from cylinder_agents.support import progress
from cylinder_agents.support.extras import require_extra
from cylinder_envs.core.trail import Trail, view_of
from cylinder_envs.episodes.file import Episode, read_episodes
from cylinder_envs.render import colours, strip
from cylinder_envs.render.canvas import Canvas
from cylinder_envs.render.gif import write_gif
from cylinder_envs.support.errors import CylinderError, quoted, whole_number
from cylinder_envs.support.locks import exclusive

SUFFIXES = (".gif", ".mp4", *strip.SUFFIXES)

_BAND, _LONGEST_NAME, _ENDING_MS = 28, 40, 4000
_SPAN = re.compile(r"\s*([0-9]{1,9})\s*(?:-\s*([0-9]{1,9})\s*)?")


def episodes_from(file: Path, number: int) -> Iterator[Episode]:
    """The episodes from this one on, counted from 1. Damage does no harm until it is reached."""
    number, count = whole_number("episode", number, 1), 0
    for count, episode in enumerate(read_episodes(file), 1):
        if count >= number:
            yield episode
    if count < number:
        raise CylinderError(f"There is no episode {number}: {file} holds {count}.")


def write_film(episode: Episode, out: Path, moves: str | None = None) -> None:
    """`moves`, such as '0,3,5-7', chooses a strip's pictures: each is the one after that move."""
    kind, last = out.suffix.lower(), len(episode.trail.actions)
    with exclusive(out):
        if kind in strip.SUFFIXES:
            chosen = set(range(last + 1)) if moves is None else _read_moves(moves, last)
            strip.write_strip(_pictures(episode, chosen), len(chosen), out)
        elif kind == ".mp4":
            require_extra("video", "MP4")
            from cylinder_envs.render.video import write_mp4

            write_mp4(_frames(episode), out)
        else:
            write_gif(_frames(episode), out)


def _read_moves(text: str, last: int) -> set[int]:
    chosen: set[int] = set()
    for part in text.split(","):
        span = _SPAN.fullmatch(part)
        if not span or not (first := int(span[1])) <= (end := int(span[2] or first)) <= last:
            raise CylinderError(
                f"--moves takes numbers and rising ranges, as in 0,3,5-7, from 0 (the start) to "
                f"{last} (this episode's last move), not {quoted(part)}."
            )
        chosen.update(range(first, end + 1))
    return chosen


def _pictures(episode: Episode, moves: set[int]) -> Iterator[Canvas]:
    view, last = view_of(episode.trail.game), len(episode.trail.actions)
    for so_far in _unfolding(episode.trail):
        if len(so_far.actions) in moves:
            yield _credited(view.picture(so_far), episode, is_last=len(so_far.actions) == last)


def _frames(episode: Episode) -> Iterator[tuple[Image, int]]:
    view = view_of(episode.trail.game)
    for so_far in _unfolding(episode.trail):
        for canvas, duration in view.animate(so_far):
            yield _credited(canvas, episode).image(), duration
    if not episode.trail.won:
        yield _credited(view.picture(episode.trail), episode, is_last=True).image(), _ENDING_MS


def _credited(canvas: Canvas, episode: Episode, is_last: bool = False) -> Canvas:
    """With a line below that says who plays what, and at the end if he has not won."""
    (width, height), name = canvas.size, " ".join(episode.player.split())
    name = name if len(name) <= _LONGEST_NAME else f"...{name[-_LONGEST_NAME:]}"
    taller, is_cut = canvas.taller(_BAND), is_last and not episode.trail.won
    taller.box((0, height, width, height + _BAND), colours.PALE_ORANGE if is_cut else colours.PANEL)
    credit = f"{name} on {episode.env}" + ": it ends here, without a win" * is_cut
    taller.text((width / 2, height + _BAND / 2), credit, 15)
    return taller


def _unfolding(trail: Trail[Any]) -> Iterator[Trail[Any]]:
    with progress.bar("Drawing", len(trail.states)) as advance:
        for so_far in trail.unfold():
            yield so_far
            advance(1)
