"""Draws an episode, or two side by side, as a GIF, an MP4 or a strip."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from PIL import Image

from cylinder_agents.support.extras import require_extra
from cylinder_envs.core.trail import Trail, view_of
from cylinder_envs.episodes.file import Episode
from cylinder_envs.render import colours, strip
from cylinder_envs.render.canvas import Canvas
from cylinder_envs.render.gif import write_gif
from cylinder_envs.render.shapes import Text
from cylinder_envs.support import progress
from cylinder_envs.support.errors import CylinderError, quoted
from cylinder_envs.support.locks import exclusive

SUFFIXES = (".gif", ".mp4", *strip.SUFFIXES)

Frame = tuple[Image.Image, int]
"""A picture, and for how many milliseconds it is shown."""

_BAND, _MARGIN, _GAP = 28, 12, 4
_LONGEST_NAME = 200  # more letters than any picture has room for
_ENDING_MS = 4000
_SHORTEST_MS = 20  # browsers hold a shorter frame of a GIF for 100 ms
_SPAN = re.compile(r"\s*([0-9]{1,9})\s*(?:-\s*([0-9]{1,9})\s*)?")


def write_film(
    episode: Episode, out: Path, moves: str | None = None, rival: Episode | None = None
) -> None:
    """`moves`, such as '0,3,5-7', chooses a strip's pictures: each is the one after that move.

    A rival is shown on the right, move for move. Whoever ends first waits for the other.
    """
    sides = [_Side(episode, colours.PANEL), *([_Side(rival, colours.PALE_BLUE)] if rival else [])]
    kind, last = out.suffix.lower(), max(len(side.episode.trail.actions) for side in sides)
    with exclusive(out):
        if kind in strip.SUFFIXES:
            chosen = set(range(last + 1)) if moves is None else _read_moves(moves, last)
            moments = ([s.picture(n) for s in sides] for n in _counting(last) if n in chosen)
            strip.write_strip(moments, len(chosen), out)
        elif kind == ".mp4":
            require_extra("video", "MP4")
            from cylinder_envs.render.video import write_mp4

            write_mp4(_frames(sides, last), out)
        else:
            write_gif(_frames(sides, last), out)


class _Side:
    """One player's part of a film. Ask it for moves in rising order."""

    def __init__(self, episode: Episode, colour: str) -> None:
        self.episode, self._colour, self._view = episode, colour, view_of(episode.trail.game)
        self._unfolding = episode.trail.unfold()
        self._so_far = next(self._unfolding)

    def picture(self, move: int) -> Canvas:
        """After this move, or at his end if that came sooner."""
        is_over = move >= len(self.episode.trail.actions)
        return self._credited(self._view.picture(self._after(move)), is_over)

    def animate(self, move: int) -> Iterator[tuple[Canvas, int]]:
        """The frames of this move. Once he has ended there is one, which takes no time."""
        if move > len(self.episode.trail.actions):
            yield self.picture(move), 0
            return
        for canvas, duration in self._view.animate(self._after(move)):
            yield self._credited(canvas, is_over=False), duration

    def _after(self, move: int) -> Trail[Any]:
        while len(self._so_far.actions) < min(move, len(self.episode.trail.actions)):
            self._so_far = next(self._unfolding)
        return self._so_far

    def _credited(self, canvas: Canvas, is_over: bool) -> Canvas:
        """With a line below that says who plays what, and at the end if he has not won."""
        (width, height), is_cut = canvas.size, is_over and not self.episode.trail.won
        taller, middle = canvas.taller(_BAND), height + _BAND / 2
        taller.box(
            (0, height, width, height + _BAND), colours.PALE_ORANGE if is_cut else self._colour
        )
        words = self.episode.env + ": ends without a win" * is_cut
        game = Text((width - _MARGIN, middle), words, 15, colours.INK, "r")
        player = " ".join(self.episode.player.split())
        name = Text((_MARGIN, middle), player[-_LONGEST_NAME:], 17, colours.INK, "l")
        while name.length > width - game.length - 3 * _MARGIN and len(name.text) > 2:
            name = name._replace(text=f"…{name.text[2:]}")
        taller.shapes += [name, game]
        return taller


def _read_moves(text: str, last: int) -> set[int]:
    chosen: set[int] = set()
    for part in text.split(","):
        span = _SPAN.fullmatch(part)
        if not span or not (first := int(span[1])) <= (end := int(span[2] or first)) <= last:
            raise CylinderError(
                f"--moves takes numbers and rising ranges, as in 0,3,5-7, from 0 (the start) to "
                f"{last} (the last move), not {quoted(part)}."
            )
        chosen.update(range(first, end + 1))
    return chosen


def _frames(sides: list[_Side], last: int) -> Iterator[Frame]:
    for move in _counting(last):
        yield from _together([side.animate(move) for side in sides])
    if not all(side.episode.trail.won for side in sides):
        yield _abreast([side.picture(last).image() for side in sides]), _ENDING_MS


def _together(animations: list[Iterator[tuple[Canvas, int]]]) -> Iterator[Frame]:
    """Plays them at once. One that is shorter holds its last picture."""
    images: dict[int, Image.Image] = {}
    time_left = dict.fromkeys(range(len(animations)), 0)
    while True:
        for side in [side for side, left in time_left.items() if left <= 0]:
            if frame := next(animations[side], None):
                images[side], time_left[side] = frame[0].image(), frame[1]
            if time_left[side] <= 0:
                del time_left[side]
        if not time_left:
            return
        duration = max(min(time_left.values()), _SHORTEST_MS)
        yield _abreast(list(images.values())), duration
        time_left = {side: left - duration for side, left in time_left.items()}


def _abreast(images: list[Image.Image]) -> Image.Image:
    width, height = images[0].size
    frame = Image.new("RGB", (len(images) * (width + _GAP) - _GAP, height), colours.RULE)
    for place, image in enumerate(images):
        frame.paste(image, (place * (width + _GAP), 0))
    return frame


def _counting(last: int) -> Iterator[int]:
    with progress.bar("Drawing", last + 1) as advance:
        for move in range(last + 1):
            yield move
            advance(1)
