"""The ladder's states by tier, and by how far ahead the way up is."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from cylinder_envs.core.grid import Axis, Grid


def ladder_grid(tiers: int, ring: int) -> Grid:
    def locate(fields: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        coords, tier, states = fields[:, tiers:-1], fields[:, -1], np.arange(len(fields))
        above = np.where(tier == tiers, ring, coords[states, tier % tiers])
        return tiers - tier, (above - coords[states, tier - 1]) % ring

    gaps = Axis("gap to the box above, or the hatch", range(ring))
    return Grid(Axis("tier", range(tiers, 0, -1)), gaps, locate)
