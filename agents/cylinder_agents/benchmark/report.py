"""Writes a sweep as JSON, CSV, Markdown, charts and one page. Names stay plain text."""

import csv
import hashlib
import io
import json
import re
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from cylinder_agents.benchmark.charts import Charts
from cylinder_agents.benchmark.dials import dials
from cylinder_agents.benchmark.job import PAGE, PLAYS, Job
from cylinder_agents.benchmark.leaderboard import leaderboard
from cylinder_agents.benchmark.plots import MOST_RANKED, dial_chart
from cylinder_agents.benchmark.summary import HEADINGS, Row, cells, evaluations, names_of, summarise
from cylinder_agents.benchmark.sweep import Sweep
from cylinder_agents.learning.learner import VALIDATION_STARTS
from cylinder_agents.support.pages import fill
from cylinder_envs.support import progress
from cylinder_envs.support.files import write_bytes, write_text

FORMAT = 1

_CSV_COLUMNS = [
    *("env", "env_id", "agent", "training_seed", "play", "method", "exact", "starts", "episodes"),
    *("win_rate", "timeout_rate", "mean_moves", "reference", "optimal_moves", "ratio"),
    *("optimal_move_share", "regret_per_move", "observes", "error", "run"),
    *("dial", "dial_value", "dial_env"),
    *("mean_moves_low", "mean_moves_high", "win_rate_low", "win_rate_high"),
    *("mean_return", "optimal_return"),
    *("optimal_moves_low", "optimal_moves_high", "ratio_low", "ratio_high"),
]


@progress.bar("Writing the report")
def write_report(title: str, sweep: Sweep, out: Path) -> dict[str, Any]:
    """Write all the files, and return what the JSON one holds."""
    rows, scores = summarise(sweep), evaluations(sweep)
    code = next((job.code for job in sweep.jobs), None)
    results = {
        "format": FORMAT,
        "name": title,
        "code": code,
        "summary": [asdict(row) for row in rows],
        "evaluations": scores,
        "failures": [{"job": job.label, "error": error} for job, error in sweep.failures],
    }
    _keep_results_of_other_code(out, code)
    write_text(out / "results.json", json.dumps(results, indent=2) + "\n")
    write_text(out / "results.csv", _csv([*map(_with_ends, scores), *_as_scores(sweep.failures)]))
    write_text(out / "results.md", _markdown(rows, sweep.failures))
    write_text(out / PAGE, _page(title, rows, sweep, Charts(out)))
    return results


def _keep_results_of_other_code(out: Path, code: str | None) -> None:
    """They may have been published, and no sweep by this code can give them again."""
    with suppress(FileNotFoundError, ValueError, AttributeError):  # it is missing or damaged
        earlier = (out / "results.json").read_bytes()
        if json.loads(earlier).get("code") != code:
            write_bytes(
                out / f"earlier-results-{hashlib.sha256(earlier).hexdigest()[:8]}.json", earlier
            )


def _with_ends(score: dict[str, Any]) -> dict[str, Any]:
    """Each interval as two columns."""
    return score | {
        f"{name}_{end}": value
        for name in ("mean_moves", "win_rate", "optimal_moves", "ratio")
        for end, value in zip(("low", "high"), score[f"{name}_interval"] or (), strict=False)
    }


def _as_scores(failures: list[tuple[Job, str]]) -> list[dict[str, Any]]:
    return [names_of(job) | {"error": error} for job, error in failures]


def _csv(scores: list[dict[str, Any]]) -> str:
    def as_text(value: Any) -> Any:
        """A spreadsheet would run a name that begins like a formula, so it gets a leading `'`."""
        return (
            f"'{value}"
            if isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value)
            else value
        )

    text = io.StringIO()
    table = [[as_text(score.get(column)) for column in _CSV_COLUMNS] for score in scores]
    csv.writer(text).writerows([_CSV_COLUMNS, *table])
    return text.getvalue()


def _markdown(rows: list[Row], failures: list[tuple[Job, str]]) -> str:
    def as_text(cell: str) -> str:
        return re.sub(r"([\\`*_\[\]<>|&~$])", r"\\\1", " ".join(cell.split()))

    lines = [HEADINGS, ["---"] * len(HEADINGS), *([*map(as_text, cells(row))] for row in rows)]
    table = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    failed = "".join(f"- {as_text(f'{job.label}: {error}')}\n" for job, error in failures)
    return f"{table}\nFailed jobs:\n\n{failed}" if failed else table


def _page(title: str, rows: list[Row], sweep: Sweep, charts: Charts) -> str:
    return fill(
        "report.html",
        title=title,
        standings=list(leaderboard(rows, sweep, charts)),
        failures=sweep.failures,
        dials=[
            (dial, charts.save(f"dial {dial.env} {dial.option}", dial_chart(dial)))
            for dial in dials(rows, sweep.jobs)
        ],
        plays=PLAYS,
        most_ranked=MOST_RANKED,
        validation_starts=VALIDATION_STARTS,
    )
