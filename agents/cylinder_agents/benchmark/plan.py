"""Turns a suite into the jobs that it stands for."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from cylinder_agents.benchmark.job import STATISTICS, Job, installed_code, pack_agent
from cylinder_agents.benchmark.own_runs import find_runs, training_seed
from cylinder_agents.benchmark.suite import FORMAT, MAX_JOBS, AgentEntry, Suite, SuiteEnv
from cylinder_agents.core.task import MOVE_LIMIT, Task
from cylinder_agents.learning.config import Config, load_config
from cylinder_agents.learning.run import Run
from cylinder_agents.players.builtin import BUILTINS
from cylinder_agents.players.loading import load_agent, split_search
from cylinder_agents.players.pretrained import (
    PRETRAINED,
    is_pretrained,
    pretrained_names,
    pretrained_run,
)
from cylinder_agents.players.transfer import task_for
from cylinder_agents.players.usercode import names_a_module
from cylinder_agents.support.extras import MissingExtraError, require_extra
from cylinder_agents.support.settings import locate, read_toml, with_paths_from
from cylinder_envs.registry import game_class_of, game_module, short_id
from cylinder_envs.support import progress
from cylinder_envs.support.errors import CylinderError, check_format, one_of
from cylinder_envs.support.files import PathLike, expanded, reporting

_WRAPPERS = (STATISTICS, "frame_stack")
"""Options of an agent that are not the env's."""


class Plan(NamedTuple):
    title: str
    jobs: list[Job]
    left_out: dict[str, str]
    """Why, for each optional agent that cannot run here."""


@progress.bar("Reading the suite")
def load_suite(name: PathLike, trust: bool = False) -> Plan:
    """Each job is checked as far as it can be without running."""
    path = locate(name, "suites")
    values = read_toml(path)
    try:
        check_format("suite", values.get("format", FORMAT), FORMAT)
        return _plan(Suite.read(values), path.parent, trust)
    except CylinderError as error:
        raise CylinderError(f"{name}: {error}") from None


def _plan(suite: Suite, folder: Path, trust: bool) -> Plan:
    jobs: list[Job] = []
    left_out = {}
    for entry in suite.agents:
        try:
            jobs += (_jobs_of_runs if entry.runs else _jobs)(suite, entry, folder, trust)
        except MissingExtraError as error:
            if not entry.optional:
                raise
            left_out[entry.label] = str(error)
    order = [env.label for env in suite.expanded_envs]
    jobs.sort(key=lambda job: order.index(job.env_name))
    code = installed_code()
    return Plan(suite.name, [replace(job, code=code) for job in jobs], left_out)


def _jobs_of_runs(suite: Suite, entry: AgentEntry, folder: Path, trust: bool) -> Iterator[Job]:
    runs, names = find_runs(entry.runs, folder), dict[str, str]()
    if len(runs) * len(suite.expanded_envs) * len(suite.agents) > MAX_JOBS:
        raise CylinderError(f"A suite is limited to {MAX_JOBS:,} envs x agents x runs.")
    for name, path in runs.items():
        alone = entry.model_copy(update={"agent": str(path), "runs": []})
        try:
            jobs = list(_jobs(suite, alone, folder, trust))
        except MissingExtraError:
            raise
        except CylinderError as error:
            raise CylinderError(f"In the run {name}: {error}") from None
        if (twin := names.setdefault(jobs[0].key, name)) != name:
            raise CylinderError(
                f"The runs {twin} and {name} are copies, which would make the interval over "
                f"{entry.label!r} too narrow. List only one."
            )
        yield from (replace(job, run=name, run_seed=training_seed(path)) for job in jobs)


