"""A sweep's `jobs` folder, which has a folder for each job. No training in it is ever replaced."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from cylinder_agents.benchmark.job import IMPORTS, RESULT, RUN, Files, Job
from cylinder_agents.learning.run import BEST, DESCRIPTION, Run
from cylinder_agents.players.usercode import changed_modules
from cylinder_envs.support.files import reporting, write_bytes

JOBS = "jobs"

_WRITTEN_LAST = (RESULT, f"{RUN}/{DESCRIPTION}")
"""They mark a scoring and a training as whole."""


@dataclass(frozen=True)
class Store:
    folder: Path

    @classmethod
    def open(cls, out: Path) -> "Store":
        with reporting("write", out):
            (out / JOBS).mkdir(parents=True, exist_ok=True)
        return cls(out / JOBS)

    def result(self, job: Job) -> dict[str, Any] | None:
        """None if it is missing or damaged. No other code wrote it, as the key names our own."""
        try:
            result: dict[str, Any] = json.loads((self.folder / job.key / RESULT).read_bytes())
            return result if "evaluations" in result else None
        except (OSError, ValueError, TypeError):
            return None

    def runs(self, jobs: Sequence[Job]) -> dict[str, Path]:
        """The run folder of each `Job.training` that is finished, and is of today's game."""
        return {
            job.training: run
            for job in jobs
            if job.training and Run.is_at(run := self.folder / job.key / RUN)
            if (run / BEST).is_file() and not (job.game and _game_has_changed(run))
        }

    def outdated(self, jobs: Sequence[Job]) -> list[Job]:
        """Those with no result, but with a folder from other settings or other code."""
        others = {path.name for path in self.folder.iterdir()} - {job.key for job in jobs}
        stems = {name.rpartition("-")[0] for name in others}
        return [job for job in jobs if job.stem in stems and self.result(job) is None]

    def keep(self, job: Job, files: Files) -> None:
        folder = self.folder / job.key
        if f"{RUN}/{DESCRIPTION}" in files and (folder / RUN).exists():
            names = (folder / f"earlier-{RUN}-{number}" for number in count(1))
            with reporting("write", folder):
                (folder / RUN).rename(next(name for name in names if not name.exists()))
        for name in sorted(files, key=lambda name: name in _WRITTEN_LAST):
            write_bytes(folder / name, files[name])


def _game_has_changed(run: Path) -> bool:
    try:
        return bool(changed_modules(json.loads((run / IMPORTS).read_bytes())))
    except (OSError, ValueError):  # nothing says which code it was trained on
        return True
