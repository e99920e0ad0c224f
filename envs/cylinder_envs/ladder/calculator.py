"""What the MK-61 shows while the game is played."""

from decimal import ROUND_HALF_UP, Context, Decimal

from cylinder_envs.ladder.rules import TIERS, State, sowing_order
from cylinder_envs.support.errors import whole_number

_EIGHT_DIGITS = Context(prec=8, rounding=ROUND_HALF_UP)
_LARGEST_DIGIT = 9


def display(state: State) -> str:
    """The X register: the speeds, a point and the coordinates, read as one number.

    Leading and trailing zeros drop, and a speed above 9 carries into the digit on its left.
    """
    x = Decimal(0)
    for digit in reversed((*state.speeds, *state.coords)):
        x = _EIGHT_DIGITS.add(_EIGHT_DIGITS.divide(x, 10), int(digit))
    x = _EIGHT_DIGITS.normalize(_EIGHT_DIGITS.multiply(x, 1000))
    if x < 1:
        return f"{_EIGHT_DIGITS.scaleb(x, 1):<9f}-01"
    text = f"{x:f}"
    return text if "." in text else f"{text}."


def sown_tiers(state: State, key: int) -> list[int]:
    return sowing_order(state.speeds[key - 1] if key else 0, key)


def overflow_stops(state: State, key: int) -> list[int]:
    """What each extra halt of the move shows: 9 - speed, whenever a unit takes a speed past 9."""
    key = whole_number("key", key, 0, TIERS)
    speeds = {tier: 0 if tier == key else speed for tier, speed in enumerate(state.speeds, 1)}
    stops = []
    for tier in sown_tiers(state, key):
        speeds[tier] += 1
        if speeds[tier] > _LARGEST_DIGIT:
            stops.append(_LARGEST_DIGIT - speeds[tier])
    return stops
