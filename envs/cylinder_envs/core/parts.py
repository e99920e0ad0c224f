"""A game as three values: its world, its observation and its reward.

Each is equal to another if the same options made it, and for a world also the same rules. So work
that needs only a world, as solving does, is shared by every way to observe and reward that world,
and is done again once the rules are edited.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any, Generic, NamedTuple

import numpy as np
from gymnasium import spaces

from cylinder_envs.core.bytecode import summary_of
from cylinder_envs.core.game import Game
from cylinder_envs.core.key_display import KeyDisplay, key_display, no_display
from cylinder_envs.core.primitives import recall
from cylinder_envs.core.reach import Reach, digest_of
from cylinder_envs.core.rules import Numbering, Observer, Rules
from cylinder_envs.core.snapshot import recompile_edited, snapshot
from cylinder_envs.core.state import State, unflatten
from cylinder_envs.core.sticky import SHOW_PRESSED
from cylinder_envs.support.errors import CylinderError


@dataclass(frozen=True)
class World(Generic[State]):
    """All that decides how play goes. Later edits do not reach its rules or its numbering."""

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
    constants: str = field(repr=False)
    """A digest of the setup, in case a game has left one of its options unsaid."""
    rules_digest: str = field(repr=False)
    bound_digest: str = field(repr=False)
    """That of `moves_at_least`."""
    originals: tuple[Rules[State], Numbering[State] | None] = field(compare=False, repr=False)
    """The rules and the numbering as the game gave them."""

    def __getstate__(self) -> dict[str, Any]:
        """Pickle finds a function by its name, which leads to the original."""
        return vars(self) | {"rules": None, "numbering": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        reach = Reach(state["originals"])
        rules, numbering = snapshot(reach)
        vars(self).update(state, rules=rules, numbering=numbering, rules_digest=reach.digest)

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


def world_options(game: Game) -> dict[str, Any]:
    """The options that neither the observation nor the reward takes."""
    others = {"observation", "reward", SHOW_PRESSED, *game.aids, *["reveal"] * game.hides_state}
    return {name: value for name, value in game.options.items() if name not in others}


def parts_of(game: Game) -> Parts:
    """It reads all the code of the rules, so call it once for a game and not for each episode."""
    options, observer = game.options, game.observer
    reward = Reward(options["reward"], game.payoffs)
    kind, (sticky, shows_pressed) = options["observation"], game.sticky_keys
    space = observer.space
    observation = Observation(
        kind=kind,
        shows_pressed=shows_pressed,
        display=key_display(kind, space, len(game.keys)) if shows_pressed else no_display(space),
        aids={name: options[name] for name in game.aids if name in options},
        reveal=options.get("reveal", False) if game.hides_state else None,
        observer=observer._replace(setup=game.setup) if observer.setup is None else observer,
    )
    played, setup = Reach((game.rules, game.numbering)), Reach(game.setup)
    shown = Reach((observer.write, observer.reveal, observer.note, observer.setup))
    for reach in (played, setup, shown):
        _require_repeatable(type(game).__name__, reach)
        recompile_edited(reach)
    recall.cache_clear()  # type: ignore[attr-defined]  # a rule may have been edited since
    rules, numbering = snapshot(played)
    world = World(
        game_class=type(game),
        options=world_options(game),
        rules=rules,
        setup=game.setup,
        starts=game.starts,
        sticky=sticky,
        moves_at_least=game.moves_at_least,
        field_type=game.field_type,
        action_count=len(game.keys),
        numbering=numbering,
        hides_state=game.hides_state,
        is_one_world=game.is_one_world,
        constants=setup.digest,
        rules_digest=played.digest,
        bound_digest=digest_of(type(game).moves_at_least),
        originals=played.value,
    )
    return Parts(world, observation, reward)


def _require_repeatable(game: str, reach: Reach) -> None:
    """Every exact figure counts on the same state and key always giving the same next state."""
    if reach.random:
        raise CylinderError(
            f"The rules of {game} draw random numbers: {reach.random[0]}. The only chance in a "
            "Game is which start is dealt. For a game of chance, give its probabilities to "
            "cylinder_envs.TabularEnv."
        )
    for function in reach.functions:
        for effect in summary_of(function.__code__).effects:
            raise CylinderError(
                f"The rules of {game} may not repeat: {function.__name__} {effect}. Keep all that "
                "changes in the state, and import at the top of the file."
            )
