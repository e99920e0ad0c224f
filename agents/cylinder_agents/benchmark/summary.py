"""Gathers a sweep's results into one row for each env, agent and style of play."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

from scipy import stats

from cylinder_agents.benchmark.job import Job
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
        {"observes": ""} | score | names_of(job)  # a stored result may lack that key
        for job, result in sweep.results
        for score in result["evaluations"]
    ]


def summarise(sweep: Sweep) -> list[Row]:
    groups = defaultdict(list)
    for score in evaluations(sweep):
        groups[score["env"], score["agent"], score["play"]].append(score)
    return [_row(*names, scores) for names, scores in groups.items()]


def _row(env: str, agent: str, play: str, scores: list[dict[str, Any]]) -> Row:
    def mean(name: str) -> float:
        return fmean(score[name] for score in scores)

    ratios, first = [score["ratio"] for score in scores], scores[0]
    regrets = [score["regret_per_move"] for score in scores]
    interval = first.get("mean_moves_interval") if len(scores) == 1 else None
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
        ratio_interval=_t_interval(ratios),
        seeds=[score["training_seed"] for score in scores],
        ratios=ratios,
        runs=[score["run"] for score in scores],
        dial=first["dial"],
        dial_value=first["dial_value"],
        dial_env=first["dial_env"],
        episodes=next((score.get("episodes") for score in scores if not score["exact"]), None),
        mean_moves_interval=interval and tuple(interval),
        regret_per_move=None if None in regrets else fmean(regrets),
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
        f"{row.optimal_moves:.2f}{' (bound)' if row.reference == 'omniscient' else ''}",
        row.figure(row.ratio, 3),
        "{:.3f} to {:.3f}".format(*row.seeds_interval) if row.seeds_interval else "",
        ", ".join(f"{seed}: {row.figure(each, 3)}" for seed, each in by_seed if seed is not None),
    ]
