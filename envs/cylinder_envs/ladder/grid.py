"""The ladder's states by tier, and by how far ahead the way up is."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cylinder_envs.core.grid import Axis, Grid
from cylinder_envs.ladder.rules import HATCH, RING, TIERS


def _locate(fields: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    coords, tier, states = fields[:, TIERS:-1], fields[:, -1], np.arange(len(fields))
    above = np.where(tier == TIERS, HATCH, coords[states, tier % TIERS])
    return TIERS - tier, (above - coords[states, tier - 1]) % RING


GRID = Grid(
    Axis("tier", range(TIERS, 0, -1)),
    Axis("gap to the box above, or the hatch", range(RING)),
    _locate,
)
