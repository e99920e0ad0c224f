"""What Gymnasium and the tools around it expect of an env's errors and modes."""

from enum import Enum
from typing import TYPE_CHECKING

import gymnasium

from cylinder_envs.support.errors import CylinderError

__all__ = ["AutoresetMode", "NoStateError", "UnknownKeywordError"]

if TYPE_CHECKING or hasattr(gymnasium.vector, "AutoresetMode"):
    from gymnasium.vector import AutoresetMode
else:

    class AutoresetMode(Enum):
        """As Gymnasium has it from 1.1 on."""

        NEXT_STEP = "NextStep"
        SAME_STEP = "SameStep"
        DISABLED = "Disabled"


class NoStateError(gymnasium.error.ResetNeeded, AttributeError):
    """A state was read before the first reset. As an AttributeError, it lets `hasattr` say no."""


class UnknownKeywordError(CylinderError, TypeError):
    """Tools such as TorchRL try keywords on an env, and drop those that raise a TypeError."""
