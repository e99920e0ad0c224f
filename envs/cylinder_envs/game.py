"""What a game supplies to get both envs, the solvers, training and recordings.

A *state* is a NamedTuple of ints and tuples of ints. A *setup* is a NamedTuple of the constants
that options decide. A *screen* is as much of a state as the player sees.

The functions in `Rules`, `Observer` and `Numbering` take the setup first. The single env calls
them as plain Python; the batched env and the solvers compile the very same functions, so they
keep to the Python that Numba understands.
"""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Protocol, TypeAlias

from gymnasium import spaces
from numpy.typing import NDArray

from cylinder_envs.errors import CylinderError, one_of, quoted
from cylinder_envs.fields import State

if TYPE_CHECKING:
    from cylinder_envs.render.canvas import Canvas
    from cylinder_envs.trail import Trail

WON = 0
"""The event that ends an episode. A game numbers its other events from 1."""

NO_ACTION = -1
"""Stands for both the action and the event when an episode's first screen is noted."""

OBSERVATIONS = ("features", "raw", "index")
REWARDS = ("moves", "sparse", "shaped")

Notes: TypeAlias = bytearray
"""What the player has noted down in this episode. Compiled code gets an array of bytes."""

Row: TypeAlias = NDArray[Any]
"""One observation to fill in: flat, and all zeros to begin with."""


class Rules(NamedTuple):
    """How a game is played."""

    start_at: Callable[[Any, int], Any]
    """(setup, start number) -> state. All chance is in the choice of that number."""
    move: Callable[[Any, Any, int], tuple[Any, int]]
    """(setup, state, action) -> the next state and the event. Defined for every action."""
    screen: Callable[[Any, Any], Any]
    """(setup, state) -> screen."""
    useful: Callable[[Any, Any], tuple[bool, ...]]
    """(setup, screen) -> the action mask."""


class Observer(NamedTuple):
    """How screens become observations. Only `reveal` is ever handed a state."""

    space: spaces.Box | spaces.Discrete[Any]
    write: Callable[[Any, Any, Notes, Row], None] | None = None
    """(setup, screen, notes, row). A Discrete observation goes in `row[0]`."""
    reveal: Callable[[Any, Any, Row], None] | None = None
    """(setup, state, row), for users who ask to see what is hidden."""
    note: Callable[[Any, Any, Notes, int, int], int] | None = None
    """(setup, screen, notes, action, event) -> the event, refined if the notes tell more."""
    notes_size: int = 0


class Numbering(NamedTuple):
    """Start numbers that run on over all states, which let a large game be solved into a table."""

    size: int
    """`start_at` gives every state still in play a number from 0 to size - 1. Won ones follow."""
    number_of: Callable[[Any, Any], int]
    """(setup, state) -> its number."""


class View(Protocol):
    """How a game looks, given the episode so far."""

    def screen(self, trail: "Trail[Any]") -> str:
        """As text, only what the player sees."""
        ...

    def text(self, trail: "Trail[Any]") -> str: ...

    def picture(self, trail: "Trail[Any]", possible: Sequence[Any] = ()) -> "Canvas":
        """`possible` are the states that the player cannot tell from his own."""
        ...

    def animate(self, trail: "Trail[Any]") -> Iterator[tuple["Canvas", int]]:
        """Frames that show the last move happen, each with its duration in milliseconds."""
        ...


class PlainEvent(IntEnum):
    WON = WON
    MOVED = 1


class Game(Generic[State]):
    """A game with its options settled. The constructor's keywords are the env's options."""

    keys: ClassVar[tuple[str, ...]]
    """The name of each action."""
    arrows: ClassVar[Mapping[int, str]] = {}
    """The arrow key for each action that has one."""
    events: ClassVar[type[IntEnum]] = PlainEvent
    shaped_rewards: ClassVar[Mapping[int, float]] = {WON: 1.0}
    aids: ClassVar[tuple[str, ...]] = ()
    """The options that change the features, and nothing else."""

    rules: Rules
    setup: tuple[Any, ...] = ()
    starts: range
    """The start numbers that are dealt, all equally likely."""
    observer: Observer
    screen_sizes: tuple[int, ...] = ()
    """How many values each field of the screen can take. With these, `observer` is made for it."""
    numbering: Numbering | None = None
    hides_state: bool = False
    """The raw observation lists the screen's fields. If a game hides part of its state, it also
    takes `reveal=True`, and then the raw observation lists the state's fields."""
    is_one_world: bool = True
    """Whether a player can know all the hidden states beforehand, and so plan over them."""
    is_held_out: bool = False
    """Whether these starts are kept for testing, so that nothing may be trained on them."""
    options: dict[str, Any]
    """The options that make this game again, as JSON values that refer to no file."""

    def __init__(self, observation: str = "features", reward: str = "moves") -> None:
        self.options = {
            "observation": one_of("observation", observation, OBSERVATIONS),
            "reward": one_of("reward", reward, REWARDS),
        }
        if self.screen_sizes:
            from cylinder_envs.observers import observer_of_fields

            self.observer = observer_of_fields(observation, self.screen_sizes)

    @property
    def payoffs(self) -> tuple[float, ...]:
        """The reward for each event."""
        events = range(len(self.events))
        tables = {"moves": dict.fromkeys(events, -1.0), "sparse": {WON: 1.0}}
        table = tables.get(self.options["reward"], self.shaped_rewards)
        return tuple(table.get(event, 0.0) for event in events)

    def start_at(self, number: int) -> State:
        state: State = self.rules.start_at(self.setup, number)
        return state

    def deal(self, luck: int) -> State:
        """The start that a random number gives."""
        return self.start_at(self.starts[luck % len(self.starts)])

    def start_for(self, start: Any, luck: int) -> State:
        """The chosen start, or a dealt one if that is None."""
        return self.deal(luck) if start is None else self.read_start(start, luck)

    def key_name(self, action: int) -> str:
        arrow = f" ({self.arrows[action]})" if action in self.arrows else ""
        return self.keys[action] + arrow

    def read_start(self, start: Any, luck: int = 0) -> State:
        """The state that a user means, checked. `luck` deals whatever they left open.

        Unless a game knows better, that is one of its dealt starts, given by its fields.
        """
        like: Any = self.deal(0)
        with suppress(KeyError, TypeError):
            state = type(like)(**start) if isinstance(start, Mapping) else type(like)(*start)
            return self._dealt[tuple(tuple(v) if isinstance(v, list) else v for v in state)]
        raise CylinderError(
            f"{quoted(start)} is none of the game's starts, which look like "
            f"{json.dumps(self.write_start(like))}."
        )

    @cached_property
    def _dealt(self) -> dict[tuple[Any, ...], State]:
        return {state: state for state in map(self.start_at, self.starts)}

    def write_start(self, state: State) -> Any:
        """A JSON value from which `read_start` gives `state` back."""
        fields: dict[str, Any] = state._asdict()  # type: ignore[attr-defined]
        return {name: list(v) if isinstance(v, tuple) else v for name, v in fields.items()}

    def view(self) -> View:
        from cylinder_envs.render.plain import PlainView

        return PlainView()
