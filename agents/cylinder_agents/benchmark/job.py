"""One cell of a suite. A job carries all it needs and returns all it made, so no disk is shared."""

import hashlib
import json
import re
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from cylinder_agents.learning.run import BEST, DESCRIPTION, METRICS
from cylinder_agents.learning.sb3.beside import files_beside
from cylinder_agents.players.builtin import BUILTINS
from cylinder_agents.players.loading import split_search
from cylinder_agents.players.usercode import names_a_module, source_digest
from cylinder_envs.registry import game_module

FORMAT = 1
RESULT = "result.json"
SPEC = "job.json"
INPUTS = "agent"
RUN = "run"
IMPORTS = "imports.json"
STATISTICS = "vec_normalize"
"""The option that names an SB3 model's statistics. In a job it is a path among the files."""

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
    """What to train. If there is nothing, `agent` is scored as it is."""
    agent: str = ""
    files: Files = field(default_factory=dict)
    """Where there are any, `agent` is a path among them or names a module."""
    source_digest: str = ""
    game: str = ""
    """The module that registers `env`, if it is not one of ours."""
    game_digest: str = ""
    release: str = field(default_factory=lambda: version("cylinder-gym"))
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
    def label(self) -> str:
        seed = "" if self.seed is None else f", seed {self.seed}"
        return f"{self.agent_name} on {self.env_name}{f', {self.run}' if self.run else seed}"

    @property
    def key(self) -> str:
        """A folder name that changes with the settings, weights, modules and release."""
        fields = json.loads(self.to_json())
        for name in _CHANGE_NO_RESULT:
            del fields[name]
        digest = hashlib.sha256(json.dumps(fields).encode()).hexdigest()[:12]
        return f"{re.sub('[^A-Za-z0-9]+', '-', self.label).strip('-')[:60]}-{digest}"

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
    if agent in BUILTINS:
        return {"agent": agent}
    if names_a_module(agent):
        return {"agent": agent, "source_digest": source_digest(agent.partition(":")[0])}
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


def pack_game(env: str) -> dict[str, str]:
    module = game_module(env)
    is_ours = module.partition(".")[0] == "cylinder_envs"
    return {} if is_ours else {"game": module, "game_digest": source_digest(module)}


def other_copy(module: str) -> str:
    return (
        f"The process that ran it has another copy of the module {module} than the one that the "
        "sweep was started with. Give every worker the same copy, and run the sweep again."
    )
