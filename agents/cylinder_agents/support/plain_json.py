"""Figures as strict JSON, which has no infinity."""

import math
from typing import Any


def without_infinities(value: Any) -> Any:
    """The same dicts and lists, with None for each number that is not finite."""
    if isinstance(value, dict):
        return {name: without_infinities(part) for name, part in value.items()}
    if isinstance(value, list | tuple):
        return [without_infinities(part) for part in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
