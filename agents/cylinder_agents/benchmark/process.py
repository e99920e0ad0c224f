"""Runs a job in a process of its own: a crash ends nothing else, and no generator is shared."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from cylinder_agents.benchmark.job import INPUTS, RESULT, RUN, SPEC, Job, Outcome
from cylinder_agents.learning.run import BEST
from cylinder_envs.support.files import write_bytes

_WORKER = [sys.executable, "-P", "-m", "cylinder_agents.benchmark.worker"]
_POLL_SECONDS = 0.2


def run_job(job: Job, time_limit: int | None, is_abandoned: Callable[[], bool]) -> Outcome:
    # Windows cannot remove the log while a process that is being killed still has it open.
    with tempfile.TemporaryDirectory(prefix="cylinder-job-", ignore_cleanup_errors=True) as scratch:
        folder, made = Path(scratch), Path(scratch, "made")
        write_bytes(folder / SPEC, job.to_json().encode())
        for name, data in job.files.items():
            write_bytes(folder / INPUTS / name, data)
        with (
            (folder / "log").open("wb") as log,
            subprocess.Popen(
                [*_WORKER, scratch, str(made)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=log,
                env={"OMP_NUM_THREADS": "1", **os.environ, "PYTHONIOENCODING": "utf-8"},
                start_new_session=True,
            ) as process,
        ):
            worker = psutil.Process(process.pid)
            try:
                stopped = _wait(process, time_limit, is_abandoned)
            finally:
                kill_job(worker)
        if stopped:
            return Outcome({}, stopped)
        product = made / RUN / BEST if job.config else made / RESULT
        if (code := process.returncode) or not product.is_file():
            said = (folder / "log").read_text("utf-8", "replace").strip().splitlines()
            return Outcome(
                {}, said[-1] if said and code == 1 else f"Its process ended with code {code}."
            )
        files = [path for path in made.rglob("*") if path.is_file()]
        return Outcome({path.relative_to(made).as_posix(): path.read_bytes() for path in files})


def kill_job(worker: psutil.Process) -> None:
    """Kill a job's process and all that its policy started."""
    kill_children(worker)
    with suppress(psutil.Error, OSError):  # it has ended already
        if sys.platform == "win32":
            worker.kill()
        else:  # its group also has the processes whose parent has gone, which psutil cannot trace
            os.killpg(worker.pid, signal.SIGKILL)


def kill_children(parent: psutil.Process) -> None:
    with suppress(psutil.Error):
        for child in parent.children(recursive=True):
            with suppress(psutil.Error):
                child.kill()


def _wait(
    process: "subprocess.Popen[bytes]", time_limit: int | None, is_abandoned: Callable[[], bool]
) -> str | None:
    """Why it must be stopped, or None once it has ended."""
    began = time.monotonic()
    while not is_abandoned():
        with suppress(subprocess.TimeoutExpired):
            process.wait(_POLL_SECONDS)
            return None
        if time_limit is not None and time.monotonic() - began > time_limit:
            return f"It was stopped at the time limit of {time_limit} s."
    return "It was stopped with its sweep."
