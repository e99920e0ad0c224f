"""An episode so far: the start, and what each move did."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import Generic

from cylinder_envs.core.game import Game
from cylinder_envs.core.rules import WON
from cylinder_envs.core.state import State
from cylinder_envs.render.view import View


class Trail(Generic[State]):
    """Plays actions through a game's rules and keeps every state on the way."""

    def __init__(
        self,
        game: Game[State],
        start: State,
        actions: Iterable[int] = (),
        pressed: Iterable[int] = (),
    ) -> None:
        self.game = game
        self.states = [start]
        self.actions: list[int] = []
        """As the player chose them."""
        self.pressed: list[int] = []
        """The same, but where a sticky key was pressed again instead."""
        self.events: list[int] = []
        for action, key in zip_longest(actions, pressed):
            self.play(action, key)

    @property
    def state(self) -> State:
        return self.states[-1]

    @property
    def won(self) -> bool:
        return self.events[-1:] == [WON]

    def play(self, action: int, pressed: int | None = None) -> None:
        pressed = action if pressed is None else pressed
        state, event = self.game.rules.move(self.game.setup, self.state, pressed)
        self.states.append(state)
        self.actions.append(action)
        self.pressed.append(pressed)
        self.events.append(event)

    def unfold(self) -> Iterator["Trail[State]"]:
        """The episode again: at its start, and after each move. One trail grows throughout."""
        again = Trail(self.game, self.states[0])
        yield again
        for action, pressed in zip(self.actions, self.pressed, strict=True):
            again.play(action, pressed)
            yield again


def view_of(game: Game[State]) -> View:
    """The game's own view, which is told of sticky keys if there are any."""
    if not game.sticky_keys.chance:
        return game.view()
    from cylinder_envs.render.slips import SlipView  # loads Pillow

    names = [game.arrows.get(action, f"key {key}") for action, key in enumerate(game.keys)]
    return SlipView(game.view(), names)
