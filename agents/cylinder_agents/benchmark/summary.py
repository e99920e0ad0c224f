"""Gathers a sweep's results into one row for each env, agent and style of play.

Only `_row` reads the figures of a stored evaluation. The report's page is made from the rows.
"""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

from scipy import stats

from cylinder_agents.benchmark.job import Job
from cylinder_agents.benchmark.store import JOBS
from cylinder_agents.benchmark.sweep import Sweep

Interval = tuple[float, float]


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
    """The sampling error, where there is just one score and it is an estimate."""
    regret_per_move: float | None
    mean_return: float | None
    optimal_return: float | None
    options: dict[str, Any]
    review: str | None
    """The page that reviews the worst starts of the worst seed, relative to the report."""

    @property
    def is_bound(self) -> bool:
        """Whether the ratio is to a player who sees everything, and not to the optimum."""
        return self.reference == "omniscient"

    @property
    def interval(self) -> Interval | None:
        """The ratio's 95% interval: over the seeds, or over the episodes of a single estimate."""
        if moves := self.mean_moves_interval:
            return moves[0] / self.optimal_moves, moves[1] / self.optimal_moves
        return self.seeds_interval

    @property
    def seeds_interval(self) -> Interval | None:
        """As it is shown. Two seeds give one too wide to say anything."""
        if self.ratio_interval is None or len(self.seeds) < 3:
            return None
        return max(self.ratio_interval[0], 0), self.ratio_interval[1]

    def figure(self, value: float, places: int) -> str:
        """An estimate gets a mark, and a decimal place less."""
        return f"{value:.{places}f}" if self.exact else f"≈{value:.{places - 1}f}"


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
    page = result.get("reviews", {}).get(play)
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
        return None if any(score.get(name) is None for score in scores) else mean(name)

    ratios, first = [score["ratio"] for score in scores], scores[0]
    reviews = [(score["ratio"], score["review"]) for score in scores if score["review"]]
    interval = first.get("mean_moves_interval") if len(scores) == 1 else None
    return Row(
        env=env,
        agent=agent,
        observes="; ".join(dict.fromkeys(score.get("observes", "") for score in scores)),
        play=play,
        exact=all(score["exact"] for score in scores),
        reference=first["reference"],
        win_rate=mean("win_rate"),
        mean_moves=mean("mean_moves"),
        optimal_moves=mean("optimal_moves"),
        ratio=mean("ratio"),
        ratio_interval=_t_interval(ratios),
        seeds=[score["training_seed"] for score in scores],
        ratios=ratios,
        runs=[score["run"] for score in scores],
        dial=first["dial"],
        dial_value=first["dial_value"],
        dial_env=first["dial_env"],
        episodes=next((score.get("episodes") for score in scores if not score["exact"]), None),
        mean_moves_interval=interval and tuple(interval),
        regret_per_move=mean_if_known("regret_per_move"),
        mean_return=mean_if_known("mean_return"),
        optimal_return=mean_if_known("optimal_return"),
        options=first.get("options", {}),
        review=max(reviews)[1] if reviews else None,
    )


def _t_interval(values: list[float]) -> Interval | None:
    """Student's 95% interval for the mean. One value gives none."""
    if len(values) < 2:
        return None
    mean, margin = fmean(values), stats.t.ppf(0.975, len(values) - 1) * stdev(values)
    margin /= len(values) ** 0.5
    return float(mean - margin), float(mean + margin)


PLAYS = {"greedy": "first choice", "sampled": "by chance", "search": "with search"}
"""In words for readers, since `greedy` is also an agent and `sampled` also a way to score."""

HEADINGS = [
    "Env",
    "Agent",
    "Observes",
    "Play",
    "Figures",
    "Wins",
    "Mean moves",
    "Perfect play",
    "Ratio",
    "95% over seeds",
    "Each seed",
]


def cells(row: Row) -> list[str]:
    """A row as text, under HEADINGS."""
    names = [run or seed for run, seed in zip(row.runs, row.seeds, strict=True)]
    by_seed = zip(names, row.ratios, strict=True)
    return [
        row.env,
        row.agent,
        row.observes,
        PLAYS[row.play],
        "exact" if row.exact else f"estimate from {row.episodes or 0:,} episodes",
        f"{row.figure(100 * row.win_rate, 2)}%",
        row.figure(row.mean_moves, 2)
        + (
            " ({:.1f} to {:.1f})".format(*row.mean_moves_interval)
            if row.mean_moves_interval
            else ""
        ),
        f"{row.optimal_moves:.2f}{' (bound)' if row.is_bound else ''}",
        row.figure(row.ratio, 3),
        "{:.3f} to {:.3f}".format(*row.seeds_interval) if row.seeds_interval else "",
        ", ".join(f"{seed}: {row.figure(each, 3)}" for seed, each in by_seed if seed is not None),
    ]
