"""The functions that a game supplies to get both envs, the solvers, training and recordings.

A *state* is a NamedTuple of ints and tuples of ints. A *setup* is a tuple of the constants that
options decide. A *screen* is as much of a state as the player sees.

Every function takes a setup first. The single env calls them as plain Python; the batched env and
the solvers compile the very same functions, so they keep to the Python that Numba understands.
"""

from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeAlias

from gymnasium import spaces
from numpy.typing import NDArray
from typing_extensions import TypeVar

from cylinder_envs.core.state import State

Setup = TypeVar("Setup", bound=tuple[Any, ...], default=Any)
Screen = TypeVar("Screen", bound=tuple[Any, ...], default=Any)

WON = 0
"""The event that ends an episode. A game numbers its other events from 1."""

NO_ACTION = -1
"""Stands for both the action and the event when an episode's first screen is noted."""

Notes: TypeAlias = bytearray
"""What the player has noted down in this episode. Compiled code gets an array of bytes."""

Row: TypeAlias = NDArray[Any]
"""One observation to fill in: in its space's shape, and all zeros to begin with."""


class Rules(NamedTuple, Generic[State, Setup, Screen]):
    """How a game is played."""

    start_at: Callable[[Setup, int], State]
    """The start with this number. The choice of the number is the only chance in a game."""
    move: Callable[[Setup, State, int], tuple[State, int]]
    """The next state after an action, and the event. Defined for every action."""
    screen: Callable[[Setup, State], Screen]
    useful: Callable[[Setup, Screen], tuple[bool, ...]]
    """The action mask."""


class Observer(NamedTuple, Generic[State, Setup, Screen]):
    """How screens become observations. Only `reveal` is ever handed a state."""

    space: "spaces.Box | spaces.Discrete[Any]"
    write: Callable[[Setup, Screen, Notes, Row], None] | None = None
    """A Discrete observation goes in `row[0]`."""
    reveal: Callable[[Setup, State, Row], None] | None = None
    """For users who ask to see what is hidden."""
    note: Callable[[Setup, Screen, Notes, int, int], int] | None = None
    """Takes the action and its event last, and gives the event, refined if the notes tell more."""
    notes_size: int = 0
    setup: Setup | None = None
    """What these functions take first, if that is not the game's own setup."""


class Numbering(NamedTuple, Generic[State, Setup]):
    """Start numbers that run on over all states, which let a large game be solved into a table."""

    size: int
    """`start_at` gives every state still in play a number from 0 to size - 1. Won ones follow."""
    number_of: Callable[[Setup, State], int]
