"""The ladder's observations."""

import numpy as np
from gymnasium import spaces

from cylinder_envs.core.pixels import GREY, LEAST_SIDE, WHITE, fill, image_space
from cylinder_envs.core.primitives import each_pair, paste
from cylinder_envs.core.rules import Notes, Observer, Row
from cylinder_envs.ladder import numbering
from cylinder_envs.ladder.rules import PerTier, Setup, State, run

# Above any feature's place. As a mask, it spares compiled code the check for a negative index.
_PLACES = 0xFFFF

# In pixels. A tier is its box, over three lines for a bar as long as its speed.
_BOX_HEIGHT, _BAR_LINES, _UNIT_WIDTH = 4, 3, 3
_UNITS_IN_A_LINE = LEAST_SIDE // _UNIT_WIDTH
_TIER_HEIGHT = _BOX_HEIGHT + _BAR_LINES


def observer(kind: str, setup: Setup, forecast: bool) -> Observer[State, Setup, State]:
    tiers, ring = len(setup.tiers), len(setup.coords)
    if kind == "features":
        gaps = tiers * (tiers + 1) // 2
        size = gaps * ring + tiers + 1 + tiers * (setup.max_speed + 1)
        write = write_forecast if forecast else write_features
        return Observer(spaces.Box(0, 1, (size,), np.float32), write)
    if kind == "raw":
        low = np.array([0] * tiers + [1] * tiers + [1])
        high = np.array([setup.max_speed] * tiers + [ring] * tiers + [tiers + 1])
        return Observer(spaces.Box(low, high, dtype=np.int8), write_raw)
    if kind == "pixels":
        return Observer(image_space(_BOX_HEIGHT + tiers * _TIER_HEIGHT, 0), write_pixels)
    return Observer(spaces.Discrete((tiers + 1) * setup.tier_size), write_index)


def write_features(setup: Setup, state: State, notes: Notes, row: Row) -> None:
    """One-hot: the gap between each two of the boxes and the hatch, the tier, and the speeds.

    Only gaps decide a meeting, and networks learn from them faster than from coordinates.
    """
    tiers, ring = len(setup.tiers), len(setup.coords)
    paste(_write_gaps, row, state.coords, ring)
    first = tiers * (tiers + 1) // 2 * ring
    row[first + state.tier - 1] = 1.0
    first, width = first + tiers + 1, setup.max_speed + 1
    for speed in state.speeds:
        row[(first + speed) & _PLACES] = 1.0
        first += width


def _write_gaps(row: Row, boxes: PerTier, ring: int) -> None:
    coords, first = (*boxes, ring), 0
    for lower in range(len(boxes)):
        for upper in range(lower + 1, len(coords)):
            gap = coords[upper] - coords[lower]
            row[(first + (gap + ring if gap < 0 else gap)) & _PLACES] = 1
            first += ring


def write_forecast(setup: Setup, state: State, notes: Notes, row: Row) -> None:
    """The same, with each box where its present speed will take it.

    That tells no more than the state does, but spares a network most of the sums round the ring.
    """
    ahead = each_pair(run, state.coords, state.speeds, len(setup.coords))
    write_features(setup, State(state.speeds, ahead, state.tier), notes, row)


def write_raw(setup: Setup, state: State, notes: Notes, row: Row) -> None:
    for place, number in enumerate((*state.speeds, *state.coords, state.tier)):
        row[place] = number


def write_index(setup: Setup, state: State, notes: Notes, row: Row) -> None:
    row[0] = numbering.number_of(setup, state)


def write_pixels(setup: Setup, state: State, notes: Notes, row: Row) -> None:
    """The cylinder unrolled, with the hatch on top. The box that holds the climber is white."""
    tiers, ring = len(setup.tiers), len(setup.coords)
    width = LEAST_SIDE // ring
    shade = WHITE if state.tier > tiers else GREY
    fill(row, 0, (ring - 1) * width, _BOX_HEIGHT, width, shade)
    for tier in range(tiers, 0, -1):
        top = _BOX_HEIGHT + (tiers - tier) * _TIER_HEIGHT
        shade = WHITE if tier == state.tier else GREY
        fill(row, top, (state.coords[tier - 1] - 1) * width, _BOX_HEIGHT, width, shade)
        for line in range(_BAR_LINES):
            units = min(max(state.speeds[tier - 1] - line * _UNITS_IN_A_LINE, 0), _UNITS_IN_A_LINE)
            fill(row, top + _BOX_HEIGHT + line, 0, 1, units * _UNIT_WIDTH, WHITE)
