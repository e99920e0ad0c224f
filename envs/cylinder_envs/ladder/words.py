"""The ladder in words."""

from functools import partial

from cylinder_envs.core.narrator import Narrator
from cylinder_envs.ladder.rules import State

_RULES = """\
You are climbing a cylinder with {tiers} tiers, numbered from 1 at the bottom. Above tier {tiers} \
is the roof. Each tier is a ring of positions 1 to {ring}, and holds one box that has a position \
and a speed. You ride in the box of your tier. The roof has a hatch that always stays at position \
{ring}. You win when you reach the roof.

A move is one key from 0 to {tiers}. These things then happen in order.
1. Sowing. Key 0 leaves the speeds as they are. Any other key k sets the speed of tier k to 0, and \
deals what it had to the tiers above it, one unit each: first to tier k+1, then to k+2, and so on. \
After tier {tiers} comes tier 1, and tier k gets a unit too whenever the deal comes round to it. \
If the speed of tier k is already 0, the move is wasted and nothing happens at all, not even steps \
2 and 3.
2. Running. Every box adds its new speed to its position. After position {ring} comes position 1.
3. Meeting. Look at every tier below yours, and at the one tier just above yours. On tier {tiers}, \
the one above is the roof with its hatch. If any of them now has the same position as your box, \
you go to the lowest of those. So a fall comes before a climb. If none has, you stay."""


def narrator(tiers: int, ring: int) -> Narrator:
    return Narrator(_RULES.format(tiers=tiers, ring=ring), partial(_describe, ring))


def _describe(ring: int, state: State) -> str:
    boxes = list(enumerate(zip(state.coords, state.speeds, strict=True), 1))
    lines = [f"Tier {tier}: position {coord}, speed {speed}." for tier, (coord, speed) in boxes]
    place = "the roof" if state.tier > len(boxes) else f"tier {state.tier}"
    return "\n".join([*lines, f"Roof: hatch at position {ring}.", f"You are on {place}."])
