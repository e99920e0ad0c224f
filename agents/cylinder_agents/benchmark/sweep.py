"""Runs a suite's unfinished jobs, here or on a Dask cluster, and keeps each result as it comes."""

import json
import threading
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cylinder_agents.benchmark.cluster import Cluster
from cylinder_agents.benchmark.job import FORMAT, RESULT, RUN, Job, Outcome, pack_agent
from cylinder_agents.benchmark.process import run_job
from cylinder_agents.learning.run import BEST
from cylinder_agents.support import progress
from cylinder_envs.compiled.threads import usable_cores
from cylinder_envs.support.errors import check_format, whole_number
from cylinder_envs.support.files import reporting, write_bytes

MAX_PROCESSES = 4096
MAX_SECONDS = 10**9


@dataclass(frozen=True)
class Sweep:
    results: list[tuple[Job, dict[str, Any]]]
    failures: list[tuple[Job, str]]
    skipped: int
    """How many of the results were there already."""


def run_sweep(
    jobs: Sequence[Job],
    out: Path,
    processes: int | None = None,
    cluster: Cluster | None = None,
    time_limit: int | None = None,
) -> Sweep:
    if processes is None:
        processes = usable_cores()
    else:
        processes = whole_number("jobs", processes, 1, MAX_PROCESSES)
    if time_limit is not None:
        whole_number("The time limit", time_limit, 1, MAX_SECONDS)
    with reporting("write", out):
        (out / "jobs").mkdir(parents=True, exist_ok=True)
    pending = [job for job in jobs if _stored(out, job) is None or job.runs_users_code]
    errors = {}
    if pending:
        work = [_what_is_left(out, job) for job in pending]
        outcomes = cluster.run(work, time_limit) if cluster else _here(work, time_limit, processes)
        with closing(outcomes), progress.bar("Running jobs", len(pending)) as advance:
            for place, outcome in outcomes:
                errors[pending[place].key] = outcome.error
                _store(out, pending[place], outcome)
                advance(1)
    # A job that has just failed may have an older result.
    stored = [(job, None if errors.get(job.key) else _stored(out, job)) for job in jobs]
    return Sweep(
        results=[(job, result) for job, result in stored if result],
        failures=[(job, str(errors.get(job.key))) for job, result in stored if not result],
        skipped=len(jobs) - len(pending),
    )


def _what_is_left(out: Path, job: Job) -> Job:
    """A finished training is kept, even where its score must be taken again."""
    run = out / "jobs" / job.key / RUN
    if job.config and _stored(out, job) and (run / BEST).is_file():
        return replace(job, config=None, **pack_agent(str(run)))
    return job


def _here(
    jobs: Sequence[Job], time_limit: int | None, processes: int
) -> Generator[tuple[int, Outcome], None, None]:
    pool, is_over = ThreadPoolExecutor(processes), threading.Event()
    try:
        futures = {
            pool.submit(run_job, job, time_limit, is_over.is_set): place
            for place, job in enumerate(jobs)
        }
        for future in as_completed(futures):
            yield futures.pop(future), future.result()
    finally:
        is_over.set()
        pool.shutdown(cancel_futures=True)


def _store(out: Path, job: Job, outcome: Outcome) -> None:
    # The result goes last, since it is what marks the job as finished.
    for name in sorted(outcome.files, key=lambda name: name == RESULT):
        write_bytes(out / "jobs" / job.key / name, outcome.files[name])


def _stored(out: Path, job: Job) -> dict[str, Any] | None:
    try:
        result: dict[str, Any] = json.loads((out / "jobs" / job.key / RESULT).read_bytes())
        version = result["format"]
    except (OSError, ValueError, KeyError, TypeError):
        return None
    check_format("job result", version, FORMAT)
    return result
