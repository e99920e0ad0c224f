"""Trains and scores the agents of the results page again, and ships the median seeds' weights."""

import argparse
import json
import shutil
import sys
from pathlib import Path

import results
from cylinder_agents.benchmark.job import Job
from cylinder_agents.benchmark.plan import load_suite
from cylinder_agents.benchmark.sweep import run_sweep
from cylinder_agents.learning.run import BEST, DESCRIPTION, METRICS
from cylinder_agents.players.pretrained import INDEX, WEIGHTS
from saved import SUITES, Saved, save


def main() -> None:
    planned = {suite: load_suite(suite).jobs for suite in SUITES}
    agents = list(dict.fromkeys(job.agent_name for jobs in planned.values() for job in jobs))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=agents, default=agents, metavar="AGENT")
    parser.add_argument("--out", type=Path, default="runs/reference", help="keeps finished jobs")
    arguments = parser.parse_args()

    chosen = {s: [job for job in planned[s] if job.agent_name in arguments.only] for s in SUITES}
    for suite, jobs in chosen.items():
        sweep = run_sweep(jobs, arguments.out, tell=print)
        if sweep.failures:
            sys.exit("\n".join(f"{job.label} failed: {error}" for job, error in sweep.failures))
        save(suite, sweep, planned[suite])
    ship(Saved(), chosen["reference"], arguments.out)
    results.main()


def ship(saved: Saved, jobs: list[Job], folder: Path) -> None:
    """An agent that is not among `jobs` keeps the weights it has."""
    runs = {(job.agent_name, job.seed): folder / "jobs" / job.key / "run" for job in jobs}
    index: dict[str, list[str]] = {}
    for row in saved.shipped():
        index.setdefault(row.env, []).append(row.name)
        if run := runs.get((row.agent, row.median.seed)):
            (WEIGHTS / row.agent).mkdir(exist_ok=True)
            for name in (BEST, DESCRIPTION, METRICS):
                shutil.copyfile(run / name, WEIGHTS / row.agent / name)
    for unlisted in set(WEIGHTS.glob("*/")) - {WEIGHTS / row.agent for row in saved.shipped()}:
        shutil.rmtree(unlisted)
    INDEX.write_text(json.dumps(index, indent=2, sort_keys=True) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
