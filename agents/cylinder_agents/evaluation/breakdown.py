"""A score in parts: by the start's distance from the win, and by its worst starts."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from cylinder_agents.evaluation.by_start import ByStart
from cylinder_agents.evaluation.intervals import Sampling
from cylinder_agents.evaluation.scores import Scores
from cylinder_agents.evaluation.statistics import Interval
from cylinder_agents.solvers.dynamic_programming import shortfall
from cylinder_agents.solvers.problem import TOLERANCE

_WORST_STARTS, _MOST_BANDS = 5, 10


@dataclass(frozen=True)
class DistanceRow:
    distance: int
    """The fewest moves from the start, for a player who sees everything."""
    episodes: int
    win_rate: float
    mean_moves: float


@dataclass(frozen=True)
class DistanceBand(DistanceRow):
    """The starts from `distance` to `furthest` together."""

    furthest: int
    win_rate_interval: Interval | None
    mean_moves_interval: Interval | None


@dataclass(frozen=True)
class BadStart:
    """In a sample, the means of the `episodes` that were played from it."""

    start: Any
    moves: float
    optimal_moves: float | None
    mean_return: float | None
    optimal_return: float | None
    episodes: int


def by_distance(scores: Scores) -> list[DistanceRow]:
    rows = []
    for distance in np.unique(scores.distances[np.isfinite(scores.distances)]):
        these = scores.distances == distance
        wins, moves = float(scores.endings[these].mean()), float(scores.moves[these].mean())
        rows.append(DistanceRow(int(distance), int(these.sum()), wins, moves))
    return rows


def in_bands(rows: list[DistanceRow], scores: Scores, sampling: Sampling) -> list[DistanceBand]:
    """Neighbours are joined, so that they fit on a screen and have narrower intervals."""
    size, bands = math.ceil(len(rows) / _MOST_BANDS) or 1, []
    for first in range(0, len(rows), size):
        near, far = rows[first].distance, rows[first : first + size][-1].distance
        these = (near <= scores.distances) & (scores.distances <= far)
        wins, moves = scores.endings[these], scores.moves[these]
        figures = len(wins), float(wins.mean()), float(moves.mean())
        possible = min(near, sampling.move_limit), sampling.move_limit
        errors = sampling.of_share(wins), sampling.interval(moves, possible)
        bands.append(DistanceBand(near, *figures, far, *errors))
    return bands


def worst_starts(by_start: ByStart, has_wins: bool) -> list[BadStart]:
    """Those that waste the most moves on average or, where nothing is a win, the most return."""
    moves, returns = by_start.moves, by_start.returns
    best_moves, best_returns = by_start.reference_moves, by_start.reference_returns
    lost = moves - best_moves if has_wins else shortfall(best_returns, returns)
    return [
        BadStart(
            by_start.start_at(int(n)),
            float(moves[n]),
            known(best_moves[n]),
            known(returns[n]),
            known(best_returns[n]),
            int(by_start.episodes[n]),
        )
        for n in np.argsort(-lost, kind="stable")[:_WORST_STARTS]
        if lost[n] > TOLERANCE
    ]


def known(figure: float) -> float | None:
    return None if math.isnan(figure) else float(figure)
