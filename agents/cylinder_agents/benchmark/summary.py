"""Gathers a sweep's results into one row for each env, agent and style of play.

Only `_row` reads the figures of a stored evaluation. The report's page is made from the rows.
"""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any, NamedTuple

from scipy import stats

from cylinder_agents.benchmark.job import PLAYS, Job
from cylinder_agents.benchmark.store import JOBS
from cylinder_agents.benchmark.sweep import Sweep
from cylinder_agents.evaluation.statistics import Interval, within


class Quantity(NamedTuple):
    """A figure as the tables show it. An estimate has a mark, a decimal less, and its error."""

    value: float
    interval: Interval | None
    places: int
    kind: str = "f"

    @property
    def text(self) -> str:
        return "≈" * bool(self.interval) + self._written(self.value)

    @property
    def error(self) -> str:
        return " to ".join(map(self._written, self.interval or ()))

    def __str__(self) -> str:
        return f"{self.text} ({self.error})" if self.interval else self.text

    def _written(self, value: float) -> str:
        return f"{value:.{self.places - bool(self.interval)}{self.kind}}"


@dataclass(frozen=True)
class Row:
    """Means over training seeds. An agent that is scored once has one entry, with None."""

    env: str
    agent: str
    observes: str
    play: str
    exact: bool
    reference: str
    win_rate: float
    mean_moves: float
    optimal_moves: float
    ratio: float
    ratio_interval: Interval | None
    """Over the seeds. The other intervals are sampling errors, and None where there is none."""
    seeds: list[int | None]
    ratios: list[float]
    runs: list[str | None]
    """The name of each, where the seeds are the user's own runs."""
    dial: str | None
    dial_value: Any
    dial_env: str | None
    episodes: int | None
    """Behind each seed's score, if that is an estimate."""
    mean_moves_interval: Interval | None
    win_rate_interval: Interval | None
    optimal_moves_interval: Interval | None
    ratio_sampling_interval: Interval | None
    ratio_sampling_intervals: list[Interval | None]
    regret_per_move: float | None
    mean_return: float | None
    optimal_return: float | None
    options: dict[str, Any]
    reviews: list[str | None]
    """For each seed, the page that reviews its worst starts, relative to the report."""
    review: str | None
    """That of the worst seed."""

    @property
    def is_bound(self) -> bool:
        """Whether the ratio is to a player who sees everything, and not to the optimum."""
        return self.reference == "omniscient"

    @property
    def seeds_interval(self) -> Interval | None:
        """As it is shown. Two seeds give one too wide to say anything."""
        return self.ratio_interval if len(self.seeds) > 2 else None

    @property
    def basis(self) -> str:
        return "exact" if self.exact else f"estimate from {self.episodes:,} episodes"

    @property
    def figures(self) -> dict[str, Quantity]:
        return {
            "Wins": Quantity(self.win_rate, self.win_rate_interval, 2, "%"),
            "Mean moves": Quantity(self.mean_moves, self.mean_moves_interval, 2),
            "Perfect play": Quantity(self.optimal_moves, self.optimal_moves_interval, 2),
            "Ratio": Quantity(self.ratio, self.ratio_sampling_interval, 3),
        }

    @property
    def members(self) -> list[tuple[str | int | None, Quantity, str | None]]:
        """Each one's run or else its seed, with its ratio and its review."""
        names = [run or seed for run, seed in zip(self.runs, self.seeds, strict=True)]
        errors = zip(self.ratios, self.ratio_sampling_intervals, strict=True)
        ratios = [Quantity(ratio, interval, 3) for ratio, interval in errors]
        return list(zip(names, ratios, self.reviews, strict=True))


def names_of(job: Job) -> dict[str, Any]:
    return {
        "env": job.env_name,
        "env_id": job.env,
        "agent": job.agent_name,
        "training_seed": job.seed,
        "run": job.run or None,
        "dial": job.dial or None,
        "dial_value": job.dial_value,
        "dial_env": job.dial_env or None,
    }


