"""An agent's results from each start, as arrays for a user's own analysis."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from cylinder_agents.core.task import Array
from cylinder_agents.evaluation.scores import Scores


class ByStart:
    """Each array has an entry for each different start: the mean over its `episodes`, or NaN.

    They are `starts`, `episodes`, `moves`, `wins`, `returns`, `reference_moves` and
    `reference_returns`, in the env's order, or for a recording in the file's.
    """

    def __init__(self, scores: Scores, start_of: Callable[[int], Any]) -> None:
        """`start_of` gives the start that a number in `scores.starts` stands for."""
        self._start_of = start_of
        self._numbers, first, which = np.unique(
            scores.starts, return_index=True, return_inverse=True
        )
        self.episodes: Array = np.bincount(which)
        self.moves: Array = np.bincount(which, scores.moves) / self.episodes
        self.returns: Array = np.bincount(which, scores.returns) / self.episodes
        endings = np.minimum(np.bincount(which, scores.endings) / self.episodes, 1)
        self.wins: Array = endings if scores.has_wins else endings * np.nan
        self.reference_moves: Array = scores.reference_moves[first]
        self.reference_returns: Array = scores.reference_returns[first]

    def __len__(self) -> int:
        return len(self._numbers)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ByStart) and all(
            np.array_equal(array, vars(other)[name], equal_nan=True)
            for name, array in vars(self).items()
            if name not in ("_start_of", "starts")
        )

    __hash__ = None  # type: ignore[assignment]

    @cached_property
    def starts(self) -> Array:
        """As `reset` and `record` take them. They are written out on first use."""
        return np.fromiter(map(self.start_at, range(len(self))), object, len(self))

    def start_at(self, place: int) -> Any:
        return self._start_of(int(self._numbers[place]))
