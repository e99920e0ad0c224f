"""A game as three values: its world, its observation and its reward.

Each is equal to another if the same options made it. So work that needs only a world, as solving
does, is shared by every way to observe and reward that world.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, Generic, NamedTuple

import numpy as np
from gymnasium import spaces

from cylinder_envs.core.game import Game
from cylinder_envs.core.key_display import KeyDisplay, key_display, no_display
from cylinder_envs.core.rules import Numbering, Observer, Rules
from cylinder_envs.core.state import State, unflatten
from cylinder_envs.core.sticky import SHOW_PRESSED


@dataclass(frozen=True)
class World(Generic[State]):
    """All that decides how play goes."""

    game_class: type[Game[State]]
    options: Mapping[str, Any] = field(hash=False)

    rules: Rules[State] = field(compare=False, repr=False)
    setup: tuple[Any, ...] = field(compare=False, repr=False)
    starts: range
    sticky: float
    action_count: int = field(compare=False)
    numbering: Numbering[State] | None = field(compare=False, repr=False)
    moves_at_least: Callable[[Any], Any] = field(compare=False, repr=False)
    field_type: type[np.integer[Any]] | None = field(compare=False, repr=False)
    hides_state: bool = field(compare=False)
    is_one_world: bool = field(compare=False)
    constants: Any = field(hash=False, repr=False)
    """The setup in a form that compares, in case a game has left one of its options unsaid."""

    @property
    def dynamics(self) -> dict[str, Any]:
        """The options that decide what follows from a given start."""
        chosen = self.game_class.start_options
        return {name: value for name, value in self.options.items() if name not in chosen}

    def start_at(self, number: int) -> State:
        return self.rules.start_at(self.setup, number)

    def move(self, state: State, action: int) -> tuple[State, int]:
        return self.rules.move(self.setup, state, action)

    def screen(self, state: State) -> Any:
        return self.rules.screen(self.setup, state)

    def blank_state(self) -> State:
        """A state of the right type and shape, with every field zero."""
        return unflatten(repeat(0), self.start_at(self.starts.start))


@dataclass(frozen=True)
class Observation:
    """What a policy is shown."""

    kind: str
    aids: Mapping[str, Any] = field(hash=False)
    reveal: bool | None
    """Whether hidden state is shown. None if the world hides nothing."""
    shows_pressed: bool

    observer: Observer = field(compare=False, repr=False)
    """With its setup filled in."""
    display: KeyDisplay = field(compare=False, repr=False)

    @property
    def space(self) -> "spaces.Box | spaces.Discrete[Any]":
        return self.display.space

    @property
    def options(self) -> dict[str, Any]:
        reveal = {} if self.reveal is None else {"reveal": self.reveal}
        return {"observation": self.kind, **self.aids, **reveal}

    def shows_past(self, world: World) -> bool:
        """Whether one state can look different. Only a key that can stick is part of a state."""
        return self.observer.note is not None or (self.shows_pressed and not world.sticky)

    def __str__(self) -> str:
        """Such as 'features, history 7'."""
        aids = [name if v is True else f"{name} {v}" for name, v in self.aids.items() if v]
        extras = ["hidden state"] * bool(self.reveal) + ["pressed key"] * self.shows_pressed
        return ", ".join([self.kind, *aids, *extras])


@dataclass(frozen=True)
class Reward:
    name: str
    payoffs: tuple[float, ...]
    """The reward for each event."""


class Parts(NamedTuple):
    world: World
    observation: Observation
    reward: Reward


def parts_of(game: Game) -> Parts:
    """An option that neither the observation nor the reward takes is the world's."""
    options, observer = dict(game.options), game.observer
    reward = Reward(options.pop("reward"), game.payoffs)
    kind, (sticky, shows_pressed) = options.pop("observation"), game.sticky_keys
    if SHOW_PRESSED in game.sticky_keys.options:
        del options[SHOW_PRESSED]
    space = observer.space
    observation = Observation(
        kind=kind,
        shows_pressed=shows_pressed,
        display=key_display(kind, space, len(game.keys)) if shows_pressed else no_display(space),
        aids={name: options.pop(name) for name in game.aids if name in options},
        reveal=options.pop("reveal", False) if game.hides_state else None,
        observer=observer._replace(setup=game.setup) if observer.setup is None else observer,
    )
    world = World(
        game_class=type(game),
        options=options,
        rules=game.rules,
        setup=game.setup,
        starts=game.starts,
        sticky=sticky,
        moves_at_least=game.moves_at_least,
        field_type=game.field_type,
        action_count=len(game.keys),
        numbering=game.numbering,
        hides_state=game.hides_state,
        is_one_world=game.is_one_world,
        constants=_comparable(game.setup),
    )
    return Parts(world, observation, reward)


def _comparable(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    return tuple(map(_comparable, value)) if isinstance(value, tuple) else value
