"""A game in words. A narrator is handed screens and never a state, so he can tell no secret."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Narrator(NamedTuple):
    rules: str
    """All that perfect play takes to know, with what each key does."""
    describe: Callable[[Any], str]
    """A screen in words."""


def describe_fields(screen: Any) -> str:
    names = getattr(screen, "_fields", None) or range(1, len(screen) + 1)
    return "\n".join(f"{name}: {value}" for name, value in zip(names, screen, strict=True))
