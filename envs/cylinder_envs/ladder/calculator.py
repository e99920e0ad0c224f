"""What the MK-61 shows while the game is played."""

from decimal import ROUND_HALF_UP, Context, Decimal

from cylinder_envs.ladder.rules import State
from cylinder_envs.support.errors import whole_number

_EIGHT_DIGITS = Context(prec=8, rounding=ROUND_HALF_UP)
_LARGEST_DIGIT = 9
_TIERS = 4


def display(state: State) -> str:
    """The X register: the speeds, a point and the coordinates, read as one number.

    Leading and trailing zeros drop, and a speed above 9 carries into the digit on its left. A
    state that the calculator has no room for keeps its zeros, and has hyphens if it needs them.
    """
    if len(state.speeds) != _TIERS or max(state.coords) > _LARGEST_DIGIT:
        joint = "-" if max(*state.speeds, *state.coords) > _LARGEST_DIGIT else ""
        return ".".join(joint.join(map(str, part)) for part in (state.speeds, state.coords))
    x = Decimal(0)
    for digit in reversed((*state.speeds, *state.coords)):
        x = _EIGHT_DIGITS.add(_EIGHT_DIGITS.divide(x, 10), int(digit))
    x = _EIGHT_DIGITS.normalize(_EIGHT_DIGITS.multiply(x, 1000))
    if x < 1:
        return f"{_EIGHT_DIGITS.scaleb(x, 1):<9f}-01"
    text = f"{x:f}"
    return text if "." in text else f"{text}."


def sown_tiers(state: State, key: int) -> list[int]:
    """The tier that gets each unit, in turn."""
    hand = state.speeds[key - 1] if key else 0
    return [(key + unit) % len(state.speeds) + 1 for unit in range(hand)]


def overflow_stops(state: State, key: int) -> list[int]:
    """What each extra halt of the move shows: 9 - speed, whenever a unit takes a speed past 9."""
    key = whole_number("key", key, 0, len(state.speeds))
    speeds = {tier: 0 if tier == key else speed for tier, speed in enumerate(state.speeds, 1)}
    stops = []
    for tier in sown_tiers(state, key):
        speeds[tier] += 1
        if speeds[tier] > _LARGEST_DIGIT:
            stops.append(_LARGEST_DIGIT - speeds[tier])
    return stops
