"""Turns recorded episodes into the frames of a film."""

from collections.abc import Iterator
from typing import Any

from PIL.Image import Image

from cylinder_envs.trail import Trail


def frames(episode: Trail[Any]) -> Iterator[tuple[Image, int]]:
    """Every frame from the start to the last move, with its duration in milliseconds."""
    view = episode.game.view()
    for so_far in episode.unfold():
        yield from view.animate(so_far)
