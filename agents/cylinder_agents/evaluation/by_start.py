"""An agent's results from each start, as arrays for a user's own analysis."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from cylinder_agents.core.task import Array
from cylinder_agents.evaluation.scores import Scores
from cylinder_envs.core.game import Game


class ByStart:
    """Each array has an entry for each different start: the mean over its `episodes`."""

    def __init__(self, scores: Scores, game: Game, state_at: Callable[[int], Any]) -> None:
        """`state_at` gives the state that a number in `scores.starts` stands for."""
        self._game, self._state_at = game, state_at
        self._numbers, first, which = np.unique(
            scores.starts, return_index=True, return_inverse=True
        )
        self.episodes: Array = np.bincount(which)
        self.moves: Array = np.bincount(which, scores.moves) / self.episodes
        self.wins: Array = np.minimum(np.bincount(which, scores.wins) / self.episodes, 1)
        self.reference_moves: Array = scores.reference_moves[first].astype(np.float64)

    def __len__(self) -> int:
        return len(self._numbers)

    def __eq__(self, other: object) -> bool:
        arrays = ("_numbers", "episodes", "moves", "wins", "reference_moves")
        return isinstance(other, ByStart) and all(
            np.array_equal(getattr(self, name), getattr(other, name)) for name in arrays
        )

    __hash__ = None  # type: ignore[assignment]

    @cached_property
    def starts(self) -> Array:
        """As `reset` and `record` take them. They are written out on first use."""
        return np.fromiter(map(self.start_at, range(len(self))), object, len(self))

    def start_at(self, place: int) -> Any:
        return self._game.write_start(self._state_at(int(self._numbers[place])))
