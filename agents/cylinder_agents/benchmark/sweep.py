"""Runs a suite's unfinished jobs, here or on a Dask cluster, and keeps each result as it comes."""

import json
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from cylinder_agents.benchmark.job import FORMAT, RESULT, Job, Outcome, run_job
from cylinder_agents.support import progress
from cylinder_agents.support.extras import require_extra
from cylinder_envs.compiled.threads import usable_cores
from cylinder_envs.support.errors import CylinderError, check_format, whole_number
from cylinder_envs.support.files import reporting, write_bytes

_CONNECT_SECONDS = 10

Runner = Callable[[Job], Outcome]
Outcomes = Generator[tuple[Job, Outcome], None, None]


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
    scheduler: str | None = None,
    time_limit: int | None = None,
) -> Sweep:
    processes = whole_number("jobs", usable_cores() if processes is None else processes, 1)
    if time_limit is not None:
        whole_number("The time limit", time_limit, 1)
    run = partial(run_job, time_limit=time_limit)
    with reporting("write", out):
        (out / "jobs").mkdir(parents=True, exist_ok=True)
    pending = [job for job in jobs if _stored(out, job) is None]
    errors = {}
    if pending:
        outcomes = (
            _on_cluster(run, pending, scheduler) if scheduler else _here(run, pending, processes)
        )
        with closing(outcomes), progress.bar("Running jobs", len(pending)) as advance:
            for job, outcome in outcomes:
                errors[job.key] = outcome.error
                _store(out, job, outcome)
                advance(1)
    stored = [(job, _stored(out, job)) for job in jobs]
    return Sweep(
        results=[(job, result) for job, result in stored if result],
        failures=[(job, str(errors.get(job.key))) for job, result in stored if not result],
        skipped=len(jobs) - len(pending),
    )


def _here(run: Runner, jobs: Sequence[Job], processes: int) -> Outcomes:
    pool = ThreadPoolExecutor(processes)
    try:
        futures = {pool.submit(run, job): job for job in jobs}
        for future in as_completed(futures):
            yield futures.pop(future), future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _on_cluster(run: Runner, jobs: Sequence[Job], address: str) -> Outcomes:
    """Dask hands the job of a lost worker to another."""
    require_extra("cluster", "--scheduler")
    import distributed

    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CylinderError(f"No Dask scheduler answers at {address}: {error}.") from None
    with client:
        futures = {client.submit(run, job, pure=False): job for job in jobs}
        for future in distributed.as_completed(list(futures), loop=client.loop):
            try:
                outcome = future.result()
            except Exception as error:  # whatever the cluster did to this job, the rest go on
                outcome = Outcome({}, repr(error))
            yield futures.pop(future), outcome
            future.release()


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
