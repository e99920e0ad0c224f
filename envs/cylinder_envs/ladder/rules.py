"""The ladder's rules. Tiers, coordinates and keys are numbered as on the calculator.

Each rule is stated as a plain function and tabulated once. `move` then only looks answers up,
because with random keys a branch or a division costs more than all the rest of a move.
"""

from collections.abc import Callable
from enum import IntEnum
from itertools import product, starmap
from typing import NamedTuple

from cylinder_envs.core.primitives import pick
from cylinder_envs.core.rules import WON

TIERS = 4
ROOF = 5
KEYS = 5
RING = 9
HATCH = 9
MAX_SPEED_SUM = 36

PerTier = tuple[int, int, int, int]


class Setup(NamedTuple):
    speed_sum: int


class State(NamedTuple):
    """Each tier's box, lowest first, and the climber's tier: 5 once he is on the roof."""

    speeds: PerTier
    coords: PerTier
    tier: int


class Event(IntEnum):
    WON = WON
    STAYED = 1
    CLIMBED = 2
    REFUSED = 3
    FELL_ONE = 4
    FELL_TWO = 5
    FELL_THREE = 6


def is_accepted(hand: int, key: int) -> bool:
    """Refusal: a key whose tier has no speed to take in hand does nothing at all."""
    return key == 0 or hand > 0


def sowing_order(hand: int, key: int) -> list[int]:
    """Sowing: the tier that gets each unit, from the next one up and round from 4 to 1."""
    return [(key + unit) % TIERS + 1 for unit in range(hand)]


def wrapped(place: int) -> int:
    """Running: after coordinate 9 comes 1."""
    return (place - 1) % RING + 1


def destination(tier: int, lined_up: int) -> int:
    """Meeting: the lowest other tier, up to the one just above, whose bit is in `lined_up`."""
    in_reach = (other for other in range(1, tier + 2) if other != tier)
    return next((other for other in in_reach if lined_up >> (other - 1) & 1), tier)


def outcome(accepted: int, tier: int, reached: int) -> Event:
    if not accepted:
        return Event.REFUSED
    if reached > tier:
        return Event.WON if reached == ROOF else Event.CLIMBED
    drops = {1: Event.FELL_ONE, 2: Event.FELL_TWO, 3: Event.FELL_THREE}
    return drops.get(tier - reached, Event.STAYED)


def _gain(hand: int, key: int, place: int) -> int:
    """What tier `place + 1` gains by sowing, plus `hand`, so that a loss fits in a byte too."""
    return sowing_order(hand, key).count(place + 1) + (0 if place + 1 == key else hand)


def _table(rule: Callable[..., int], *sizes: int) -> bytes:
    return bytes(starmap(rule, product(*map(range, sizes))))


_ACCEPTED = _table(is_accepted, MAX_SPEED_SUM + 1, KEYS)
_GAINS = _table(_gain, MAX_SPEED_SUM + 1, KEYS, TIERS)
_WRAPPED = _table(wrapped, RING + MAX_SPEED_SUM + 1)
_DESTINATIONS = _table(destination, ROOF, 1 << ROOF)
_OUTCOMES = _table(outcome, 2, ROOF, ROOF + 1)


def move(setup: Setup, state: State, key: int) -> tuple[State, int]:
    (s1, s2, s3, s4), (c1, c2, c3, c4), tier = state
    hand = pick((0, s1, s2, s3, s4), key)
    press = hand * KEYS + key
    accepted = pick(_ACCEPTED, press)  # 1, or 0, which cancels the running and the meeting

    s1 += pick(_GAINS, press * TIERS) - hand
    s2 += pick(_GAINS, press * TIERS + 1) - hand
    s3 += pick(_GAINS, press * TIERS + 2) - hand
    s4 += pick(_GAINS, press * TIERS + 3) - hand

    c1 = pick(_WRAPPED, c1 + s1 * accepted)
    c2 = pick(_WRAPPED, c2 + s2 * accepted)
    c3 = pick(_WRAPPED, c3 + s3 * accepted)
    c4 = pick(_WRAPPED, c4 + s4 * accepted)

    here = pick((c1, c2, c3, c4), tier - 1)
    lined_up = (here == c1) + 2 * (here == c2) + 4 * (here == c3) + 8 * (here == c4)
    lined_up += 16 * (here == HATCH)
    reached = pick(_DESTINATIONS, (tier << ROOF) + lined_up * accepted)

    event = pick(_OUTCOMES, (accepted * ROOF + tier) * (ROOF + 1) + reached)
    return State((s1, s2, s3, s4), (c1, c2, c3, c4), reached), event


def screen(setup: Setup, state: State) -> State:
    """The calculator hides nothing."""
    return state


def useful(setup: Setup, state: State) -> tuple[bool, ...]:
    s1, s2, s3, s4 = state.speeds
    return True, s1 > 0, s2 > 0, s3 > 0, s4 > 0
