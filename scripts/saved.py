"""The saved results of the suites from which the results page is built."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from cylinder_agents.benchmark.job import Job
from cylinder_agents.benchmark.sweep import Sweep
from cylinder_agents.core.policy import SEARCH
from cylinder_agents.learning.config import Config
from cylinder_agents.learning.run import Metrics

FOLDER = Path(__file__).resolve().parents[1] / "docs" / "results"
SUITES = ("reference", "difficulty")
NOT_SHIPPED = ("stock-ppo", "ladder-q-table")  # the table takes 27 MB, and two minutes to make


@dataclass(frozen=True)
class Score:
    seed: int | None
    play: str
    exact: bool
    episodes: int
    win_rate: float
    mean_moves: float
    reference: str
    optimal_moves: float
    ratio: float


@dataclass(frozen=True)
class Row:
    """One agent's way to play on one env, over its seeds."""

    env: str
    dial_value: Any
    agent: str
    config: Config | None
    scores: list[Score]
    curves: list[list[Metrics]]
    median: Score
    """The score of the seed whose greedy play is the median."""

    @property
    def name(self) -> str:
        return f"{self.agent}+{SEARCH}" if self.median.play == SEARCH else self.agent

    @property
    def minutes(self) -> float:
        """What the slowest seed's training took."""
        return max(curve[-1].seconds for curve in self.curves) / 60


def save(suite: str, sweep: Sweep, planned: list[Job]) -> None:
    """A line for each planned job: from the sweep if it was in it, and otherwise as it was."""
    kept = [field.name for field in fields(Score) if field.name != "seed"]
    fresh = [
        {
            "env": job.env,
            "dial_value": job.dial_value,
            "agent": job.agent_name,
            "seed": job.seed,
            "scores": [{name: score[name] for name in kept} for score in result["evaluations"]],
            "config": job.config,
            "curve": [list(Metrics.of(row).scores().values()) for row in result["curve"]],
        }
        for job, result in sweep.results
    ]
    by_job = {(*_row_of(line), line["seed"]): line for line in _lines(suite) + fresh}
    lines = [by_job[job.env, job.dial_value, job.agent_name, job.seed] for job in planned]
    text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
    (FOLDER / f"{suite}.jsonl").write_text(text, encoding="utf-8", newline="\n")


def _lines(suite: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (FOLDER / f"{suite}.jsonl").read_bytes().splitlines()]


def _row_of(line: dict[str, Any]) -> tuple[str, Any, str]:
    return line["env"], line["dial_value"], line["agent"]


class Saved:
    def __init__(self, suite: str = "reference") -> None:
        groups: dict[tuple[str, Any, str], list[dict[str, Any]]] = {}
        for job in _lines(suite):
            groups.setdefault(_row_of(job), []).append(job)
        self.rows = [
            _row(jobs, style) for jobs in groups.values() for style in range(len(jobs[0]["scores"]))
        ]
        self.envs = list(dict.fromkeys(row.env for row in self.rows))

    def trained(self) -> list[Row]:
        """As `--agent` plays them: greedily, or with a search."""
        return [row for row in self.rows if row.config and row.median.play != "sampled"]

    def ranked(self, env: str) -> list[Row]:
        """Best first, and of equals the one that trains sooner."""
        rows = [row for row in self.trained() if row.env == env]
        return sorted(rows, key=lambda row: (row.median.mean_moves, row.minutes))

    def shipped(self) -> list[Row]:
        """Best first. Equals keep the suite's order, so that `pretrained` changes only to gain."""
        rows = [row for row in self.trained() if row.agent not in NOT_SHIPPED]
        return sorted(rows, key=lambda row: row.median.ratio)

    def sampled(self, greedy: Row) -> Row | None:
        same = (row for row in self.rows if (row.env, row.name) == (greedy.env, greedy.name))
        return next((row for row in same if row.median.play == "sampled"), None)

    def baselines(self, env: str) -> dict[str, Score]:
        return {row.agent: row.median for row in self.rows if row.env == env and not row.config}


def _row(jobs: list[dict[str, Any]], style: int) -> Row:
    first = jobs[0]
    median = sorted(jobs, key=lambda job: job["scores"][0]["mean_moves"])[len(jobs) // 2]
    return Row(
        env=first["env"],
        dial_value=first["dial_value"],
        agent=first["agent"],
        config=Config.read(first["config"]) if first["config"] else None,
        scores=[Score(job["seed"], **job["scores"][style]) for job in jobs],
        curves=[[Metrics(*point) for point in job["curve"]] for job in jobs],
        median=Score(median["seed"], **median["scores"][style]),
    )
