"""Reads a ladder start as people type it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cylinder_envs.ladder.rules import MAX_SPEED_SUM, PerTier, State
from cylinder_envs.support.errors import CylinderError, one_of, quoted, whole_number

_COUNTS = {2: "two", 3: "three", 4: "four", 5: "five", 6: "six"}


def read_start(start: Any, tiers: int, ring: int) -> State:
    if isinstance(start, State):
        start = start._asdict()
    fields = start if isinstance(start, Mapping) else _read_display(start, tiers, ring)
    for name in fields:
        one_of("start field", name, State._fields)
    return State(
        speeds=_per_tier("speeds", fields.get("speeds"), tiers, 0, MAX_SPEED_SUM),
        coords=_per_tier("coords", fields.get("coords"), tiers, 1, ring),
        tier=whole_number("The start's tier", fields.get("tier", 1), 1, tiers),
    )


def _read_display(start: Any, tiers: int, ring: int) -> dict[str, list[int]]:
    # A float is what `start = 143.4398` gives in Python, TOML or JSON.
    text = "".join(str(start).split()) if isinstance(start, str | float) else ""
    if shown := re.fullmatch(rf"([0-9]{{0,{tiers}}})[.,]([1-9]{{{tiers}}})", text):
        return {"speeds": [*map(int, shown[1].zfill(tiers))], "coords": [*map(int, shown[2])]}
    listed = "-".join(["[0-9]{1,2}"] * tiers)
    if shown := re.fullmatch(rf"({listed})[.,]({listed})", text):
        speeds, coords = ([*map(int, part.split("-"))] for part in shown.groups())
        return {"speeds": speeds, "coords": coords}
    speeds, coords = [0, 1, 4, 3, 2, 2][:tiers], [min(c, ring) for c in (4, 3, 9, 8, 1, 2)][:tiers]
    example = f"{''.join(map(str, speeds[1:]))}.{''.join(map(str, coords))}"
    raise CylinderError(
        f"Cannot read the start {quoted(start)}. Give up to {_COUNTS[tiers]} speeds, a point and "
        f"{_COUNTS[tiers]} coordinates from 1 to {ring}, as in '{example}', or "
        f'{{"speeds": {speeds}, "coords": {coords}, "tier": 1}}, which allows speeds above 9.'
    )


def _per_tier(name: str, values: Any, tiers: int, low: int, high: int) -> PerTier:
    if isinstance(values, np.ndarray):
        values = values.tolist()
    if not isinstance(values, Sequence) or isinstance(values, str) or len(values) != tiers:
        raise CylinderError(
            f"The start's {name} must be {_COUNTS[tiers]} numbers from {low} to {high}, not "
            f"{quoted(values)}."
        )
    return tuple(whole_number(f"Each of the start's {name}", v, low, high) for v in values)
