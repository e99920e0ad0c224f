"""One cell of a suite. A job carries all it needs and returns all it made, so no disk is shared."""

import hashlib
import json
import re
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cylinder_envs
from cylinder_agents.learning.run import BEST, DESCRIPTION, METRICS
from cylinder_agents.learning.sb3.beside import files_beside
from cylinder_agents.players.builtin import BUILTINS
from cylinder_agents.players.loading import split_search
from cylinder_agents.players.usercode import names_a_module

FORMAT = 1
PAGE = "report.html"
RESULT = "result.json"
SPEC = "job.json"
INPUTS = "agent"
RUN = "run"
IMPORTS = "imports.json"
"""A digest of each of the user's modules that a training or a scoring imported."""
STATISTICS = "vec_normalize"
"""The option that names an SB3 model's statistics. In a job it is a path among the files."""

PLAYS = {"greedy": "first choice", "sampled": "by chance", "search": "with search"}
"""In words for readers, since `greedy` is also an agent and `sampled` also a way to score."""

_CHANGE_NO_RESULT = ("runs_users_code", "run", "run_seed", "dial", "dial_value", "dial_env")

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
    """What to train. A worker that is given one trains it, and otherwise scores `agent`."""
    agent: str = ""
    files: Files = field(default_factory=dict)
    """Where there are any, `agent` is a path among them or names a module."""
    game: str = ""
    """The module that registers `env`, if it is not one of ours."""
    code: str = ""
    """The copy of this package that must run it, as `installed_code` names it."""
    runs_users_code: bool = False
    """If so, what it imports and reads is unknown, and a stored score may be out of date."""
    run: str = ""
    """Its name in the suite, if it is one of a row's own runs."""
    run_seed: int | None = None
    dial: str = ""
    """The option that the suite turns, if it turns one on this env."""
    dial_value: Any = None
    dial_env: str = ""
    """The name that the envs at all the dial's values share."""

    @property
    def seed(self) -> int | None:
        return self.config["seed"] if self.config else self.run_seed

    @property
    def member(self) -> str:
        """Which of its row's seeds or runs it is. Empty for an agent that is scored once."""
        return self.run or ("" if self.seed is None else f"seed {self.seed}")

    @property
    def player(self) -> str:
        return ", ".join(filter(None, [self.agent_name, self.member]))

    @property
    def label(self) -> str:
        return ", ".join(filter(None, [f"{self.agent_name} on {self.env_name}", self.member]))

    @property
    def stem(self) -> str:
        """The part of `key` that is for people to read."""
        return re.sub("[^A-Za-z0-9]+", "-", self.label).strip("-")[:60]

    @property
    def key(self) -> str:
        """Its folder's name, which changes with the settings, the weights and our code."""
        fields = json.loads(self.to_json())
        for name in _CHANGE_NO_RESULT:
            del fields[name]
        digest = hashlib.sha256(json.dumps(fields).encode()).hexdigest()[:12]
        return f"{self.stem}-{digest}"

    @property
    def training(self) -> str | None:
        """Equal for jobs that would train the very same network, and None if it trains none."""
        return json.dumps(self.config, sort_keys=True) if self.config else None

    def to_json(self) -> str:
        files = {name: hashlib.sha256(data).hexdigest() for name, data in self.files.items()}
        return json.dumps(asdict(self) | {"files": files}, sort_keys=True)


@dataclass(frozen=True)
class Outcome:
    files: Files
    error: str | None = None


def pack_agent(agent: str) -> dict[str, Any]:
    """The fields of a Job that let another machine load this agent."""
    if agent in BUILTINS or names_a_module(agent):
        return {"agent": agent}
    plain, search = split_search(agent)
    path = Path(plain)
    if path.suffix == ".zip":
        beside = {f.relative_to(path.parent).as_posix(): f.read_bytes() for f in files_beside(path)}
        name = path.name if beside else "model.zip"  # they may be found by its name
        return {"agent": name, "files": {name: path.read_bytes(), **beside}}
    weights = path / BEST if path.is_dir() else path
    parts = [weights, weights.with_name(DESCRIPTION), weights.with_name(METRICS)]
    files = {part.name: part.read_bytes() for part in parts if part.exists()}
    return {"agent": weights.name + search, "files": files}


def installed_code() -> str:
    """The version with a digest of the source, since two copies may share a version number."""
    digest = hashlib.sha256()
    for package in (Path(cylinder_envs.__file__).parent, Path(__file__).parents[1]):
        for file in sorted(package.rglob("[!.]*.py"), key=Path.as_posix):  # not editors' scratch
            digest.update(file.read_bytes().replace(b"\r\n", b"\n"))
    return f"{version('cylinder-gym')} (code {digest.hexdigest()[:12]})"
