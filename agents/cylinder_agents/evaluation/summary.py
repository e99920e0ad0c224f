"""The figures that `evaluate` reports, from an agent's scores by start."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from cylinder_agents.core.task import Array, Task
from cylinder_agents.evaluation.scores import Scores
from cylinder_agents.evaluation.statistics import Interval, bounded_interval, design_effect

COMPUTED, EVERY_START, SAMPLED = "computed", "every-start", "sampled"

_WORST_STARTS = 5


@dataclass(frozen=True)
class DistanceRow:
    distance: int
    """The fewest moves from the start, for a player who sees everything."""
    episodes: int
    win_rate: float
    mean_moves: float


@dataclass(frozen=True)
class BadStart:
    start: Any
    moves: float
    optimal_moves: float


@dataclass(frozen=True)
class Evaluation:
    """A time-out counts as the move limit. docs/evaluation.md explains each field."""

    env: str
    options: dict[str, Any]
    agent: str
    observes: str
    play: str
    method: str
    exact: bool
    starts: int
    episodes: int
    seed: int | None
    win_rate: float
    timeout_rate: float
    mean_moves: float
    win_rate_interval: Interval | None
    mean_moves_interval: Interval | None
    reference: str
    optimal_moves: float
    ratio: float
    optimal_move_share: float
    regret_per_move: float | None
    by_distance: list[DistanceRow]
    worst_starts: list[BadStart]
    note: str | None = None


def summarise(
    task: Task, scores: Scores, method: str, groups: Array | None = None, **labels: Any
) -> Evaluation:
    """`labels` are the fields that scores do not decide. Episodes in a group may go together."""
    exact = method != SAMPLED
    win_rate, mean_moves = min(float(scores.wins.mean()), 1.0), float(scores.moves.mean())
    optimal_moves = float(scores.reference_moves.mean())
    regret = float(scores.regret.sum() / scores.moves.sum())
    inflation = 1.0 if groups is None else _inflation(scores, groups)
    return Evaluation(
        env=task.env,
        observes=str(task.observation),
        method=method,
        exact=exact,
        starts=len(np.unique(scores.starts)),
        episodes=len(scores),
        win_rate=win_rate,
        timeout_rate=1 - win_rate,
        mean_moves=mean_moves,
        win_rate_interval=None if exact else bounded_interval(scores.wins, 0, 1, inflation),
        mean_moves_interval=(
            None if exact else bounded_interval(scores.moves, 1, task.move_limit, inflation)
        ),
        reference=scores.reference,
        optimal_moves=optimal_moves,
        ratio=mean_moves / optimal_moves,
        optimal_move_share=float(scores.perfect_moves.sum() / scores.moves.sum()),
        regret_per_move=regret if math.isfinite(regret) else None,
        by_distance=_by_distance(scores),
        worst_starts=_worst_starts(task, scores),
        **labels,
    )


def _inflation(scores: Scores, groups: Array) -> float:
    figures = [scores.moves, scores.wins] if scores.wins.std() else [scores.moves]
    return max(design_effect(values, groups) for values in figures)


def _by_distance(scores: Scores) -> list[DistanceRow]:
    rows = []
    for distance in np.unique(scores.distances[np.isfinite(scores.distances)]):
        these = scores.distances == distance
        wins, moves = float(scores.wins[these].mean()), float(scores.moves[these].mean())
        rows.append(DistanceRow(int(distance), int(these.sum()), wins, moves))
    return rows


def _worst_starts(task: Task, scores: Scores) -> list[BadStart]:
    """The starts from which the most moves are wasted, on average."""
    game = task.game
    numbers, first, which = np.unique(scores.starts, return_index=True, return_inverse=True)
    moves = np.bincount(which, scores.moves) / np.bincount(which)
    best = scores.reference_moves[first]
    return [
        BadStart(game.write_start(game.start_at(int(numbers[n]))), float(moves[n]), float(best[n]))
        for n in np.argsort(best - moves, kind="stable")[:_WORST_STARTS]
        if moves[n] > best[n]
    ]
