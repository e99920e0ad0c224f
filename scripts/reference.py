"""Trains everything on the results page again: python scripts/reference.py [FOLDER]

It then saves the results, ships the median seeds' weights, and rebuilds the pages. Jobs that are
already in FOLDER are not run again.
"""

import json
import shutil
import sys
from pathlib import Path

import results
from cylinder_agents import progress
from cylinder_agents.benchmark.job import Job
from cylinder_agents.benchmark.plan import load_suite
from cylinder_agents.benchmark.sweep import run_sweep
from cylinder_agents.cli.output import progress_bar
from cylinder_agents.learning.run import BEST, DESCRIPTION, METRICS
from cylinder_agents.pretrained import INDEX, WEIGHTS
from saved import Saved, save


def main(folder: str = "runs/reference") -> None:
    jobs = load_suite("reference").jobs
    with progress.shown_by(progress_bar):
        sweep = run_sweep(jobs, Path(folder))
    if sweep.failures:
        sys.exit("\n".join(f"{job.label} failed: {error}" for job, error in sweep.failures))
    save(sweep)
    ship(Saved(), jobs, Path(folder))
    results.main()


def ship(saved: Saved, jobs: list[Job], folder: Path) -> None:
    runs = {(job.agent_name, job.seed): folder / "jobs" / job.key / "run" for job in jobs}
    shutil.rmtree(WEIGHTS)
    index: dict[str, list[str]] = {}
    for row in saved.shipped():
        index.setdefault(row.env, []).append(row.name)
        (WEIGHTS / row.agent).mkdir(parents=True, exist_ok=True)
        for name in (BEST, DESCRIPTION, METRICS):
            shutil.copyfile(runs[row.agent, row.median.seed] / name, WEIGHTS / row.agent / name)
    INDEX.write_text(json.dumps(index, indent=2, sort_keys=True) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
