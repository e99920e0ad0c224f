"""What all pixel observations share: one grey channel, which comes first, as torch has it."""

import numpy as np
from gymnasium import spaces

from cylinder_envs.core.rules import Row

LEAST_SIDE = 36
"""SB3's CnnPolicy takes no smaller image."""
GREY, WHITE = 128, 255


def image_space(height: int, width: int) -> spaces.Box:
    return spaces.Box(0, WHITE, (1, max(height, LEAST_SIDE), max(width, LEAST_SIDE)), np.uint8)


def fill(image: Row, top: int, left: int, height: int, width: int, shade: int) -> None:
    image[0, top : top + height, left : left + width] = shade
