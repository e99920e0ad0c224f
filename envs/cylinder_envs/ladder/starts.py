"""Reads a ladder start as people type it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from cylinder_envs.ladder.rules import MAX_SPEED_SUM, RING, TIERS, PerTier, State
from cylinder_envs.support.errors import CylinderError, one_of, quoted, whole_number

PUBLISHED_START = "2222.2222"

_DISPLAY = re.compile(r"([0-9]{0,4})[.,]([1-9]{4})")
_FORMS = (
    "Give up to four speeds, a point and four coordinates from 1 to 9, as in '143.4398', or "
    '{"speeds": [0, 1, 4, 3], "coords": [4, 3, 9, 8], "tier": 1}, which allows speeds above 9.'
)


def read_start(start: Any) -> State:
    if isinstance(start, State):
        start = start._asdict()
    if isinstance(start, Mapping):
        return _from_fields(start)
    # A float is what `start = 143.4398` gives in Python, TOML or JSON.
    shown = (
        _DISPLAY.fullmatch("".join(str(start).split())) if isinstance(start, str | float) else None
    )
    if not shown:
        raise CylinderError(f"Cannot read the start {quoted(start)}. {_FORMS}")
    speeds, coords = shown[1].zfill(TIERS), shown[2]
    return _from_fields({"speeds": [*map(int, speeds)], "coords": [*map(int, coords)]})


def _from_fields(fields: Mapping[str, Any]) -> State:
    for name in fields:
        one_of("start field", name, State._fields)
    return State(
        speeds=_per_tier("speeds", fields.get("speeds"), 0, MAX_SPEED_SUM),
        coords=_per_tier("coords", fields.get("coords"), 1, RING),
        tier=whole_number("The start's tier", fields.get("tier", 1), 1, TIERS),
    )


def _per_tier(name: str, values: Any, low: int, high: int) -> PerTier:
    if isinstance(values, np.ndarray):
        values = values.tolist()
    if not isinstance(values, Sequence) or isinstance(values, str) or len(values) != TIERS:
        raise CylinderError(
            f"The start's {name} must be four numbers from {low} to {high}, not {quoted(values)}."
        )
    a, b, c, d = (whole_number(f"Each of the start's {name}", v, low, high) for v in values)
    return a, b, c, d
