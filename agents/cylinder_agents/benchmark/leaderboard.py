"""Ranks a sweep's agents on each env, with all that the report's page says of each."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from cylinder_agents.benchmark.charts import Chart, Charts
from cylinder_agents.benchmark.curves import Level, curve_card
from cylinder_agents.benchmark.job import PLAYS, Job
from cylinder_agents.benchmark.plots import ranking_chart
from cylinder_agents.benchmark.suite import value_text
from cylinder_agents.benchmark.summary import Row
from cylinder_agents.benchmark.sweep import Sweep
from cylinder_agents.learning.run import Metrics
from cylinder_agents.players.builtin import BUILTINS

_SOLVERS = ("optimal", "omniscient")
_MOST_BASELINES = 3

Results = list[tuple[Job, dict[str, Any]]]


@dataclass(frozen=True)
class Entry:
    row: Row
    rank: int | None
    """None for a solver, which is not ranked."""
    variant: str
    """How it plays, if the agent has more than one row."""
    lost: list[str]
    """Its seeds or runs that failed."""
    facts: dict[str, str]


class Curves(NamedTuple):
    agent: str
    chart: Chart
    exact: bool


@dataclass(frozen=True)
class Standings:
    env: str
    entries: list[Entry]
    failed: dict[str, str]
    """The agents that have no score at all, each with its error."""
    chart: Chart | None
    """None on a dial, whose own chart has these rows."""
    curves: list[Curves]

    @property
    def leader(self) -> Entry | None:
        return next((entry for entry in self.entries if entry.rank), None)


def leaderboard(rows: list[Row], sweep: Sweep, charts: Charts) -> Iterator[Standings]:
    drawn: set[str] = set()
    for env in dict.fromkeys(job.env_name for job in sweep.jobs):
        results: dict[str, Results] = defaultdict(list)
        for job, result in sweep.results:
            if job.env_name == env:
                results[job.agent_name].append((job, result))
        failures = [(job, error) for job, error in sweep.failures if job.env_name == env]
        ranked = sorted((row for row in rows if row.env == env), key=lambda row: row.ratio)
        rivals = [row for row in ranked if results[row.agent][0][0].agent not in _SOLVERS]
        entries = [
            Entry(
                row=row,
                rank=1 + sum(other.ratio < row.ratio for other in rivals)
                if row in rivals
                else None,
                variant=PLAYS[row.play] * (sum(other.agent == row.agent for other in ranked) > 1),
                lost=[job.member for job, _ in failures if job.agent_name == row.agent],
                facts=_facts(row, results[row.agent]),
            )
            for row in ranked
        ]
        failed = {job.agent_name: error for job, error in failures if job.agent_name not in results}
        baselines = [row for row in rivals if results[row.agent][0][0].agent in BUILTINS]
        curves = list(_curves(results, ranked, baselines[:_MOST_BASELINES], drawn, charts))
        chart = None
        if ranked and not ranked[0].dial:
            named = [(entry.row, entry.variant) for entry in entries]
            chart = charts.save(f"ranking {env}", ranking_chart(named))
        yield Standings(env, entries, failed, chart, curves)


def _facts(row: Row, results: Results) -> dict[str, str]:
    job, _ = results[0]
    steps = [each["curve"][-1]["steps"] for _, each in results if each["curve"]]
    regret = row.regret_per_move if row.exact else None  # an estimate of it has no interval
    facts = {
        "Perfect play": str(row.figures["Perfect play"]) + " moves" + ", a bound" * row.is_bound,
        "Play": PLAYS[row.play],
        "Observes": row.observes,
        "Regret a move": "" if regret is None else f"{regret:.3f}",
        "Algorithm": job.config["algorithm"] if job.config else "",
        "Training steps": f"{max(steps):,}" if steps else "",
        "Options": ", ".join(f"{name}={value_text(value)}" for name, value in row.options.items()),
        "Version": f"cylinder-gym {job.code}",
    }
    return {name: text for name, text in facts.items() if text}


def _is_trained_where_scored(job: Job) -> bool:
    """Only then can baselines' scores be laid on its curves."""
    return job.config is not None and job.options.items() <= job.config["options"].items()


def _curves(
    results: dict[str, Results],
    rows: list[Row],
    baselines: list[Row],
    drawn: set[str],
    charts: Charts,
) -> Iterator[Curves]:
    for agent, jobs in results.items():
        trained = [(job, result) for job, result in jobs if result["curve"]]
        runs = {
            job.member or "its training": [Metrics.of(row) for row in result["curve"]]
            for job, result in trained
        }
        if runs and (key := repr((agent, runs))) not in drawn:  # it may be scored on several envs
            drawn.add(key)
            job, result = trained[0]
            reference = next(row.reference for row in rows if row.agent == agent)
            exact, perfect = result["curve_is_exact"], result["curve"][-1]["optimal_moves"]
            marks = {reference + " on these starts" * (not exact): Level(perfect)}
            if _is_trained_where_scored(job):
                marks |= {
                    row.agent: Level(row.mean_moves, row.mean_moves_interval) for row in baselines
                }
            chart = charts.save(f"curves {agent} on {job.env_name}", curve_card(runs, marks))
            yield Curves(agent, chart, exact)
