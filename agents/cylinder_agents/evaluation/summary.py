"""The figures that `evaluate` reports, from an agent's scores by start."""

import math
from collections.abc import Callable
from dataclasses import InitVar, dataclass, field
from functools import partial
from typing import Any

from cylinder_agents.core.task import Array, FiniteTask, with_options
from cylinder_agents.evaluation import breakdown
from cylinder_agents.evaluation.breakdown import BadStart, DistanceBand, DistanceRow, known
from cylinder_agents.evaluation.by_start import ByStart
from cylinder_agents.evaluation.intervals import Sampling, intervals_of
from cylinder_agents.evaluation.scores import COMPUTED, EVERY_START, RECORDED, SAMPLED, Scores
from cylinder_agents.evaluation.statistics import Interval
from cylinder_agents.solvers.problem import OMNISCIENT
from cylinder_envs.support.errors import CylinderError

_SEARCHED = (
    "The game is too large for a table, so perfect play was found by a search from each start, and "
    "single moves are not judged."
)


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
    win_rate: float | None
    timeout_rate: float
    mean_moves: float
    win_rate_interval: Interval | None
    mean_moves_interval: Interval | None
    reference: str
    optimal_moves: float | None
    ratio: float | None
    optimal_move_share: float | None
    regret_per_move: float | None
    by_distance: list[DistanceRow]
    worst_starts: list[BadStart]
    note: str | None = None
    unreadable_replies: int = field(default=0, kw_only=True)
    mean_return: float | None = field(default=None, kw_only=True)
    mean_return_interval: Interval | None = field(default=None, kw_only=True)
    optimal_return: float | None = field(default=None, kw_only=True)
    timeout_rate_interval: Interval | None = field(default=None, kw_only=True)
    optimal_moves_interval: Interval | None = field(default=None, kw_only=True)
    optimal_return_interval: Interval | None = field(default=None, kw_only=True)
    wasted_moves_interval: Interval | None = field(default=None, kw_only=True)
    ratio_interval: Interval | None = field(default=None, kw_only=True)
    ratio_range: list[float] | None = field(default=None, kw_only=True)
    """The least and the most that the true ratio could be, whatever the play."""
    distance_bands: list[DistanceBand] = field(default_factory=list, kw_only=True)
    changed_options: dict[str, Any] = field(default_factory=dict, kw_only=True)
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
    def wasted_moves(self) -> float | None:
        return None if self.optimal_moves is None else self.mean_moves - self.optimal_moves

    @property
    def game(self) -> str:
        """The id, with the options that differ from its own."""
        return with_options(self.env, self.changed_options)

    @property
    def title(self) -> str:
        how = {
            COMPUTED: f"exact, computed over all {self.starts:,} starts",
            EVERY_START: f"exact, played from all {self.starts:,} starts",
            SAMPLED: f"an estimate from {self.episodes:,} episodes, seed {self.seed}",
            RECORDED: f"an estimate from {self.episodes:,} recorded episodes",
        }
        play = "" if self.method == RECORDED else f", {self.play} play"
        return f"{self.agent} on {self.game}{play}: {how[self.method]}"

    def stated(self, name: str, spec: str, rough: str | None = None) -> str:
        """A figure as text, with its interval if it is an estimate. Empty if it is unknown."""
        value, interval = getattr(self, name), getattr(self, f"{name}_interval")
        return "" if value is None else with_error(value, interval, spec, rough)

    def headline(self) -> dict[str, str]:
        """The main figures as text."""
        bound = "  (a bound, not the optimum)" * (self.reference == OMNISCIENT)
        figures = {"observes": self.observes}

        def add(label: str, name: str, spec: str, rough: str, remark: str = "") -> None:
            if text := self.stated(name, spec, rough):
                figures[label] = text + remark

        add("wins", "win_rate", ".4%", ".2%")
        add("time-outs", "timeout_rate", ".4%", ".2%")
        add("mean moves", "mean_moves", ".4f", ".2f")
        add(self.reference, "optimal_moves", ".4f", ".2f", bound)
        add("ratio", "ratio", ".4f", ".3f")
        add("wasted moves", "wasted_moves", ".4f", ".2f", bound and "  (against that bound)")
        repeats_moves = self.optimal_moves is not None and self.mean_return == -self.mean_moves
        if self.mean_return is not None and not repeats_moves:
            add("mean return", "mean_return", ".4f", ".4g")
            add("best return", "optimal_return", ".4f", ".4g", bound)
        if self.unreadable_replies:
            figures["unreadable"] = f"{self.unreadable_replies:,} replies, which each cost a move"
        return figures

    def _repr_html_(self) -> str:
        from cylinder_agents.support.pages import cell

        return cell(self.title, self.headline(), self.note)


def summarise(
    task: FiniteTask,
    scores: Scores,
    method: str,
    groups: Array | None = None,
    *,
    is_drawn: bool,
    may_beat: bool,
    state_at: Callable[[int], Any] | None = None,
    moves_judged: int | None = None,
    **labels: Any,
) -> Evaluation:
    """`labels` are the fields that scores do not decide. `intervals_of` explains the flags.

    A recording numbers its starts in its own way, which `state_at` reads. An episode that was left
    counts more moves than it has, so `moves_judged` is the number that were really played.
    """
    exact, has_wins = method in (COMPUTED, EVERY_START), scores.has_wins
    by_start = ByStart(scores, partial(_written_start, task, state_at or task.start_at))
    sampling = Sampling.of(task, scores, groups, exact)
    by_distance = breakdown.by_distance(scores)

    def per_move(values: Array) -> float | None:
        return _finite(float(values.sum()) / (moves_judged or float(scores.moves.sum())))

    endings, mean_moves = min(scores.mean(scores.endings), 1.0), scores.mean(scores.moves)
    optimal_moves = _finite(scores.mean(scores.reference_moves))
    if has_wins and per_move(scores.best_moves) is None:
        labels["note"] = " ".join(filter(None, [labels.get("note"), _SEARCHED]))
    return Evaluation(
        env=task.env,
        method=method,
        exact=exact,
        starts=len(by_start),
        episodes=len(scores),
        win_rate=endings if has_wins else None,
        timeout_rate=1 - endings,
        mean_moves=mean_moves,
        mean_return=known(scores.mean(scores.returns)),
        reference=scores.reference,
        optimal_moves=optimal_moves,
        optimal_return=known(scores.mean(scores.reference_returns)),
        ratio=None if optimal_moves is None else mean_moves / optimal_moves,
        optimal_move_share=per_move(scores.best_moves),
        regret_per_move=per_move(scores.regret),
        by_distance=by_distance,
        distance_bands=breakdown.in_bands(by_distance, scores, sampling),
        worst_starts=breakdown.worst_starts(by_start, has_wins),
        _by_start=by_start,
        **intervals_of(task, scores, groups, sampling, is_drawn, may_beat),
        **labels,
    )


def _written_start(task: FiniteTask, state_at: Callable[[int], Any], number: int) -> Any:
    return task.write_start(state_at(number))


def with_error(value: float, interval: Interval | None, spec: str, rough: str | None = None) -> str:
    """A figure as text, with its interval in the `rough` format if it is an estimate."""
    ends = [f"{end:z{rough or spec}}" for end in interval or ()]
    return f"{value:z{spec}}" + f"  (95%: {' to '.join(ends)})" * bool(ends)


def _finite(figure: float) -> float | None:
    return figure if math.isfinite(figure) else None
