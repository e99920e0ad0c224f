"""The saved results of the `reference` suite, from which the results page is built."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from cylinder_agents.benchmark.job import Job
from cylinder_agents.benchmark.sweep import Sweep
from cylinder_agents.core.policy import SEARCH
from cylinder_agents.learning.config import Config
from cylinder_agents.learning.run import Metrics

FILE = Path(__file__).resolve().parents[1] / "docs" / "results.jsonl"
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
    agent: str
    config: Config | None
    scores: list[Score]
    curves: list[list[Metrics]]
    median: Score
    """The score of the seed whose greedy play is the median."""

    @property
    def name(self) -> str:
        return f"{self.agent}+{SEARCH}" if self.median.play == SEARCH else self.agent


def save(sweep: Sweep, planned: list[Job]) -> None:
    """A line for each planned job: from the sweep if it was in it, and otherwise as it was."""
    kept = [field.name for field in fields(Score) if field.name != "seed"]
    fresh = [
        {
            "env": job.env,
            "agent": job.agent_name,
            "seed": job.seed,
            "scores": [{name: score[name] for name in kept} for score in result["evaluations"]],
            "config": job.config,
            "curve": [list(Metrics.of(row).scores().values()) for row in result["curve"]],
        }
        for job, result in sweep.results
    ]
    by_job = {(line["env"], line["agent"], line["seed"]): line for line in _lines() + fresh}
    lines = [by_job[job.env, job.agent_name, job.seed] for job in planned]
    text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
    FILE.write_text(text, encoding="utf-8", newline="\n")


def _lines() -> list[dict[str, Any]]:
    return [json.loads(line) for line in FILE.read_bytes().splitlines()]


class Saved:
    def __init__(self) -> None:
        groups: dict[tuple[str, str], list[dict[str, Any]]] = {}
        for job in _lines():
            groups.setdefault((job["env"], job["agent"]), []).append(job)
        self.rows = [
            _row(jobs, style) for jobs in groups.values() for style in range(len(jobs[0]["scores"]))
        ]
        self.envs = list(dict.fromkeys(row.env for row in self.rows))

    def trained(self) -> list[Row]:
        """As `--agent` plays them: greedily, or with a search."""
        return [row for row in self.rows if row.config and row.median.play != "sampled"]

    def shipped(self) -> list[Row]:
        """Best first."""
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
        agent=first["agent"],
        config=Config.read(first["config"]) if first["config"] else None,
        scores=[Score(job["seed"], **job["scores"][style]) for job in jobs],
        curves=[[Metrics(*point) for point in job["curve"]] for job in jobs],
        median=Score(median["seed"], **median["scores"][style]),
    )
