"""Finds the agent that a user means: by name, as a run folder, as an SB3 zip, or as an object."""

import inspect
import os
from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from typing import Any

from cylinder_agents.core.policy import SEARCH, Agent, Policy
from cylinder_agents.core.task import Task
from cylinder_agents.players.builtin import BUILTINS, builtin_agent, builtin_names
from cylinder_agents.players.pretrained import is_pretrained, pretrained_names, pretrained_run
from cylinder_agents.players.usercode import fault, import_from_here, names_a_module
from cylinder_agents.support.extras import require_extra
from cylinder_envs.registry import game_class_of, observation_options, options_of, short_id
from cylinder_envs.support.errors import CylinderError, one_of, quoted, unknown
from cylinder_envs.support.files import PathLike, expanded


def load_agent(env: str, agent: PathLike | Policy, *, trust: bool = False, **options: Any) -> Agent:
    """The agent plays in an env made with `agent.options`. Only `trust` allows unpickling."""
    if isinstance(agent, Agent):
        if options or short_id(env) != agent.task.env:
            raise CylinderError(
                f"The agent {quoted(agent.name)} is already loaded for {agent.task.env}. For "
                "another env or other options, give those to load_agent."
            )
        return agent
    if not isinstance(agent, str | os.PathLike):
        return _foreign(type(agent).__name__, agent, env, options)
    name, path = str(agent), expanded(agent)
    if isinstance(agent, str) and name in BUILTINS:
        return _builtin(name, Task.of(env, options))
    if isinstance(agent, str) and is_pretrained(name):
        return load_agent(env, pretrained_run(name, env), **options)
    plain, suffix = split_search(name)
    if suffix:
        return load_agent(env, plain, trust=trust, **options).searching()
    if path.suffix == ".zip" and path.is_file():
        return _foreign(path.stem, _unpickle(path, trust), env, options)
    if path.is_dir() or (path.suffix == ".safetensors" and path.is_file()):
        return _trained(path, env, options)
    if names_a_module(name):
        return _foreign(name, _import(name), env, options)
    others = [*pretrained_names(env), "a run folder", "an SB3 zip", "module:object"]
    raise unknown("agent", name, [*builtin_names(game_class_of(env)), *others])


def split_search(agent: str) -> tuple[str, str]:
    """The agent, and its `+search` if it has one. A folder may have such a name of its own."""
    plain = agent if expanded(agent).exists() else agent.removesuffix(f"+{SEARCH}")
    return plain, agent.removeprefix(plain)


def _builtin(name: str, task: Task) -> Agent:
    valid = builtin_names(type(task.game))
    if name not in valid:
        raise CylinderError(
            f"The agent {name!r} cannot play {task.env}. These can: {', '.join(valid)}."
        )
    return builtin_agent(name, task)


def _trained(path: Path, env: str, options: Mapping[str, Any]) -> Agent:
    from cylinder_agents.learning.run import BEST, Run

    run = Run.open(path if path.is_dir() else path.parent)
    accepted = options_of(env)
    carried = {name: value for name, value in run.config.options.items() if name in accepted}
    task = Task.of(env, {**carried, **options})
    home = run.config.task.game
    changed = [f"{k}={v!r}" for k, v in home.options.items() if task.game.options.get(k, v) != v]
    trained_on = run.config.env + (f" with {', '.join(changed)}" if changed else "")
    _require_fit(run.config.name, home.observer.space, len(home.keys), task, trained_on)
    require_extra("train", "A trained agent")
    from cylinder_agents.learning.learner import learner_class

    arrays, _ = run.load(BEST if path.is_dir() else path.name)
    return learner_class(run.config).agent(run.config, arrays, task)


def _unpickle(path: Path, trust: bool) -> Any:
    if not trust:
        raise CylinderError(
            f"Loading {path} unpickles it, which runs whatever code its author put there. If you "
            "trust it, pass --trust (trust=True in Python)."
        )
    require_extra("train", "An SB3 zip")
    from cylinder_agents.learning.sb3.foreign import load_zip

    return load_zip(path)


def _import(name: str) -> Any:
    module, _, attribute = name.partition(":")
    try:
        found = reduce(getattr, attribute.split("."), import_from_here(module))
        return found() if isinstance(found, type) else found
    except (Exception, SystemExit) as error:
        raise CylinderError(f"Cannot load the agent {name}: {fault(error)}.") from error


def _foreign(name: str, policy: Any, env: str, options: Mapping[str, Any]) -> Agent:
    try:
        signature = inspect.signature(policy.predict)
        signature.bind_partial(None, state=None, episode_start=None, deterministic=True)
    except (AttributeError, TypeError):
        raise CylinderError(
            f"The agent {quoted(name)} has no method predict(observation, state, episode_start, "
            "deterministic)."
        ) from None
    if getattr(policy.predict, "__module__", "").startswith(("stable_baselines3.", "sb3_contrib.")):
        return _from_sb3(name, policy, env, options)
    wanted, observed = getattr(policy, "env_options", {}), observation_options(env)
    if not isinstance(wanted, Mapping):
        raise CylinderError(f"The env_options of {quoted(name)} must be a dict.")
    for option in wanted:  # a policy may choose what it is shown, but not the game
        one_of("option in env_options", option, observed)
    return Agent(name, policy, Task.of(env, {**wanted, **options}))


def _from_sb3(name: str, model: Any, env: str, options: Mapping[str, Any]) -> Agent:
    from cylinder_agents.learning.sb3.foreign import trained_options
    from cylinder_agents.learning.sb3.policies import as_policy

    observed = observation_options(env)
    carried = {option: v for option, v in trained_options(model).items() if option in observed}
    task = Task.of(env, {**carried, **options})
    _require_fit(name, model.observation_space, getattr(model.action_space, "n", 0), task)
    return Agent(name, as_policy(getattr(model, "policy", model), task), task)


def _require_fit(name: str, space: Any, action_count: int, task: Task, home: str = "") -> None:
    given = task.observation.space
    if space != given or action_count != len(task.game.keys):
        raise CylinderError(
            f"The agent {name} observes {space} and has {action_count} actions, but {task.env} "
            f"with these options gives {given} and has {len(task.game.keys)}. Use the env and "
            f"options it was trained with{home and f': {home}'}."
        )
