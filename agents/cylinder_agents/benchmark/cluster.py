"""Runs jobs on a Dask cluster, whose workers must have the same code as this machine."""

import json
import pickle
import time
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from cylinder_agents.benchmark.job import IMPORTS, RUN, Job, Outcome
from cylinder_agents.benchmark.process import run_job
from cylinder_agents.players.usercode import changed_modules
from cylinder_agents.support.extras import require_extra
from cylinder_envs.support.errors import CylinderError

_CONNECT_SECONDS = 10
_FETCH_SECONDS = 5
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
        """Each job's index and outcome, as they come. A lost worker's job goes to another."""
        require_extra("cluster", "--scheduler")
        import distributed

        try:
            client = distributed.Client(
                self.address, timeout=_CONNECT_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise CylinderError(f"No Dask scheduler answers at {self.address}: {error}.") from None
        with client:
            # Dask's scheduler would unpickle a plain task, and it need not have this package.
            tasks = (pickle.dumps(partial(_run_on_worker, job, time_limit)) for job in jobs)
            futures = {
                client.submit(lambda task: pickle.loads(task)(), task, pure=False): place
                for place, task in enumerate(tasks)
            }
            yield from self._as_completed(client, futures)
            why = (
                f"The scheduler at {self.address} had no worker for {self.patience} s. Start some, "
                "or allow longer with --wait-for-workers."
            )
            for place in futures.values():
                yield place, Outcome({}, why)

    def _as_completed(
        self, client: Any, futures: dict[Any, int]
    ) -> Generator[tuple[int, Outcome], None, None]:
        """Takes each from `futures`, and ends early if there is nobody to do the rest."""
        deadline = None
        while True:
            for future in list(futures):
                if outcome := _fetch(future):
                    yield futures.pop(future), _checked(outcome)
                    future.release()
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


def _run_on_worker(job: Job, time_limit: int | None) -> Outcome:
    """Dask only marks a running task as cancelled, so we watch for that and stop the job."""
    import distributed

    worker = distributed.get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    return run_job(job, time_limit, lambda: task.state == "cancelled")


def _fetch(future: Any) -> Outcome | None:
    """None if it is not done, or if its worker left with the result before we had it."""
    seconds = _FETCH_SECONDS
    while future.done():
        try:
            outcome: Outcome = future.result(seconds)
        except Exception as error:  # whatever the cluster did to this job, the rest go on
            if isinstance(error, TimeoutError) and future.status != "error":
                seconds *= 2  # if it is still done, it is a large run on a slow network
                continue
            cause = f"Dask could not run it: {error!r}."
            return Outcome({}, f"{cause} Check that each worker has this copy of cylinder-gym.")
        return outcome
    return None


def _checked(outcome: Outcome) -> Outcome:
    """A failure in its place, if the worker's copy of one of the user's modules is not ours."""
    imports = outcome.files.get(IMPORTS) or outcome.files.get(f"{RUN}/{IMPORTS}", b"{}")
    if changed := changed_modules(json.loads(imports)):
        return Outcome(
            {},
            f"Its worker has another copy of the module {changed[0]} than this machine. Give every "
            "worker the same copy, and run the sweep again.",
        )
    return outcome


def _has_workers(client: Any) -> bool:
    try:
        return bool(client.nthreads())
    except OSError:  # the scheduler has gone
        return False
