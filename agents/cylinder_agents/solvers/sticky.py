"""The states of a world with sticky keys: each plain state, with the key that was pressed last."""

from functools import cached_property
from typing import Any

import numpy as np

from cylinder_agents.core.task import Array
from cylinder_agents.solvers.dynamic_programming import KeyValues, best_of, key_values
from cylinder_agents.solvers.mdp import MDP, WIN, as_chosen, require_table_of
from cylinder_agents.solvers.space import Screens, StateSpace


def with_sticky_keys(space: StateSpace) -> StateSpace:
    return StickySpace(space) if space.world.sticky else space


class StickySpace(StateSpace):
    """The plain states come first, under their own numbers. They follow again for each last key.

    A distance is still the fewest moves to a win, which takes luck.
    """

    def __init__(self, plain: StateSpace) -> None:
        require_table_of(plain.size, "Solving a game with sticky keys")
        self._plain, self.world, self.starts = plain, plain.world, plain.starts
        self._keys = np.arange(self.world.action_count)
        self.size = plain.size * (len(self._keys) + 1)
        self._within: dict[int | None, KeyValues] = {}

    @property
    def plain(self) -> StateSpace:
        return self._plain

    def plain_numbers(self, numbers: Array) -> Array:
        return np.where(numbers == WIN, WIN, numbers % self._plain.size)

    def last_keys(self, numbers: Array) -> Array:
        return np.asarray(numbers // self._plain.size - 1)

    def with_last_keys(self, numbers: Array, keys: Array) -> Array:
        shift = (keys.astype(numbers.dtype) + 1) * self._plain.size
        return np.where(numbers == WIN, WIN, numbers + shift)

    def as_chosen(self, by_pressed: Array, numbers: Array) -> Array:
        return as_chosen(by_pressed, self.last_keys(numbers), self.world.sticky)

    def numbers_of(self, fields: Array) -> Array:
        return self._plain.numbers_of(fields)

    def fields_of(self, numbers: Array) -> Array:
        return self._plain.fields_of(self.plain_numbers(numbers))

    def state_at(self, number: int) -> Any:
        return self._plain.state_at(number % self._plain.size)

    def successors(self, numbers: Array) -> Array:
        return self.with_last_keys(self._plain.successors(self.plain_numbers(numbers)), self._keys)

    def successor(self, numbers: Array, keys: Array) -> Array:
        return self.with_last_keys(self._plain.successor(self.plain_numbers(numbers), keys), keys)

    @cached_property
    def mdp(self) -> MDP:
        require_table_of(self.size, "A table of states and last keys")
        plain = self._plain.mdp
        return MDP(
            successors=self._repeated(self.with_last_keys(plain.successors, self._keys)),
            events=self._repeated(plain.events),
            starts=plain.starts,
            action_count=plain.action_count,
            sticky=self.world.sticky,
            last_keys=self.last_keys(np.arange(self.size)).astype(np.int8),
        )

    @property
    def distances(self) -> Array:
        return self._repeated(self._plain.distances)

    @cached_property
    def screens(self) -> Screens:
        distinct, shown = self._plain.screens
        return Screens(distinct, self._repeated(shown))

    def moves_to_win(self, numbers: Array) -> Array:
        return self._plain.moves_to_win(self.plain_numbers(numbers))

    def action_costs(self, numbers: Array) -> Array:
        return -self.as_chosen(self._values(numbers), numbers)

    def best_actions(self, numbers: Array, limit: int | None = None) -> Array:
        values = self._values(numbers)
        if limit and (is_at_risk := np.isinf(best_of(values))).any():
            values[is_at_risk] = self._values(numbers[is_at_risk], limit)
        return np.asarray(values.argmax(axis=1))

    def perfect_moves(self, numbers: Array, limit: int | None = None) -> Array:
        return -best_of(self.as_chosen(self._values(numbers, limit), numbers))

    def _values(self, numbers: Array, limit: int | None = None) -> Array:
        """Minus the moves to expect, for each of these states and each pressed key."""
        if limit is not None and not self._has_traps and limit >= self._solved(None).sweeps:
            limit = None
        return np.asarray(self._solved(limit).table[self.plain_numbers(numbers)])

    def _solved(self, limit: int | None) -> KeyValues:
        if limit not in self._within:
            mdp = self._plain.mdp
            rewards = np.broadcast_to(-1.0, (mdp.size, mdp.action_count))
            self._within[limit] = key_values(
                mdp, rewards, self.world.sticky, horizon=limit, has_traps=self._has_traps
            )
        return self._within[limit]

    @cached_property
    def _has_traps(self) -> bool:
        distances = self._plain.distances
        return bool(distances.max() == np.iinfo(distances.dtype).max)

    def _repeated(self, by_state: Array) -> Array:
        return np.concatenate([by_state] * (len(self._keys) + 1))
