"""The ladder's observations."""

import numpy as np
from gymnasium import spaces

from cylinder_envs.core.primitives import pick
from cylinder_envs.core.rules import Notes, Observer, Row
from cylinder_envs.ladder import numbering
from cylinder_envs.ladder.rules import HATCH, RING, ROOF, TIERS, Setup, State, wrapped

_GAP = bytes(range(RING)) * 2  # modulo RING, by look-up
_PAIRS = 10  # among four boxes and the hatch
_TIER_FEATURES = _PAIRS * RING
_SPEED_FEATURES = _TIER_FEATURES + ROOF


def observer(kind: str, setup: Setup, forecast: bool) -> Observer[State, Setup, State]:
    if kind == "features":
        size = _SPEED_FEATURES + TIERS * (setup.speed_sum + 1)
        write = write_forecast if forecast else write_features
        return Observer(spaces.Box(0, 1, (size,), np.float32), write)
    if kind == "raw":
        low = np.array([0] * TIERS + [1] * TIERS + [1])
        high = np.array([setup.speed_sum] * TIERS + [RING] * TIERS + [ROOF])
        return Observer(spaces.Box(low, high, dtype=np.int8), write_raw)
    return Observer(spaces.Discrete(ROOF * numbering.tier_size(setup)), write_index)


def write_features(setup: Setup, state: State, notes: Notes, row: Row) -> None:
    """One-hot: the gap between each two of the boxes and the hatch, the tier, and the speeds.

    Only gaps decide a meeting, and networks learn from them faster than from coordinates.
    """
    (s1, s2, s3, s4), (c1, c2, c3, c4), tier = state
    row[0 * RING + pick(_GAP, RING + c2 - c1)] = 1
    row[1 * RING + pick(_GAP, RING + c3 - c1)] = 1
    row[2 * RING + pick(_GAP, RING + c4 - c1)] = 1
    row[3 * RING + HATCH - c1] = 1
    row[4 * RING + pick(_GAP, RING + c3 - c2)] = 1
    row[5 * RING + pick(_GAP, RING + c4 - c2)] = 1
    row[6 * RING + HATCH - c2] = 1
    row[7 * RING + pick(_GAP, RING + c4 - c3)] = 1
    row[8 * RING + HATCH - c3] = 1
    row[9 * RING + HATCH - c4] = 1
    row[_TIER_FEATURES + tier - 1] = 1
    width = setup.speed_sum + 1
    row[_SPEED_FEATURES + s1] = 1
    row[_SPEED_FEATURES + width + s2] = 1
    row[_SPEED_FEATURES + 2 * width + s3] = 1
    row[_SPEED_FEATURES + 3 * width + s4] = 1


def write_forecast(setup: Setup, state: State, notes: Notes, row: Row) -> None:
    """The same, with each box where its present speed will take it.

    That tells no more than the state does, but spares a network most of the sums modulo 9.
    """
    (s1, s2, s3, s4), (c1, c2, c3, c4), tier = state
    ahead = wrapped(c1 + s1), wrapped(c2 + s2), wrapped(c3 + s3), wrapped(c4 + s4)
    write_features(setup, State(state.speeds, ahead, tier), notes, row)


def write_raw(setup: Setup, state: State, notes: Notes, row: Row) -> None:
    row[0], row[1], row[2], row[3] = state.speeds
    row[4], row[5], row[6], row[7] = state.coords
    row[8] = state.tier


def write_index(setup: Setup, state: State, notes: Notes, row: Row) -> None:
    row[0] = numbering.number_of(setup, state)
