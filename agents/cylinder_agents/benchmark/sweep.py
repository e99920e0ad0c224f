"""Runs a suite's unfinished jobs, here or on a Dask cluster, and keeps each result as it comes."""

import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import psutil

from cylinder_agents.benchmark.cluster import Cluster
from cylinder_agents.benchmark.job import Job, Outcome, pack_agent
from cylinder_agents.benchmark.process import run_job
from cylinder_agents.benchmark.store import Store
from cylinder_envs.support import progress
from cylinder_envs.support.errors import whole_number

MAX_PROCESSES = 4096
MAX_SECONDS = 10**9

_EDITED = "The game's modules were edited during its training. Run the sweep again."


@dataclass(frozen=True)
class Sweep:
    results: list[tuple[Job, dict[str, Any]]]
    failures: list[tuple[Job, str]]
    skipped: int
    """How many of the results were there already."""

    @property
    def jobs(self) -> list[Job]:
        return [job for job, _ in [*self.results, *self.failures]]


def run_sweep(
    jobs: Sequence[Job],
    out: Path,
    processes: int | None = None,
    cluster: Cluster | None = None,
    time_limit: int | None = None,
    tell: Callable[[str], None] = lambda _: None,
) -> Sweep:
    """A training is stored before it is scored, so that no fault in the scoring can cost it."""
    if processes is None:
        # A SLURM job may use only some of the cores. macOS has no such setting.
        processes = psutil.cpu_count() if psutil.MACOS else len(psutil.Process().cpu_affinity())
    else:
        processes = whole_number("jobs", processes, 1, MAX_PROCESSES)
    if time_limit is not None:
        whole_number("The time limit", time_limit, 1, MAX_SECONDS)
    run = cluster.run if cluster else partial(_here, processes=processes)
    store = Store.open(out)

    def run_all(title: str, work: list[tuple[Job, Job]]) -> dict[str, str | None]:
        """Does a step of each job and stores what it made. Gives any errors by the jobs' keys."""
        errors: dict[str, str | None] = {}
        if work:
            outcomes = run([step for _, step in work], time_limit)
            with progress.bar(title, len(work)) as advance, closing(outcomes):
                for place, outcome in outcomes:
                    job, _ = work[place]
                    store.keep(job, outcome.files)
                    errors[job.key] = outcome.error
                    advance(1)
        return errors

    pending = [job for job in jobs if job.runs_users_code or store.result(job) is None]
    trainings = _trainings(pending, store.runs(jobs))
    if outdated := store.outdated(jobs):
        tell(_run_again(outdated, trainings, store.folder))
    first = [*trainings, *(job for job in pending if not job.config)]
    errors = run_all("Running jobs", [(job, job) for job in first])
    # A job that is left with no network to score fails as its training did.
    causes = {job.training: errors[job.key] for job in trainings}
    errors |= {job.key: causes.get(job.training) or _EDITED for job in pending if job.config}
    errors |= run_all("Scoring trained agents", _scorings(pending, store.runs(jobs)))

    # A job that has just failed may have an older result, which must not stand in.
    stored = [(job, None if errors.get(job.key) else store.result(job)) for job in jobs]
    return Sweep(
        results=[(job, result) for job, result in stored if result],
        failures=[(job, str(errors.get(job.key))) for job, result in stored if not result],
        skipped=len(jobs) - len(pending),
    )


def _trainings(pending: list[Job], runs: dict[str, Path]) -> list[Job]:
    """The first job that needs each network that is not yet trained."""
    first: dict[str, Job] = {}
    for job in pending:
        if job.training and job.training not in runs:
            first.setdefault(job.training, job)
    return list(first.values())


def _scorings(pending: list[Job], runs: dict[str, Path]) -> list[tuple[Job, Job]]:
    """Each job whose network is trained, and the same job with those weights for its config."""
    packed = cache(lambda training: pack_agent(str(runs[training])))
    return [
        (job, replace(job, config=None, run_seed=job.seed, **packed(job.training)))
        for job in pending
        if job.training in runs
    ]


def _run_again(outdated: list[Job], trainings: list[Job], folder: Path) -> str:
    retrained = {job.training for job in outdated} & {job.training for job in trainings}
    advice = " To score a stored run without training, list its folder under `runs` in a suite."
    return (
        f"The code or the settings have changed. Jobs to run again: {len(outdated)}. Trainings "
        f"among them: {len(retrained)}. All that they made before stays in {folder}."
    ) + (advice if retrained else "")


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
