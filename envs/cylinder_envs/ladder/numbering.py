"""A number for every state, with no gaps.

States are ordered by tier, then the sum of the speeds, then the speeds, then the coordinates. So
the starts on tier 1 come first and the won states last.
"""

from cylinder_envs.core.primitives import each, recall
from cylinder_envs.ladder.rules import PerTier, Setup, State

_SPEED_BASE = 64  # speeds are worked out as the digits of one number


def setup_of(tiers: int, ring: int, speed_sums: list[int], max_speed: int) -> Setup:
    tier_size = sum(_shares(speed_sum, tiers) for speed_sum in speed_sums) * ring**tiers
    numbered = (tuple(range(1, count + 1)) for count in (tiers, ring))
    return Setup(next(numbered), next(numbered), bytes(sorted(speed_sums)), max_speed, tier_size)


def placings(setup: Setup) -> int:
    """The ways to place the boxes."""
    return _power(len(setup.coords), len(setup.tiers))


def number_of(setup: Setup, state: State) -> int:
    number = _rank(setup, state.speeds)
    for coord in state.coords:
        number = number * len(setup.coords) + coord - 1
    return (state.tier - 1) * setup.tier_size + number


def state_at(setup: Setup, number: int) -> State:
    tier, rest = divmod(number, setup.tier_size)
    rank, placing = divmod(rest, placings(setup))
    coords = each(_digit, setup.tiers, placing, len(setup.coords), len(setup.tiers), 1)
    return State(recall(_speeds_at, setup, rank), coords, tier + 1)


def _rank(setup: Setup, speeds: PerTier) -> int:
    """The combinatorial number system, over the running sums from the top tier down."""
    tiers, rank, above = len(speeds), 0, 0
    for count in range(1, tiers):
        above += speeds[tiers - count]
        rank += _shares(above - 1, count + 1)
    for place in range(len(setup.speed_sums) - 1):
        lower = setup.speed_sums[place]
        rank += _shares(lower, tiers) * (lower < above + speeds[0])
    return rank


def _speeds_at(setup: Setup, rank: int) -> PerTier:
    tiers, place = len(setup.tiers), 0
    while _shares(setup.speed_sums[place], tiers) <= rank:
        rank -= _shares(setup.speed_sums[place], tiers)
        place += 1
    left, digits = setup.speed_sums[place] + 0, 0  # adding 0 widens the byte
    for count in range(tiers, 1, -1):
        above = 0  # by bisection, the fewest units that have more shares than the rank
        for bit in range(5, -1, -1):
            above += (_shares(above + (1 << bit) - 1, count) <= rank) << bit
        rank -= _shares(above - 1, count)
        left, digits = above, digits * _SPEED_BASE + left - above
    return each(_digit, setup.tiers, digits * _SPEED_BASE + left, _SPEED_BASE, tiers, 0)


def _shares(units: int, tiers: int) -> int:
    """The ways to share the units among the tiers."""
    ways, units = 1, units if units >= 0 else -1  # so the compiler divides nothing negative
    for count in range(1, tiers):
        ways = ways * (units + count) // count
    return ways


def _digit(tier: int, _: int, number: int, base: int, tiers: int, lowest: int) -> int:
    return number // _power(base, tiers - tier) % base + lowest


def _power(base: int, exponent: int) -> int:
    """Unlike Numba's `**`, this folds to a constant."""
    power = 1
    for _ in range(exponent):
        power *= base
    return power
