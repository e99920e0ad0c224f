"""The ladder's rules. Tiers, coordinates and keys are numbered as on the calculator."""

from enum import IntEnum
from typing import NamedTuple

from cylinder_envs import game
from cylinder_envs.primitives import pick

TIERS = 4
ROOF = 5
RING = 9
HATCH = 9

PerTier = tuple[int, int, int, int]


class Setup(NamedTuple):
    speed_sum: int


class State(NamedTuple):
    """Each tier's box, lowest first, and the climber's tier: 5 once he is on the roof."""

    speeds: PerTier
    coords: PerTier
    tier: int


class Event(IntEnum):
    WON = game.WON
    STAYED = 1
    CLIMBED = 2
    REFUSED = 3
    FELL_ONE = 4
    FELL_TWO = 5
    FELL_THREE = 6


def move(setup: Setup, state: State, key: int) -> tuple[State, Event]:
    speeds, coords, tier = state
    if key != 0:
        if pick(speeds, key - 1) == 0:
            return state, Event.REFUSED
        speeds = sow(speeds, key)
    coords = run(coords, speeds)
    reached = meet(coords, tier)
    return State(speeds, coords, reached), outcome(tier, reached)


def sow(speeds: PerTier, key: int) -> PerTier:
    """Empty tier `key`'s speed and deal it out unit by unit, from the next tier up and round."""
    hand = pick(speeds, key - 1)
    s1, s2, s3, s4 = speeds
    # Tier t is passed over (t - key - 1) % 4 times, and from then on gets every fourth unit.
    return (
        (0 if key == 1 else s1) + (hand + 3 - (0 - key) % TIERS) // TIERS,
        (0 if key == 2 else s2) + (hand + 3 - (1 - key) % TIERS) // TIERS,
        (0 if key == 3 else s3) + (hand + 3 - (2 - key) % TIERS) // TIERS,
        (0 if key == 4 else s4) + (hand + 3 - (3 - key) % TIERS) // TIERS,
    )


def run(coords: PerTier, speeds: PerTier) -> PerTier:
    """Move every box right by its speed, from 9 round to 1."""
    c1, c2, c3, c4 = coords
    s1, s2, s3, s4 = speeds
    return (
        (c1 + s1 - 1) % RING + 1,
        (c2 + s2 - 1) % RING + 1,
        (c3 + s3 - 1) % RING + 1,
        (c4 + s4 - 1) % RING + 1,
    )


def meet(coords: PerTier, tier: int) -> int:
    """The lowest other tier, up to the one just above the climber, that lines up with him."""
    places = (coords[0], coords[1], coords[2], coords[3], HATCH)
    here = pick(places, tier - 1)
    for other in range(1, tier + 2):
        if other != tier and pick(places, other - 1) == here:
            return other
    return tier


def outcome(tier: int, reached: int) -> Event:
    drop = tier - reached
    if drop == 0:
        return Event.STAYED
    if drop < 0:
        return Event.WON if reached == ROOF else Event.CLIMBED
    return Event.FELL_ONE if drop == 1 else Event.FELL_TWO if drop == 2 else Event.FELL_THREE


def screen(setup: Setup, state: State) -> State:
    """The calculator hides nothing."""
    return state


def useful(setup: Setup, state: State) -> tuple[bool, ...]:
    s1, s2, s3, s4 = state.speeds
    return True, s1 > 0, s2 > 0, s3 > 0, s4 > 0
