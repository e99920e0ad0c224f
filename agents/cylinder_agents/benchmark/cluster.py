"""Runs jobs on a Dask cluster, whose workers must have the same code as this machine."""

import hashlib
import json
import pickle
import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cylinder_envs
from cylinder_agents.benchmark.job import IMPORTS, Job, Outcome, other_copy
from cylinder_agents.benchmark.process import run_job
from cylinder_agents.players.usercode import source_digest
from cylinder_agents.support.extras import require_extra
from cylinder_envs.support.errors import CylinderError

_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Cluster:
    address: str
    patience: int
    """How many seconds it may be without a worker."""
    tell: Callable[[str], None]

    def run(
        self, jobs: Sequence[Job], time_limit: int | None
    ) -> Generator[tuple[int, Outcome], None, None]:
        """Each outcome as it comes, with its job's place. A lost worker's job goes to another."""
        require_extra("cluster", "--scheduler")
        import distributed

        try:
            client = distributed.Client(
                self.address, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise CylinderError(f"No Dask scheduler answers at {self.address}: {error}.") from None
        with client:
            task = _checked_task(time_limit)
            futures = {
                client.submit(task, pickle.dumps(job), pure=False): place
                for place, job in enumerate(jobs)
            }
            for future in self._as_completed(client, futures):
                yield futures.pop(future), _outcome(future)
                future.release()
            why = (
                f"The scheduler at {self.address} had no worker for {self.patience} s. Start some, "
                "or allow longer with --wait-for-workers."
            )
            for place in futures.values():
                yield place, Outcome({}, why)

    def _as_completed(self, client: Any, futures: dict[Any, int]) -> Generator[Any, None, None]:
        """Ends early if there is nobody to do the rest."""
        deadline = None
        while True:
            yield from [future for future in futures if future.done()]
            if not futures:
                return
            if _has_workers(client):
                deadline = None
            elif deadline is None:
                self.tell(f"{self.address} has no workers. Waiting {self.patience} s for one.")
                deadline = time.monotonic() + self.patience
            elif time.monotonic() > deadline:
                return
            time.sleep(_POLL_SECONDS)


def installed_copy() -> str:
    """The release, with a digest of its code, since two copies may share a version number."""
    digest = hashlib.sha256()
    for package in (Path(cylinder_envs.__file__).parent, Path(__file__).parents[1]):
        for file in sorted(package.rglob("*.py"), key=Path.as_posix):
            digest.update(file.read_bytes().replace(b"\r\n", b"\n"))
    return f"{version('cylinder-gym')} (code {digest.hexdigest()[:12]})"


def run_on_worker(job: bytes, time_limit: int | None) -> Outcome:
    """Dask cannot stop a task that has begun: it only marks it as cancelled."""
    import distributed

    worker = distributed.get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    return run_job(pickle.loads(job), time_limit, lambda: task.state == "cancelled")


def _checked_task(time_limit: int | None) -> Callable[[bytes], Outcome | str]:
    """A closure travels whole, so it runs on a worker with any release, or with none."""
    ours = installed_copy()

    def job(pickled: bytes) -> Any:
        try:
            from cylinder_agents.benchmark.cluster import installed_copy, run_on_worker
        except ImportError:
            theirs = "an earlier one, or none"
        else:
            if (theirs := installed_copy()) == ours:
                return run_on_worker(pickled, time_limit)
        return (
            f"Its worker has another release of cylinder-gym: {theirs}. Install this one there: "
            f"{ours}."
        )

    return job


def _outcome(future: Any) -> Outcome:
    try:
        outcome: Outcome | str = future.result()
    except Exception as error:  # whatever the cluster did to this job, the rest go on
        outcome = repr(error)
    if isinstance(outcome, str):
        return Outcome({}, outcome)
    for module, digest in json.loads(outcome.files.get(IMPORTS, b"{}")).items():
        if source_digest(module) not in ("", digest):
            return Outcome({}, other_copy(module))
    return outcome


def _has_workers(client: Any) -> bool:
    try:
        return bool(client.nthreads())
    except OSError:  # the scheduler has gone
        return False
