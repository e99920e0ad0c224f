"""One cell of a suite. A job carries all it needs and returns all it made, so no disk is shared."""

import hashlib
import json
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from cylinder_agents.learning.run import BEST, DESCRIPTION, METRICS
from cylinder_agents.players.builtin import BUILTINS
from cylinder_agents.players.loading import split_search
from cylinder_agents.players.usercode import names_a_module, source_digest
from cylinder_envs.registry import game_module

FORMAT = 1
RESULT = "result.json"
SPEC = "job.json"
INPUTS = "agent"

Files = dict[str, bytes]
"""File contents by their relative POSIX paths."""


@dataclass(frozen=True)
class Job:
    env_name: str
    agent_name: str
    env: str
    episodes: int | None
    options: dict[str, Any] = field(default_factory=dict)
    config: dict[str, Any] | None = None
    """What to train. If there is nothing, `agent` is scored as it is."""
    agent: str = ""
    files: Files = field(default_factory=dict)
    """Where there are any, `agent` is a path among them."""
    source_digest: str = ""
    game: str = ""
    """The module that registers `env`, if it is not one of ours."""
    game_digest: str = ""
    release: str = field(default_factory=lambda: version("cylinder-gym"))

    @property
    def seed(self) -> int | None:
        return self.config["seed"] if self.config else None

    @property
    def label(self) -> str:
        seed = "" if self.seed is None else f", seed {self.seed}"
        return f"{self.agent_name} on {self.env_name}{seed}"

    @property
    def key(self) -> str:
        """A folder name that changes with the settings, weights, modules and release."""
        digest = hashlib.sha256(self.to_json().encode()).hexdigest()[:12]
        return f"{re.sub('[^A-Za-z0-9]+', '-', self.label).strip('-')[:60]}-{digest}"

    def to_json(self) -> str:
        files = {name: hashlib.sha256(data).hexdigest() for name, data in self.files.items()}
        return json.dumps(asdict(self) | {"files": files}, sort_keys=True)


@dataclass(frozen=True)
class Outcome:
    files: Files
    error: str | None = None


def pack_agent(agent: str) -> dict[str, Any]:
    """The fields of a Job that let another machine load this agent."""
    if agent in BUILTINS:
        return {"agent": agent}
    if names_a_module(agent):
        return {"agent": agent, "source_digest": source_digest(agent.partition(":")[0])}
    plain, search = split_search(agent)
    path = Path(plain)
    if path.suffix == ".zip":
        return {"agent": "model.zip", "files": {"model.zip": path.read_bytes()}}
    weights = path / BEST if path.is_dir() else path
    parts = [weights, weights.with_name(DESCRIPTION), weights.with_name(METRICS)]
    files = {part.name: part.read_bytes() for part in parts if part.exists()}
    return {"agent": weights.name + search, "files": files}


def pack_game(env: str) -> dict[str, str]:
    module = game_module(env)
    is_ours = module.partition(".")[0] == "cylinder_envs"
    return {} if is_ours else {"game": module, "game_digest": source_digest(module)}


def run_job(job: Job, time_limit: int | None = None) -> Outcome:
    """Run a job in a process of its own: a crash ends nothing else, and no generator is shared."""
    with tempfile.TemporaryDirectory(prefix="cylinder-job-") as scratch:
        folder, made = Path(scratch), Path(scratch, "made")
        (folder / SPEC).write_text(job.to_json(), encoding="utf-8")
        (folder / INPUTS).mkdir()
        for name, data in job.files.items():
            (folder / INPUTS / name).write_bytes(data)
        command = [
            sys.executable,
            "-P",
            "-m",
            "cylinder_agents.benchmark.worker",
            scratch,
            str(made),
        ]
        environment = {"OMP_NUM_THREADS": "1", **os.environ, "PYTHONIOENCODING": "utf-8"}
        with (
            (folder / "log").open("wb") as log,
            subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=log,
                env=environment,
            ) as process,
        ):
            try:
                code = process.wait(time_limit)
            except subprocess.TimeoutExpired:
                process.kill()
                return Outcome({}, f"It was stopped at the time limit of {time_limit} s.")
        if code or not (made / RESULT).is_file():
            said = (folder / "log").read_text("utf-8", "replace").strip().splitlines()
            return Outcome(
                {}, said[-1] if said and code == 1 else f"Its process ended with code {code}."
            )
        files = [path for path in made.rglob("*") if path.is_file()]
        return Outcome({path.relative_to(made).as_posix(): path.read_bytes() for path in files})
