"""A suite of envs, agents and seeds in one TOML file, and the jobs it stands for."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from cylinder_agents.benchmark.evaluation import MAX_EPISODES
from cylinder_agents.benchmark.job import Job, pack_agent
from cylinder_agents.builtin import BUILTINS
from cylinder_agents.documents import Settings, locate, read_toml, with_paths_from
from cylinder_agents.extras import require_extra
from cylinder_agents.learning.config import Config, Count, Seed, load_config
from cylinder_agents.learning.run import Run
from cylinder_agents.roster import load_agent
from cylinder_agents.task import Task, self_contained
from cylinder_envs.errors import CylinderError, check_format, one_of
from cylinder_envs.registry import short_id
from cylinder_envs.userfiles import PathLike, expanded

FORMAT = 1
MAX_JOBS = 10_000


class EnvEntry(Settings):
    env: str
    name: str = ""
    options: dict[str, Any] = Field(default_factory=dict)
    evaluation_options: dict[str, Any] = Field(default_factory=dict)

    @property
    def label(self) -> str:
        return self.name or short_id(self.env)


class AgentEntry(Settings):
    agent: str = ""
    config: str = ""
    name: str = ""
    envs: list[str] = Field(default_factory=list)
    options: dict[str, Any] = Field(default_factory=dict)
    steps: Count | None = None

    @model_validator(mode="after")
    def _is_played_or_trained(self) -> Self:
        if bool(self.agent) == bool(self.config) or (self.agent and self.steps):
            raise CylinderError("Give either agent, to score it, or config and steps, to train it.")
        return self

    @property
    def label(self) -> str:
        return self.name or self.agent or Path(self.config).stem


def _bare(key: str) -> BeforeValidator:
    """Lets a plain string stand for a table with that one key."""
    return BeforeValidator(lambda entry: {key: entry} if isinstance(entry, str) else entry)


class Suite(Settings):
    format: int = FORMAT
    name: str
    envs: list[Annotated[EnvEntry, _bare("env")]] = Field(min_length=1)
    agents: list[Annotated[AgentEntry, _bare("agent")]] = Field(min_length=1)
    seeds: list[Seed] = Field(default=[0], min_length=1)
    episodes: Annotated[int, Field(ge=1, le=MAX_EPISODES)] | None = None

    @model_validator(mode="after")
    def _has_no_twins(self) -> Self:
        labels: dict[str, list[Any]] = {
            "env": [env.label for env in self.envs],
            "agent": [agent.label for agent in self.agents],
            "seed": self.seeds,
        }
        for what, values in labels.items():
            value, count = Counter(values).most_common(1)[0]
            if count > 1:
                raise CylinderError(f"The {what} {value!r} is listed twice. Drop or rename one.")
        if len(self.envs) * len(self.agents) * len(self.seeds) > MAX_JOBS:
            raise CylinderError(f"A suite is limited to {MAX_JOBS:,} envs x agents x seeds.")
        return self


def load_suite(name: PathLike, trust: bool = False) -> tuple[str, list[Job]]:
    """The suite's title and its jobs, each checked as far as it can be without running."""
    path = locate(name, "suites")
    values = {"name": path.stem} | read_toml(path)
    try:
        check_format("suite", values.get("format", FORMAT), FORMAT)
        suite = Suite.read(values)
        jobs = [job for entry in suite.agents for job in _jobs(suite, entry, path.parent, trust)]
    except CylinderError as error:
        raise CylinderError(f"{name}: {error}") from None
    order = [env.label for env in suite.envs]
    return suite.name, sorted(jobs, key=lambda job: order.index(job.env_name))


def _jobs(suite: Suite, entry: AgentEntry, folder: Path, trust: bool) -> Iterator[Job]:
    config = load_config(locate(entry.config, beside=folder)) if entry.config else None
    path = folder / expanded(entry.agent)
    agent = str(path) if entry.agent not in BUILTINS and path.exists() else entry.agent
    home = config or (Run.open(agent).config if Run.is_at(agent) else None)
    for env in _envs_of(suite, entry, home):
        options = with_paths_from(folder, env.options | entry.options)
        scored = options | with_paths_from(folder, env.evaluation_options)
        common: dict[str, Any] = {
            "env_name": env.label,
            "agent_name": entry.label,
            "env": short_id(env.env),
            "episodes": suite.episodes,
            "options": self_contained(env.env, scored),
        }
        if config:
            trained = _for_training(config.changed(steps=entry.steps), env.env, options)
            task = Task.of(env.env, trained.options | scored)
            jobs = [Job(**common, config=trained.changed(seed=s).model_dump()) for s in suite.seeds]
        else:
            task = Task.of(env.env, scored)
            if agent not in BUILTINS:
                task = load_agent(env.env, agent, trust=trust, **scored).task
            jobs = [Job(**common, **pack_agent(agent))]
        listed = Task.of(env.env, with_paths_from(folder, env.options | env.evaluation_options))
        _require_same_game(entry.label, task, env.label, listed)
        yield from jobs


def _require_same_game(agent: str, task: Task, env: str, listed: Task) -> None:
    """The rows under one env's name must be comparable."""
    for name in sorted(task.world.keys() | listed.world.keys()):
        if task.world.get(name) != listed.world.get(name):
            raise CylinderError(
                f"The agent {agent!r} brings its own {name}, so it would not play the same game as "
                f"the others on {env!r}. Give that env the option, or list another for this agent."
            )


def _envs_of(suite: Suite, entry: AgentEntry, home: Config | None) -> list[EnvEntry]:
    """Those it names, or else the one it was trained on, or else all that it can play."""
    by_label = {env.label: env for env in suite.envs}
    if entry.envs:
        return [by_label[one_of("env of this suite", label, by_label)] for label in entry.envs]
    envs = [env for env in suite.envs if not home or short_id(env.env) == home.env]
    if entry.agent in BUILTINS:
        envs = [env for env in envs if BUILTINS[entry.agent].plays(type(Task.of(env.env).game))]
    if not envs:
        raise CylinderError(f"The agent {entry.label!r} plays none of the suite's envs.")
    return envs


def _for_training(config: Config, env: str, options: dict[str, Any]) -> Config:
    require_extra("train", "Training")
    from cylinder_agents.learning.training import check

    config = config.changed(env=env, options=config.options | options).self_contained()
    check(config)
    return config
