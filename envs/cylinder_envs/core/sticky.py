"""Sticky keys, as in the Arcade Learning Environment. They lie outside the rules of every game.

The player *chooses* an action. By chance, the key that was *pressed* last is pressed again instead.
"""

from numbers import Real
from typing import Any, NamedTuple

from cylinder_envs.core import rng
from cylinder_envs.core.rules import NO_ACTION
from cylinder_envs.support.errors import CylinderError, flag, quoted

STICKY, SHOW_PRESSED = OPTIONS = "sticky", "show_pressed"
PRESSED = "pressed"
"""The key of `info` that has the key that was really pressed."""


class StickyKeys(NamedTuple):
    chance: float = 0.0
    is_shown: bool = False
    """Whether observations show the pressed key."""

    @classmethod
    def read(cls, sticky: Any = 0.0, show_pressed: Any = None) -> "StickyKeys":
        if isinstance(sticky, bool) or not isinstance(sticky, Real) or not 0 <= float(sticky) < 1:
            raise CylinderError(f"sticky must be a number from 0 to below 1, not {quoted(sticky)}.")
        is_shown = bool(sticky) if show_pressed is None else flag(SHOW_PRESSED, show_pressed)
        return cls(float(sticky), is_shown)

    @property
    def options(self) -> dict[str, Any]:
        """Those that are not at their defaults."""
        sticky = {STICKY: self.chance} if self.chance else {}
        return sticky | ({} if self.is_shown == bool(sticky) else {SHOW_PRESSED: self.is_shown})


def threshold_of(chance: float) -> int:
    return int(chance * rng.SPAN)


def press(stream: int, threshold: int, last: int, chosen: int) -> tuple[int, int]:
    """The stream moved on, and the key that is pressed.

    An episode's stream begins at the number that dealt it. So a seed gives the same starts at every
    chance, and the same moves stick for every player.
    """
    stream, drawn = rng.draw(stream)
    return stream, last if (drawn < threshold) & (last != NO_ACTION) else chosen
