"""Finds the agent that a user means: by name, as a run folder, as an SB3 zip, or as an object."""

import inspect
import os
from collections.abc import Callable, Mapping
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from cylinder_agents.core.policy import SEARCH, Agent, Policy
from cylinder_agents.core.task import MOVE_LIMIT, Array, FiniteTask, Task
from cylinder_agents.players.builtin import BUILTINS, builtin_agent, builtin_names
from cylinder_agents.players.function import function_policy
from cylinder_agents.players.network import is_table
from cylinder_agents.players.pretrained import is_pretrained, pretrained_names, pretrained_run
from cylinder_agents.players.usercode import descends_from, fault, import_from_here, names_a_module
from cylinder_agents.support.extras import require_extra
from cylinder_agents.tables.envs import Env, EnvLike, read_env, task_of
from cylinder_envs.registry import game_class_of, observation_options
from cylinder_envs.support import progress
from cylinder_envs.support.errors import CylinderError, quoted, unknown
from cylinder_envs.support.files import PathLike, expanded

if TYPE_CHECKING:
    from cylinder_agents.learning.sb3.foreign import Model

AgentLike: TypeAlias = PathLike | Policy | Callable[..., Any] | Array


@progress.bar("Loading the agent")
def load_agent(
    env: EnvLike | Env,
    agent: AgentLike,
    *,
    trust: bool = False,
    vec_normalize: Any = None,
    frame_stack: int | None = None,
    **options: Any,
) -> Agent[Any]:
    """The agent plays in an env made with `agent.options`. Only `trust` allows unpickling.

    The options are the env's, with `max_episode_steps` for another move limit. They overrule those
    that a trained agent brings. For an SB3 model, `vec_normalize` names its statistics (a file, the
    wrapper, or False for none), and `frame_stack` its frames.
    """
    (env, options), (name, found) = read_env(env, options), find_agent(agent)
    if is_from_sb3(found) or _is_zip(found):
        model = _sb3_model(name, found, vec_normalize, trust)
        return model.agent(env, options, vec_normalize, frame_stack)
    if vec_normalize is not None or frame_stack is not None:
        raise CylinderError(
            f"vec_normalize and frame_stack are for SB3 models, and {quoted(name)} is not one."
        )
    if isinstance(found, Agent):
        if not _is_loaded_for(found, env, options):
            raise CylinderError(
                f"The agent {quoted(found.name)} is already loaded for {found.task.env}. For "
                "another env or other options, give those to load_agent."
            )
        return found
    if isinstance(found, str | os.PathLike):
        return _ours(found, env, options)
    return users_agent(name, found, env, options)


def find_agent(agent: AgentLike) -> tuple[str, Any]:
    """Its name, and the object or path that it stands for."""
    if not isinstance(agent, str | os.PathLike):
        found = _owner(agent)
        return _name_of(found), found
    name = str(agent)
    is_import = names_a_module(name) and not is_pretrained(name)
    return name, _owner(_import(name)) if is_import else agent


def _name_of(agent: Any) -> str:
    """Its own name, unless that is only the name of a kind, such as <lambda> or Sequential."""
    if is_table(agent):
        return "your table"
    if type(agent).__module__.startswith("torch."):
        return "your network"
    name: str = getattr(agent, "__name__", type(agent).__name__)
    return "your function" if name in ("<lambda>", "partial") else name


def _owner(agent: Any) -> Any:
    """A bound `predict` or `forward` stands for its policy or module, which is then understood."""
    if getattr(agent, "__name__", "") == "forward" and descends_from(
        getattr(agent, "__self__", None), "torch"
    ):
        return agent.__self__
    is_predict = getattr(agent, "__name__", "") == "predict" and _is_policy_method(agent)
    return getattr(agent, "__self__", agent) if is_predict else agent


def _is_policy_method(predict: Any) -> bool:
    return _accepts(predict, state=None, episode_start=None, deterministic=True)


def _accepts(function: Any, **keywords: Any) -> bool:
    """Whether it can be called with an observation and these keywords."""
    try:
        inspect.signature(function).bind_partial(None, **keywords)
    except TypeError:
        return False
    except ValueError:  # compiled code may not say what it takes
        return not keywords
    return True


def _is_loaded_for(agent: Agent[FiniteTask], env: Env, options: Mapping[str, Any]) -> bool:
    if isinstance(env, str):
        theirs = agent.asked_task.options | {MOVE_LIMIT: agent.task.move_limit}
        is_same = all(theirs.get(name) == value for name, value in options.items())
        return env == agent.task.env and is_same
    return (env.world_options, env.horizon) == (agent.task.world_options, agent.task.horizon)


