"""Gathers a sweep's results into one row for each env, agent and style of play."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from cylinder_agents.benchmark.job import Job
from cylinder_agents.benchmark.sweep import Sweep
from cylinder_agents.evaluation.statistics import Interval, mean_interval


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

    ratios = [score["ratio"] for score in scores]
    return Row(
        env=env,
        agent=agent,
        observes="; ".join(dict.fromkeys(score["observes"] for score in scores)),
        play=play,
        exact=all(score["exact"] for score in scores),
        reference=scores[0]["reference"],
        win_rate=mean("win_rate"),
        mean_moves=mean("mean_moves"),
        optimal_moves=mean("optimal_moves"),
        ratio=mean("ratio"),
        ratio_interval=mean_interval(ratios),
        seeds=[score["training_seed"] for score in scores],
        ratios=ratios,
        runs=[score["run"] for score in scores],
        dial=scores[0]["dial"],
        dial_value=scores[0]["dial_value"],
        dial_env=scores[0]["dial_env"],
    )


HEADINGS = [
    "Env",
    "Agent",
    "Observes",
    "Play",
    "Figures",
    "Wins",
    "Mean moves",
    "Best",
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
        row.play,
        "exact" if row.exact else "estimate",
        f"{row.win_rate:.2%}",
        f"{row.mean_moves:.2f}",
        f"{row.optimal_moves:.2f}{' (bound)' if row.reference == 'omniscient' else ''}",
        f"{row.ratio:.3f}",
        "{:.3f} to {:.3f}".format(*row.ratio_interval) if row.ratio_interval else "",
        ", ".join(f"{seed}: {ratio:.3f}" for seed, ratio in by_seed if seed is not None),
    ]
