"""A number for every state with a given speed sum, with no gaps.

States are ordered by tier, then speeds, then coordinates. So the starts on tier 1 come first and
the won states last.
"""

from cylinder_envs.ladder.rules import RING, PerTier, Setup, State

PLACINGS = RING**4
"""The ways to place the four boxes."""


def tier_size(setup: Setup) -> int:
    return _shares_among_four(setup.speed_sum + 1) * PLACINGS


def number_of(setup: Setup, state: State) -> int:
    c1, c2, c3, c4 = state.coords
    placing = (((c1 - 1) * RING + c2 - 1) * RING + c3 - 1) * RING + c4 - 1
    return (state.tier - 1) * tier_size(setup) + _rank(state.speeds) * PLACINGS + placing


def state_at(setup: Setup, number: int) -> State:
    tier, rest = divmod(number, tier_size(setup))
    rank, placing = divmod(rest, PLACINGS)
    coords = (
        placing // RING**3 + 1,
        placing // RING**2 % RING + 1,
        placing // RING % RING + 1,
        placing % RING + 1,
    )
    return State(_speeds_at(rank, setup.speed_sum), coords, tier + 1)


def _rank(speeds: PerTier) -> int:
    """The combinatorial number system, over the running sums from the top tier down."""
    _, s2, s3, s4 = speeds
    return _shares_among_four(s2 + s3 + s4) + _shares_among_three(s3 + s4) + s4


def _speeds_at(rank: int, speed_sum: int) -> PerTier:
    top_three = top_two = 0
    while _shares_among_four(top_three + 1) <= rank:
        top_three += 1
    rank -= _shares_among_four(top_three)
    while _shares_among_three(top_two + 1) <= rank:
        top_two += 1
    top = rank - _shares_among_three(top_two)
    return speed_sum - top_three, top_three - top_two, top_two - top, top


def _shares_among_four(units: int) -> int:
    """The ways to share `units - 1` among four tiers."""
    return units * (units + 1) * (units + 2) // 6


def _shares_among_three(units: int) -> int:
    """The ways to share `units - 1` among three tiers."""
    return units * (units + 1) // 2
