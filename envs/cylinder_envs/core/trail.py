"""An episode so far: the start, and what each move did."""

from collections.abc import Iterable, Iterator
from typing import Generic

from cylinder_envs.core.game import Game
from cylinder_envs.core.rules import WON
from cylinder_envs.core.state import State


class Trail(Generic[State]):
    """Plays actions through a game's rules and keeps every state on the way."""

    def __init__(self, game: Game[State], start: State, actions: Iterable[int] = ()) -> None:
        self.game = game
        self.states = [start]
        self.actions: list[int] = []
        self.events: list[int] = []
        for action in actions:
            self.play(action)

    @property
    def state(self) -> State:
        return self.states[-1]

    @property
    def won(self) -> bool:
        return self.events[-1:] == [WON]

    def play(self, action: int) -> None:
        state, event = self.game.rules.move(self.game.setup, self.state, action)
        self.states.append(state)
        self.actions.append(action)
        self.events.append(event)

    def unfold(self) -> Iterator["Trail[State]"]:
        """The episode again: at its start, and after each move. One trail grows throughout."""
        again = Trail(self.game, self.states[0])
        yield again
        for action in self.actions:
            again.play(action)
            yield again
