"""Runs a suite's unfinished jobs, here or on a Dask cluster, and keeps each result as it comes."""

import json
import threading
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from cylinder_agents.benchmark.cluster import Cluster
from cylinder_agents.benchmark.job import FORMAT, RESULT, RUN, Job, Outcome, pack_agent
from cylinder_agents.benchmark.process import run_job
from cylinder_agents.learning.run import BEST
from cylinder_agents.support import progress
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
        # A SLURM job may use only some of the cores. macOS has no such setting.
        processes = psutil.cpu_count() if psutil.MACOS else len(psutil.Process().cpu_affinity())
    else:
        processes = whole_number("jobs", processes, 1, MAX_PROCESSES)
    if time_limit is not None:
        whole_number("The time limit", time_limit, 1, MAX_SECONDS)
    with reporting("write", out):
        (out / "jobs").mkdir(parents=True, exist_ok=True)
    pending = [job for job in jobs if _stored(out, job) is None or job.runs_users_code]
    run = cluster.run if cluster else partial(_here, processes=processes)
    errors = {}
    if pending:
        with progress.bar("Running jobs", len(pending)) as advance:
            for wave, work in _waves(out, jobs, pending):
                with closing(run(work, time_limit)) as outcomes:
                    for place, outcome in outcomes:
                        errors[wave[place].key] = outcome.error
                        _store(out, wave[place], outcome)
                        advance(1)
    # A job that has just failed may have an older result.
    stored = [(job, None if errors.get(job.key) else _stored(out, job)) for job in jobs]
    return Sweep(
        results=[(job, result) for job, result in stored if result],
        failures=[(job, str(errors.get(job.key))) for job, result in stored if not result],
        skipped=len(jobs) - len(pending),
    )


def _waves(
    out: Path, jobs: Sequence[Job], pending: list[Job]
) -> Iterator[tuple[list[Job], list[Job]]]:
    """The jobs that can run together, each time with what is left to do of them.

    A network is trained once, so the other jobs that need it wait for a later wave.
    """
    while pending:
        runs, begun = _finished_runs(out, jobs), set[str]()
        wave, work, waiting = [], [], []
        for job in pending:
            if job.training in begun:
                waiting.append(job)
                continue
            wave.append(job)
            if job.training in runs:
                work.append(replace(job, config=None, **pack_agent(str(runs[job.training]))))
            else:
                work.append(job)
                begun |= {job.training} if job.training else set()
        yield wave, work
        pending = waiting


def _finished_runs(out: Path, jobs: Sequence[Job]) -> dict[str, Path]:
    """The run folder of each training. It is kept even where its score must be taken again."""
    return {
        job.training: run
        for job in jobs
        if job.training and ((run := out / "jobs" / job.key / RUN) / BEST).is_file()
        if _stored(out, job)
    }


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
