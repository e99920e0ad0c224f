"""The ladder's rules, at any size. Tiers, coordinates and keys are numbered as on the calculator.

They are plain arithmetic with no tables, so that the compiler can play many envs in one
instruction. `&` stands for `and` for the same reason.
"""

from enum import IntEnum
from typing import NamedTuple

from cylinder_envs.core.primitives import each, each_pair, narrow, pick, recall
from cylinder_envs.core.rules import WON

MAX_SPEED_SUM = 36

PerTier = tuple[int, ...]


class Setup(NamedTuple):
    """The sizes are the lengths of tuples, which the compiler knows and so divides by cheaply."""

    tiers: PerTier
    coords: tuple[int, ...]
    """Those of the ring. The hatch is at the last."""
    speed_sums: bytes
    """The sums that starts have, lowest first."""
    max_speed: int
    """The highest that observations have room for."""
    tier_size: int
    """The number of states on each tier."""


class State(NamedTuple):
    """Each tier's box, lowest first, and the climber's tier. The roof is one above the top."""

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
    FELL_FOUR = 7
    FELL_FIVE = 8


_STAYED, _CLIMBED, _REFUSED, _FELL_ONE = map(int, list(Event)[1:5])  # an enum is slow in Python


@narrow
def move(setup: Setup, state: State, key: int) -> tuple[State, int]:
    speeds, is_refused = recall(sow, state.speeds, key)
    if is_refused:
        return state, _REFUSED
    ring = len(setup.coords)
    coords = each_pair(run, state.coords, speeds, ring)
    tier, event = recall(meet, state.tier, coords, ring)
    return State(speeds, coords, tier), event


@narrow
def sow(speeds: PerTier, key: int) -> tuple[PerTier, bool]:
    """The new speeds, and whether the key is refused, as that of an empty tier is."""
    hand = pick((0, *speeds), key)
    return each(sown, speeds, key, hand, len(speeds)), (key != 0) & (hand == 0)


@narrow
def sown(tier: int, speed: int, key: int, hand: int, tiers: int) -> int:
    """Sowing: the key's tier is emptied, and the hand is dealt round from the next tier up."""
    served_later = (tiers + key - tier) % tiers
    return (0 if tier == key else speed) + (hand + served_later) // tiers


@narrow
def run(coord: int, speed: int, ring: int) -> int:
    """Running: a box goes right by its speed, and after the last coordinate comes 1."""
    return (coord + speed + (ring - 1)) % ring + 1


@narrow
def meet(tier: int, boxes: PerTier, hatch: int) -> tuple[int, int]:
    """Meeting: the lowest other tier, up to the one just above, that lines up with his own."""
    coords = (*boxes, hatch)
    here, reached = pick(coords, tier - 1), tier
    for other in range(len(coords), 0, -1):
        if (coords[other - 1] == here) & (other != tier) & (other - 1 <= tier):
            reached = other
    return reached, outcome(tier, reached, len(coords))


@narrow
def outcome(tier: int, reached: int, roof: int) -> int:
    if reached > tier:
        return WON if reached == roof else _CLIMBED
    return _STAYED if reached == tier else _FELL_ONE + (tier - reached - 1)


def screen(setup: Setup, state: State) -> State:
    """The calculator hides nothing."""
    return state


def useful(setup: Setup, state: State) -> tuple[bool, ...]:
    return recall(_allowed_keys, state.speeds)


def _allowed_keys(speeds: PerTier) -> tuple[bool, ...]:
    return (True, *each(_can_sow, speeds))


def _can_sow(tier: int, speed: int) -> bool:
    return speed > 0
