"""The class that a game's author writes. It turns options into rules and an observer."""

import inspect
import json
from collections.abc import Mapping
from contextlib import suppress
from enum import IntEnum
from functools import cached_property, partial
from typing import Any, ClassVar, Generic

import numpy as np
from numpy.typing import NDArray

from cylinder_envs.core.grid import Grid
from cylinder_envs.core.narrator import Narrator, describe_fields
from cylinder_envs.core.observers import observer_of_fields
from cylinder_envs.core.rules import WON, Numbering, Observer, Rules, Screen, Setup
from cylinder_envs.core.state import State
from cylinder_envs.core.sticky import StickyKeys
from cylinder_envs.render.view import View
from cylinder_envs.support.errors import CylinderError, one_of, quoted

OBSERVATIONS = ("features", "raw", "index")
PIXELS = "pixels"
REWARDS = ("moves", "sparse", "shaped")


class PlainEvent(IntEnum):
    WON = WON
    MOVED = 1


class Game(Generic[State, Setup, Screen]):
    """A game with its options settled. The constructor's keywords are the env's options.

    A subclass needs `keys`, `rules`, `starts` and `screen_sizes`. The rest is optional:

    - For options, give `__init__` keywords, and pass `**options` on. Put their values in
      `self.setup` and `self.options`.
    - For a shaped reward, give `events`, in which WON is 0, and `shaped_rewards`.
    - For other observations, set `observer` in place of `screen_sizes`.
    - For hidden state, set `hides_state`. The `optimal` agent then plans over beliefs.
    - For play in text, write the rules and what each key does in the class's docstring.
    - For millions of states, exact scores from a table, or ValueLearning, set `numbering`.
    - For starts that are never dealt, or are typed another way, write `read_start` and
      `write_start`.
    - For pictures, write `view`. The drawing classes are not public, and may change.
    - For mypy to check that the rules agree, subclass `Game[State, Setup, Screen]`.

    To test a game, compare `gymnasium.make_vec` in its default and its "sync" mode.
    """

    keys: tuple[str, ...]
    """The name of each action."""
    arrows: ClassVar[Mapping[int, str]] = {}
    """The arrow key for each action that has one."""
    events: ClassVar[type[IntEnum]] = PlainEvent
    shaped_rewards: ClassVar[Mapping[int, float]] = {WON: 1.0}
    draws_pixels: ClassVar[bool] = False
    """Whether its own observers include one for pixels. `screen_sizes` gives one anyway."""
    aids: ClassVar[tuple[str, ...]] = ()
    """The options that change the features, and nothing else."""
    start_options: ClassVar[tuple[str, ...]] = ()
    """The options that choose which starts are dealt, and nothing else."""
    start_advice: ClassVar[str] = ""
    """A sentence for error messages that says how to have other starts dealt."""
    file_options: ClassVar[tuple[str, ...]] = ()
    """The options whose value is text that may be a path."""
    refused_options: ClassVar[tuple[str, ...]] = ()
    """The options of a base class that this game refuses."""
    region_field: ClassVar[str] = ""
    """The field of the state that says where the player is, by which a diagnosis divides a loss."""

    field_type: ClassVar[type[np.integer[Any]] | None] = None
    """An integer type that holds every field of a state. The narrower, the faster the batch."""

    rules: Rules[State, Setup, Screen]
    setup: Setup = ()  # type: ignore[assignment]
    starts: range
    """The start numbers that are dealt, all equally likely."""
    observer: Observer[State, Any, Screen]
    screen_sizes: tuple[int, ...] = ()
    """How many values each field of the screen can take. With these, `observer` is made for it."""
    numbering: Numbering[State, Setup] | None = None
    hides_state: bool = False
    """The raw observation lists the screen's fields. If a game hides part of its state, it also
    takes `reveal=True`, and then the raw observation lists the state's fields."""
    is_one_world: bool = True
    """Whether a player can know all the hidden states beforehand, and so plan over them."""
    is_held_out: bool = False
    """Whether these starts are kept for testing, so that nothing may be trained on them."""
    sticky_keys: StickyKeys = StickyKeys()
    """Set by the registry, which takes these options on behalf of every game."""
    built_at: int = 0
    """Set by the registry, to tell a move limit that a user gives from the id's own."""
    options: dict[str, Any]
    """The options that make this game again, as JSON values that refer to no file."""

    def __init__(self, observation: str = "features", reward: str = "moves") -> None:
        kinds = (*OBSERVATIONS, PIXELS) if self.draws_pixels or self.screen_sizes else OBSERVATIONS
        self.options = {
            "observation": one_of("observation", observation, kinds),
            "reward": one_of("reward", reward, REWARDS),
        }
        if self.screen_sizes:
            self.observer = observer_of_fields(observation, self.screen_sizes)

    @classmethod
    def scaled_move_limit(cls, usual: int, options: Mapping[str, Any]) -> int:
        """The move limit under these options, as a user gave them. `usual` is the id's own."""
        return usual

    @classmethod
    def still_applying(cls, trained: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        """Those of the options that an agent was trained with that still apply beside `given`."""
        return {name: value for name, value in trained.items() if name not in cls.refused_options}

    @property
    def payoffs(self) -> tuple[float, ...]:
        """The reward for each event."""
        events = range(len(self.events))
        tables = {"moves": dict.fromkeys(events, -1.0), "sparse": {WON: 1.0}}
        table = tables.get(self.options["reward"], self.shaped_rewards)
        return tuple(table.get(event, 0.0) for event in events)

    def start_at(self, number: int) -> State:
        return self.rules.start_at(self.setup, number)

    def deal(self, random_number: int) -> State:
        """The start that a random number gives."""
        return self.start_at(self.starts[random_number % len(self.starts)])

    def start_for(self, start: Any, random_number: int) -> State:
        """The chosen start, or a dealt one if that is None."""
        return self.deal(random_number) if start is None else self.read_start(start, random_number)

    def key_name(self, action: int) -> str:
        arrow = f" ({self.arrows[action]})" if action in self.arrows else ""
        return self.keys[action] + arrow

    def read_start(self, start: Any, random_number: int = 0) -> State:
        """The state that a user means, checked. The random number deals whatever they left open.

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

    def moves_at_least(self, numbers: NDArray[Any]) -> NDArray[Any]:
        """For numbered states, a bound on the moves to a win that speeds up a search.

        It must be 1 where a move wins, and no move may lower it by more than 1.
        """
        return np.ones_like(numbers)

    def state_grid(self) -> Grid | None:
        """Where each state lies on a map, if the game has one."""
        return None

    def narrator(self) -> Narrator:
        """The game in words. By default its rules are its class's docstring."""
        rules = inspect.getdoc(type(self))
        if not rules or rules == inspect.getdoc(Game):
            raise CylinderError(
                f"To be played in text, {type(self).__name__} needs a docstring with its rules."
            )
        return Narrator(rules, describe_fields)

    def view(self) -> View:
        from cylinder_envs.render.plain import PlainView  # loads Pillow

        key_names = [self.key_name(action) for action in range(len(self.keys))]
        screen_of = partial(self.rules.screen, self.setup)
        return PlainView(type(self).__name__, self.keys, key_names, self.events, screen_of)