def _ours(agent: PathLike, env: Env, options: Mapping[str, Any]) -> Agent[Any]:
    name, path = str(agent), expanded(agent)
    if isinstance(agent, str) and name in BUILTINS:
        return builtin_agent(name, task_of(env, options))
    if not isinstance(env, str):  # runs and shipped agents are of our own games
        raise unknown("agent", name, ["random", "optimal", "an SB3 zip", "module:object"])
    if isinstance(agent, str) and is_pretrained(name):
        return _ours(pretrained_run(name, env), env, options)
    plain, suffix = split_search(name)
    if suffix:
        return load_agent(env, plain, **options).searching()
    if path.is_dir() or (path.suffix == ".safetensors" and path.is_file()):
        return _trained(path, env, options)
    others = [*pretrained_names(env), "a run folder", "an SB3 zip", "module:object"]
    raise unknown("agent", name, [*builtin_names(game_class_of(env)), *others])


def split_search(agent: str) -> tuple[str, str]:
    """The agent, and its `+search` if it has one. A folder may have such a name of its own."""
    plain = agent if expanded(agent).exists() else agent.removesuffix(f"+{SEARCH}")
    return plain, agent.removeprefix(plain)


def _trained(path: Path, env: str, options: Mapping[str, Any]) -> Agent:
    from cylinder_agents.learning.learner import learner_class
    from cylinder_agents.learning.run import BEST, Run
    from cylinder_agents.players.transfer import task_for

    run = Run.open(path if path.is_dir() else path.parent)
    require_extra("train", "A trained agent")
    task = task_for(run.config, env, options)
    arrays, _ = run.load(BEST if path.is_dir() else path.name)
    return learner_class(run.config).agent(run.config, arrays, task)


def _is_zip(agent: Any) -> bool:
    is_path = isinstance(agent, str | os.PathLike)
    return is_path and expanded(agent).suffix == ".zip" and expanded(agent).is_file()


def is_from_sb3(agent: Any) -> bool:
    return descends_from(agent, "stable_baselines3") and hasattr(agent, "predict")


def _sb3_model(name: str, source: Any, vec_normalize: Any, trust: bool) -> "Model":
    for path in (source, vec_normalize):
        if isinstance(path, str | os.PathLike) and not trust:
            raise CylinderError(
                f"Loading {path} unpickles it, which runs whatever code its author put there. If "
                "you trust it, pass --trust (trust=True in Python)."
            )
    require_extra("train", "An SB3 zip")
    from cylinder_agents.learning.sb3.foreign import Model

    return Model.unpickled(expanded(source)) if _is_zip(source) else Model.live(name, source)


def _import(name: str) -> Any:
    module, _, attribute = name.partition(":")
    try:
        found = reduce(getattr, attribute.split("."), import_from_here(module))
        return found() if isinstance(found, type) else found
    except (Exception, SystemExit) as error:
        raise CylinderError(f"Cannot load the agent {name}: {fault(error)}.") from error


def is_network(found: Any) -> bool:
    """Whether it is a user's function, module or table, and no agent or policy."""
    is_policy = _is_policy_method(getattr(found, "predict", None))
    return not is_policy and (is_table(found) or _accepts(found))


def users_agent(
    name: str, given: Any, env: Env, options: Mapping[str, Any], keyword: str = "agent"
) -> Agent[FiniteTask]:
    """A user's policy, or a network that was given with this keyword."""
    if not (is_network(given) or _is_policy_method(getattr(given, "predict", None))):
        raise CylinderError(
            f"The agent {quoted(name)} has no method predict(observation, state, episode_start, "
            "deterministic), and is not a function from a batch of observations, or a table. "
            "Give a function that calls it: lambda x: ..."
        )
    wanted = getattr(given, "env_options", {})
    if not isinstance(wanted, Mapping):
        raise CylinderError(f"The env_options of {quoted(name)} must be a dict.")
    asked = _task_of_users(env, wanted, options) if isinstance(env, str) else task_of(env, options)
    task = asked.indexed() if is_table(given) else asked
    policy = function_policy(name, given, task, keyword) if is_network(given) else given
    return Agent(name, policy, task, asked)


def _task_of_users(env: str, wanted: Mapping[str, Any], options: Mapping[str, Any]) -> Task:
    """A policy may choose what it is shown and paid, but not a game that is easier."""
    free = [*observation_options(env), "reward"]
    task = Task.of(env, {**{name: wanted[name] for name in free if name in wanted}, **options})
    asked = task.game.options | {MOVE_LIMIT: task.move_limit}
    for name, value in game_class_of(env).still_applying(wanted, options).items():
        if name not in (*free, *options) and asked.get(name) != value:
            raise CylinderError(
                f"The option in env_options {quoted(name)} is none of those that a policy may "
                f"choose: {', '.join(free)}. To change the game, give it when the agent is scored."
            )
    return task
