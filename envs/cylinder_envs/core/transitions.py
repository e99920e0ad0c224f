"""A game's moves as a table, found by playing its rules. The solvers and `P` both read it."""

from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from cylinder_envs.core.game import Game
from cylinder_envs.core.parts import World, parts_of
from cylinder_envs.core.rules import NO_ACTION, WON
from cylinder_envs.support.errors import CylinderError

END = -1
"""In place of the number of the next state: the episode has ended."""
MAX_INDICES = 250_000

Outcomes = dict[int, dict[int, list[tuple[float, int, float, bool]]]]
"""FrozenLake's `P`: for each state and action, (chance, next state, reward, whether it ends)."""


class Exploration(NamedTuple):
    states: list[Any]
    starts: NDArray[Any]
    """Their places among the states."""
    successors: NDArray[Any]
    """States by keys: the place of the next state, or END."""
    events: NDArray[Any]


def explore(world: World, starts: Iterable[Any], check_size: Callable[[int], None]) -> Exploration:
    """Every state in play that the starts lead to. `check_size` may stop it by raising."""
    move, setup, keys = world.rules.move, world.setup, range(world.action_count)
    numbers: dict[Any, int] = {}
    start_numbers = [numbers.setdefault(start, len(numbers)) for start in starts]
    states, successors, events = list(numbers), [], []
    for state in states:  # grows as the walk finds new states
        for key in keys:
            reached, event = move(setup, state, key)
            number = END if event == WON else numbers.setdefault(reached, len(numbers))
            if number == len(states):
                states.append(reached)
            successors.append(number)
            events.append(event)
        check_size(len(states))
    return Exploration(
        states,
        np.array(start_numbers),
        np.array(successors, dtype=np.int32).reshape(len(states), -1),
        np.array(events, dtype=np.uint8).reshape(len(states), -1),
    )


class NoTableError(CylinderError, AttributeError):
    """As an AttributeError, it lets `hasattr` say no."""


class IndexedGame:
    """A game whose `index` observation names its whole state, as FrozenLake's does."""

    def __init__(self, game: Game[Any]) -> None:
        self._world, self._observation, self._reward = world, observation, _ = parts_of(game)
        if not isinstance(observation.space, spaces.Discrete) or observation.reveal is False:
            also = " and reveal=True" * world.hides_state
            raise NoTableError(
                f"P goes by the states' indices. Make the env with observation='index'{also}."
            )
        if observation.observer.note or (world.sticky and not observation.shows_pressed):
            raise NoTableError("With these options, an index does not decide what follows it.")
        self.size = int(observation.space.n)

    @cached_property
    def outcomes(self) -> Outcomes:
        """An index that is won, or that no state shows, leads only to itself and pays nothing."""
        world, keys = self._world, range(self._world.action_count)
        found = self._explored
        if len(self._states) < len(found.states):
            raise NoTableError("This game shows different states as the same index.")
        table: Outcomes = {i: {a: [(1.0, i, 0.0, True)] for a in keys} for i in range(self.size)}
        last_keys = [NO_ACTION, *keys] if self._observation.shows_pressed else [NO_ACTION]
        for state, successors, events in zip(found.states, *found[2:], strict=True):
            by_key = []
            for key, number, event in zip(keys, successors.tolist(), events.tolist(), strict=True):
                reached = world.move(state, key)[0] if number == END else found.states[number]
                paid = self._reward.payoffs[event]
                by_key.append((self._index_of(reached, key), paid, number == END))
            for last, action in product(last_keys, keys):
                slip = world.sticky if last not in (action, NO_ACTION) else 0
                both = (1.0 - slip, *by_key[action]), (slip, *by_key[last])
                table[self._index_of(state, last)][action] = [each for each in both if each[0]]
        return table

    @cached_property
    def start_distribution(self) -> NDArray[np.float64]:
        _require_small(self.size)
        starts = [self._index_of(self._world.start_at(number)) for number in self._world.starts]
        return np.bincount(starts, minlength=self.size) / len(starts)

    def action_mask(self, index: int) -> tuple[bool, ...]:
        world, state = (
            self._world,
            self._states.get(index % (self._observation.display.span or self.size)),
        )
        if state is None:
            return (True,) * world.action_count
        return world.rules.useful(world.setup, world.screen(state))

    @cached_property
    def _explored(self) -> Exploration:
        world = self._world
        _require_small(self.size)
        numbers = range(world.numbering.size) if world.numbering else world.starts
        return explore(world, map(world.start_at, numbers), _require_small)

    @cached_property
    def _states(self) -> dict[int, Any]:
        return {self._index_of(state): state for state in self._explored.states}

    def _index_of(self, state: Any, pressed: int = NO_ACTION) -> int:
        observer, display = self._observation.observer, self._observation.display
        row = np.zeros(1, np.int64)
        if observer.write:
            observer.write(observer.setup, self._world.screen(state), bytearray(), row)
        if observer.reveal:
            observer.reveal(observer.setup, state, row)
        display.write(display.span, pressed, row)
        return int(row[0])


def _require_small(states: int) -> None:
    if states > MAX_INDICES:
        raise NoTableError(f"P is limited to {MAX_INDICES:,} states, and this env has {states:,}.")
