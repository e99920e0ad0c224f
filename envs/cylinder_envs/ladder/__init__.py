"""The cylinder ladder: A. V. Rakov's 1988 puzzle for the MK-61, as reworked by Adam Lavrik."""

from cylinder_envs.ladder.calculator import display, overflow_stops
from cylinder_envs.ladder.rules import State

__all__ = ["State", "display", "overflow_stops"]