def evaluations(sweep: Sweep) -> list[dict[str, Any]]:
    """Every evaluation, under the suite's names and with its training seed."""
    return [
        score | names_of(job) | {"review": _review(job, result, score["play"])}
        for job, result in sweep.results
        for score in result["evaluations"]
    ]


def _review(job: Job, result: dict[str, Any], play: str) -> str | None:
    page = result["reviews"].get(play)
    return f"{JOBS}/{job.key}/{page}" if page else None


def summarise(sweep: Sweep) -> list[Row]:
    groups = defaultdict(list)
    for score in evaluations(sweep):
        groups[score["env"], score["agent"], score["play"]].append(score)
    return [_row(*names, scores) for names, scores in groups.items()]


def _row(env: str, agent: str, play: str, scores: list[dict[str, Any]]) -> Row:
    def mean(name: str) -> float:
        return fmean(score[name] for score in scores)

    def mean_if_known(name: str) -> float | None:
        return None if any(score[name] is None for score in scores) else mean(name)

    def sampling_error(name: str) -> Interval | None:
        """The seeds play the same starts, so their errors may all go one way: ends are averaged."""
        intervals = [score[f"{name}_interval"] for score in scores]
        ends = [each or [score[name]] * 2 for each, score in zip(intervals, scores, strict=True)]
        low, high = map(fmean, zip(*ends, strict=True))
        return (low, high) if any(intervals) else None

    ratios, first = [score["ratio"] for score in scores], scores[0]
    reviews = [(score["ratio"], score["review"]) for score in scores if score["review"]]
    lowest, highest = zip(*(score["ratio_range"] for score in scores), strict=True)
    return Row(
        env=env,
        agent=agent,
        observes="; ".join(dict.fromkeys(score["observes"] for score in scores)),
        play=play,
        exact=all(score["exact"] for score in scores),
        reference=first["reference"],
        win_rate=mean("win_rate"),
        mean_moves=mean("mean_moves"),
        optimal_moves=mean("optimal_moves"),
        ratio=mean("ratio"),
        ratio_interval=within(_t_interval(ratios), (min(lowest), max(highest))),
        seeds=[score["training_seed"] for score in scores],
        ratios=ratios,
        runs=[score["run"] for score in scores],
        dial=first["dial"],
        dial_value=first["dial_value"],
        dial_env=first["dial_env"],
        episodes=next((score["episodes"] for score in scores if not score["exact"]), None),
        mean_moves_interval=sampling_error("mean_moves"),
        win_rate_interval=sampling_error("win_rate"),
        optimal_moves_interval=sampling_error("optimal_moves"),
        ratio_sampling_interval=sampling_error("ratio"),
        ratio_sampling_intervals=[score["ratio_interval"] for score in scores],
        regret_per_move=mean_if_known("regret_per_move"),
        mean_return=mean_if_known("mean_return"),
        optimal_return=mean_if_known("optimal_return"),
        options=first["options"],
        reviews=[score["review"] for score in scores],
        review=max(reviews)[1] if reviews else None,
    )


def _t_interval(values: list[float]) -> Interval | None:
    """Student's 95% interval for the mean. One value gives none."""
    if len(values) < 2:
        return None
    mean, margin = fmean(values), stats.t.ppf(0.975, len(values) - 1) * stdev(values)
    margin /= len(values) ** 0.5
    return float(mean - margin), float(mean + margin)


HEADINGS = [
    *("Env", "Agent", "Observes", "Play", "Figures"),
    *("Wins", "Mean moves", "Perfect play", "Ratio", "95% over seeds", "Each seed"),
]


def cells(row: Row) -> list[str]:
    """A row as text, under HEADINGS."""
    wins, moves, perfect, ratio = map(str, row.figures.values())
    return [
        *(row.env, row.agent, row.observes, PLAYS[row.play], row.basis),
        *(wins, moves, perfect + " (bound)" * row.is_bound, ratio),
        "{:.3f} to {:.3f}".format(*row.seeds_interval) if row.seeds_interval else "",
        ", ".join(f"{name}: {each}" for name, each, _ in row.members if name is not None),
    ]
