"""The figures that `evaluate` reports, from an agent's scores by start."""

import math
from collections.abc import Callable
from dataclasses import InitVar, dataclass, field
from typing import Any

import numpy as np

from cylinder_agents.core.task import Array, Task
from cylinder_agents.evaluation.by_start import ByStart
from cylinder_agents.evaluation.scores import Scores
from cylinder_agents.evaluation.statistics import Interval, bounded_interval, design_effect
from cylinder_agents.solvers.judge import TOLERANCE
from cylinder_envs.support.errors import CylinderError

COMPUTED, EVERY_START, SAMPLED, RECORDED = "computed", "every-start", "sampled", "recorded"

_WORST_STARTS = 5
_SEARCHED = (
    "The game is too large for a table, so perfect play was found by a search from each start, and "
    "single moves are not judged."
)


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
    optimal_move_share: float | None
    regret_per_move: float | None
    by_distance: list[DistanceRow]
    worst_starts: list[BadStart]
    note: str | None = None
    unreadable_replies: int = field(default=0, kw_only=True)
    _by_start: InitVar[ByStart | None] = None  # no field, so that `asdict` gives only JSON values

    def __post_init__(self, _by_start: ByStart | None) -> None:
        vars(self)["_by_start"] = _by_start

    @property
    def by_start(self) -> ByStart:
        found: ByStart | None = vars(self).get("_by_start")
        if found is None:
            raise CylinderError("A score that was stored as JSON has no results by start.")
        return found

    @property
    def title(self) -> str:
        how = {
            COMPUTED: f"exact, computed over all {self.starts:,} starts",
            EVERY_START: f"exact, played from all {self.starts:,} starts",
            SAMPLED: f"an estimate from {self.episodes:,} episodes, seed {self.seed}",
            RECORDED: f"an estimate from {self.episodes:,} recorded episodes",
        }
        play = "" if self.method == RECORDED else f", {self.play} play"
        return f"{self.agent} on {self.env}{play}: {how[self.method]}"

    def headline(self) -> dict[str, str]:
        """The main figures as text."""
        wins, moves = self.win_rate_interval, self.mean_moves_interval
        is_bound, unreadable = self.reference == "omniscient", self.unreadable_replies
        return {
            "observes": self.observes,
            "wins": f"{self.win_rate:.4%}"
            + ("  (95%: {:.2%} to {:.2%})".format(*wins) if wins else ""),
            "time-outs": f"{self.timeout_rate:.4%}",
            "mean moves": f"{self.mean_moves:.4f}"
            + ("  (95%: {:.2f} to {:.2f})".format(*moves) if moves else ""),
            self.reference: f"{self.optimal_moves:.4f}"
            + ("  (a bound, not the optimum)" if is_bound else ""),
            "ratio": f"{self.ratio:.4f}",
            "wasted moves": f"{self.mean_moves - self.optimal_moves:z.4f}"
            + ("  (against that bound)" if is_bound else ""),
        } | (
            {"unreadable": f"{unreadable:,} replies, which each cost a move"} if unreadable else {}
        )

    def _repr_html_(self) -> str:
        from cylinder_agents.support.pages import cell

        return cell(self.title, self.headline(), self.note)


def summarise(
    task: Task,
    scores: Scores,
    method: str,
    groups: Array | None = None,
    state_at: Callable[[int], Any] | None = None,
    moves_judged: int | None = None,
    **labels: Any,
) -> Evaluation:
    """`labels` are the fields that scores do not decide. Episodes in a group may go together.

    A recording numbers its starts in its own way, which `state_at` reads. An episode that was left
    counts more moves than it has, so `moves_judged` is the number that were really played.
    """
    exact = method in (COMPUTED, EVERY_START)
    by_start = ByStart(scores, task.game, state_at or task.game.start_at)
    judged = moves_judged or scores.moves.sum()
    win_rate, mean_moves = min(float(scores.wins.mean()), 1.0), float(scores.moves.mean())
    optimal_moves = float(scores.reference_moves.mean())
    regret = float(scores.regret.sum() / judged)
    share = float(scores.perfect_moves.sum() / judged)
    if math.isnan(share):
        labels["note"] = " ".join(filter(None, [labels.get("note"), _SEARCHED]))
    inflation = 1.0 if groups is None else _inflation(scores, groups)
    return Evaluation(
        env=task.env,
        method=method,
        exact=exact,
        starts=len(by_start),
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
        optimal_move_share=None if math.isnan(share) else share,
        regret_per_move=regret if math.isfinite(regret) else None,
        by_distance=_by_distance(scores),
        worst_starts=_worst_starts(by_start),
        _by_start=by_start,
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


def _worst_starts(by_start: ByStart) -> list[BadStart]:
    """The starts from which the most moves are wasted, on average."""
    moves, best = by_start.moves, by_start.reference_moves
    return [
        BadStart(by_start.start_at(int(n)), float(moves[n]), float(best[n]))
        for n in np.argsort(best - moves, kind="stable")[:_WORST_STARTS]
        if moves[n] > best[n] + TOLERANCE
    ]