def _jobs(suite: Suite, entry: AgentEntry, folder: Path, trust: bool) -> Iterator[Job]:
    config = load_config(locate(entry.config, beside=folder)) if entry.config else None
    wrappers = {k: v for k, v in entry.options.items() if k in _WRAPPERS and not config}
    if STATISTICS in wrappers:
        wrappers[STATISTICS] = folder / expanded(str(wrappers[STATISTICS]))
    env_options = {k: v for k, v in entry.options.items() if k not in wrappers}
    for env in _envs_of(suite, entry, config, folder):
        agent = _located(entry.agent, env.env, folder)
        own, shared, for_scoring = (
            with_paths_from(folder, env.env, options)
            for options in (env_options, env.options, env.evaluation_options)
        )
        scored = shared | own | for_scoring
        task = Task.of(env.env, scored)
        listed = Task.of(env.env, shared | for_scoring) if own else task
        common: dict[str, Any] = {
            "env_name": env.label,
            "agent_name": entry.label,
            "env": short_id(env.env),
            "episodes": entry.episodes or suite.episodes,
            "options": task.self_contained(scored),
            "game": _users_game(env.env),
            **_dial_of(env),
        }
        runs_users_code = bool(common["game"]) or names_a_module(agent)
        if config:
            trained = _for_training(config.changed(steps=entry.steps), env.env, shared | own)
            task = task_for(trained, env.env, scored)
            jobs = [Job(**common, config=trained.changed(seed=s).model_dump()) for s in suite.seeds]
        else:
            # A user's module is first imported in its job, where a fault costs only that job.
            if agent not in BUILTINS and not names_a_module(agent):
                loaded = load_agent(env.env, agent, trust=trust, **scored, **wrappers)
                task = loaded.task
                runs_users_code |= getattr(loaded.policy, "runs_users_code", False)
            jobs = [_with_wrappers(Job(**common, **pack_agent(agent)), wrappers)]
        _require_same_game(entry.label, task, env.label, listed)
        yield from (replace(job, runs_users_code=runs_users_code) for job in jobs)


def _users_game(env: str) -> str:
    module = game_module(env)
    return "" if module.partition(".")[0] == "cylinder_envs" else module


def _dial_of(env: SuiteEnv) -> dict[str, Any]:
    fields = {"dial": env.dial, "dial_value": env.dial_value, "dial_env": env.entry}
    return fields if env.dial else {}


def _with_wrappers(job: Job, wrappers: dict[str, Any]) -> Job:
    options, files = job.options | wrappers, dict(job.files)
    if path := wrappers.get(STATISTICS):
        options[STATISTICS] = "named/statistics.pkl"
        with reporting("read", path):
            files[options[STATISTICS]] = path.read_bytes()
    return replace(job, options=options, files=files)


def _require_same_game(agent: str, task: Task, env: str, listed: Task) -> None:
    """The rows under one env's name must be comparable."""
    own, shared = ({**t.world.options, MOVE_LIMIT: t.move_limit} for t in (task, listed))
    for name in sorted({*own, *shared}):
        if own.get(name) != shared.get(name):
            raise CylinderError(
                f"The agent {agent!r} brings its own {name}, so it would not play the same game as "
                f"the others on {env!r}. Give that env the option, or list another for this agent."
            )


def _located(agent: str, env: str, folder: Path) -> str:
    """The agent's path if it has one, and otherwise its name."""
    if is_pretrained(agent):
        return pretrained_run(agent, env)
    path = str(folder / expanded(agent))
    is_there = bool(agent) and Path(split_search(path)[0]).exists()
    return path if is_there and agent not in BUILTINS else agent


def _envs_of(
    suite: Suite, entry: AgentEntry, config: Config | None, folder: Path
) -> list[SuiteEnv]:
    """Those it names, or else the one it was trained on, or else all that it can play."""
    if entry.envs:
        labels = dict.fromkeys(n for env in suite.expanded_envs for n in (env.entry, env.label))
        named = {one_of("env of this suite", label, labels) for label in entry.envs}
        return [env for env in suite.expanded_envs if named & {env.entry, env.label}]

    def plays(env: str) -> bool:
        if entry.agent in BUILTINS:
            return BUILTINS[entry.agent].plays(game_class_of(env))
        if entry.agent == PRETRAINED:
            return bool(pretrained_names(env))
        run, _ = split_search(_located(entry.agent, env, folder))
        home = config or (Run.open(run).config if Run.is_at(run) else None)
        return home is None or home.env == short_id(env)

    envs = [env for env in suite.expanded_envs if plays(env.env)]
    if not envs:
        raise CylinderError(f"The agent {entry.label!r} plays none of the suite's envs.")
    return envs


def _for_training(config: Config, env: str, options: dict[str, Any]) -> Config:
    require_extra("train", "Training")
    from cylinder_agents.learning.training import check

    config = config.changed(env=env, options=config.options | options).self_contained()
    check(config)
    return config
