"""An MDP whose rows also hold the key that was pressed last, which may stick."""

import numpy as np
import scipy

from cylinder_agents.core.task import END, Array
from cylinder_agents.solvers.mdp import (
    ALL,
    MDP,
    Rows,
    Sparse,
    best_of,
    numbered,
)
from cylinder_envs.compiled.threads import in_blocks
from cylinder_envs.core.rules import NO_ACTION

_BLOCK = 1 << 14


class LastKeyMDP(MDP):
    """The plain MDP's rows come first, with no last key. They follow again for each key.

    With the chance `sticky`, the last key is pressed in place of the chosen action. Nothing is
    stored: a table would be several times the size of the plain one.
    """

    def __init__(self, plain: MDP, sticky: float = 0.0) -> None:
        self.plain, self.sticky = plain, sticky
        self.action_count, self.starts = plain.action_count, plain.starts
        self.start_chances = plain.start_chances
        self.size = plain.size * (plain.action_count + 1)

    def split(self, rows: Rows) -> tuple[Array, Array]:
        """Each row's plain row, and its last key or NO_ACTION."""
        keys, plain_rows = np.divmod(numbered(rows, self.size), self.plain.size)
        return plain_rows, keys - 1

    def joined(self, plain_rows: Array, keys: Array) -> Array:
        shifts = (keys.astype(np.int64) + 1) * self.plain.size
        return np.where(plain_rows == END, END, plain_rows + shifts)

    @property
    def deciding_rows(self) -> int:
        """Whether the last key sticks is no matter of choice, so the best action ignores it."""
        return self.plain.size

    def transitions(self, rows: Array, actions: Array) -> Sparse:
        plain_rows, keys = self.split(rows)
        slips = np.where((keys == NO_ACTION) | (keys == actions), 0, self.sticky)
        heeded = self._after_pressing(plain_rows, actions, 1 - slips)
        return heeded + self._after_pressing(plain_rows, np.maximum(keys, 0), slips)

    def next_values(self, values: Array, rows: Rows = ALL) -> Array:
        plain_rows, keys = self.split(rows)
        return self._as_chosen(self.plain.next_values(self._by_key(values), plain_rows), keys)

    def rewards(self, rows: Rows = ALL) -> Array:
        plain_rows, keys = self.split(rows)
        return self._as_chosen(self.plain.rewards(plain_rows), keys)

    def endings(self, rows: Rows = ALL) -> Array:
        plain_rows, keys = self.split(rows)
        return self._as_chosen(self.plain.endings(plain_rows), keys)

    def successor(self, rows: Array, outcomes: Array) -> Array:
        return self.joined(self.plain.successor(self.split(rows)[0], outcomes), outcomes)

    def best_values(self, values: Array, discount: float) -> Array:
        """One back-up of a plain row serves all its last keys."""
        best = np.empty((self.action_count + 1, self.plain.size))

        def back_up(rows: slice) -> None:
            pressing = self.plain.action_values(self._by_key(values), discount, rows)
            best[:, rows] = heeded = best_of(pressing)
            if self.sticky:
                best[1:, rows] = (1 - self.sticky) * heeded + self.sticky * pressing.T

        back_up(slice(0, 1))  # alone, since it may build tables on every core
        in_blocks(back_up, self.plain.size, _BLOCK)
        return best.ravel()

    def can_surely_end(self) -> Array:
        if self.plain.can_surely_end().all():  # no slip can lead into a trap
            return np.ones(self.size, np.bool_)
        return super().can_surely_end()

    def _paying(self, payoffs: tuple[float, ...]) -> MDP:
        return LastKeyMDP(self.plain.paying(payoffs), self.sticky)

    def _by_key(self, values: Array) -> Array:
        return values[self.plain.size :].reshape(self.action_count, -1)

    def _as_chosen(self, by_pressed: Array, keys: Array) -> Array:
        """From a figure for each row and pressed key, its mean for each chosen action."""
        means = by_pressed.astype(np.float64)
        if self.sticky:
            rows = np.flatnonzero(keys != NO_ACTION)
            stuck = means[rows, keys[rows]][:, None]
            means[rows] = (1 - self.sticky) * means[rows] + self.sticky * stuck
        return means

    def _after_pressing(self, plain_rows: Array, keys: Array, chances: Array) -> Sparse:
        plain = self.plain.transitions(plain_rows, keys)
        counts = np.diff(plain.indptr)
        columns = self.joined(plain.indices, keys.repeat(counts)).astype(np.int32)
        entries = plain.data * chances.repeat(counts), columns, plain.indptr
        return scipy.sparse.csr_array(entries, shape=(len(keys), self.size))
