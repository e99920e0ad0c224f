"""Tells one of our games from another env, whether it is given by its id or as an object."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, TypeAlias

import gymnasium

from cylinder_agents.core.table import UNLIMITED_PLAY, TableTask
from cylinder_agents.core.task import MAX_MOVE_LIMIT, MOVE_LIMIT, FiniteTask, Task
from cylinder_agents.tables.wrappers import is_passive, move_limit_of, wrappers_of
from cylinder_envs.env import CylinderEnv
from cylinder_envs.registry import NAMESPACE, env_specs, short_id
from cylinder_envs.support import progress
from cylinder_envs.support.errors import CylinderError, quoted, whole_number

EnvLike: TypeAlias = str | gymnasium.Env[Any, Any]
Env: TypeAlias = str | TableTask
"""The id of one of our games, or another env that has been read and checked."""

_OF_THE_AGENT = ("vec_normalize", "frame_stack")


def read_env(
    env: EnvLike | Env, options: Mapping[str, Any], needs_limit: bool = True
) -> tuple[Env, dict[str, Any]]:
    """The env, and the options that are still to be applied to it or to an agent."""
    if isinstance(env, TableTask):
        return env, dict(options)
    if isinstance(env, str) and not is_foreign(env):
        return short_id(env), dict(options)
    if not isinstance(env, str | gymnasium.Env):
        raise CylinderError(
            f"Give an env's id, such as 'Maze-v0', or one Gymnasium env, not {quoted(env)}."
        )
    if game := None if isinstance(env, str) else _our_game(env):
        options = game[1] | dict(options)
        if options[MOVE_LIMIT] is None:
            if needs_limit:
                raise CylinderError(f"Give {game[0]} with its move limit, or give {MOVE_LIMIT}.")
            del options[MOVE_LIMIT]
        return game[0], options
    own = {name: value for name, value in options.items() if name not in _OF_THE_AGENT}
    return _table_task(env, own), {n: options[n] for n in _OF_THE_AGENT if n in options}


def task_of(env: Env, options: Mapping[str, Any]) -> FiniteTask:
    if isinstance(env, str):
        return Task.of(env, options)
    if options:
        raise CylinderError(f"{env.env} is already made, and cannot take {quoted([*options])}.")
    return env


def is_foreign(env_id: str) -> bool:
    """Whether it names a module, or a version of an env that Gymnasium knows, and not of ours."""
    module, _, name = env_id.strip().rpartition(":")
    if module == "cylinder_envs" or name.startswith(f"{NAMESPACE}/") or name in env_specs():
        return False
    known = {each.rpartition("-v")[0] or each for each in gymnasium.registry}
    return bool(module) or (name.rpartition("-v")[0] or name) in known


def _our_game(env: gymnasium.Env[Any, Any]) -> tuple[str, dict[str, Any]] | None:
    """Its id and options, if it is one of ours and no wrapper can have changed it."""
    inner = env.unwrapped
    is_plain = all(is_passive(type(layer)) for layer in wrappers_of(env))
    if not (isinstance(inner, CylinderEnv) and inner.spec and is_plain):
        return None
    task = Task.holding(inner.spec.id, inner.game)
    return task.env, task.game.options | {MOVE_LIMIT: move_limit_of(env)}


@progress.bar("Reading and checking the env's table")
def _table_task(source: EnvLike, options: dict[str, Any]) -> TableTask:
    from cylinder_agents.tables.reading import read_table
    from cylinder_agents.tables.real_play import check_against_play

    limit = options.pop(MOVE_LIMIT, None)
    env = made_env(source, options) if isinstance(source, str) else _copied(source, options)
    spec, own_limit, layers = env.unwrapped.spec, move_limit_of(env), wrappers_of(env)
    name = spec.id if spec else type(env.unwrapped).__name__
    limit = own_limit if limit is None else limit
    usual, given = gymnasium.registry.get(name), {}
    if spec and usual:
        given = {k: v for k, v in spec.kwargs.items() if repr(usual.kwargs.get(k)) != repr(v)}
        given.pop("render_mode", None)
    if limit is not None and limit != (usual and usual.max_episode_steps):
        given[MOVE_LIMIT] = limit
    stop = UNLIMITED_PLAY if limit is None else whole_number(MOVE_LIMIT, limit, 1, MAX_MOVE_LIMIT)
    try:
        table, names = read_table(env, layers, name), tuple(type(each).__name__ for each in layers)
        task = TableTask(name, table, stop, limit is not None, given, names)
        check_against_play(env, task, min(stop, own_limit or stop))
    finally:
        env.close()
    return task


def made_env(env_id: str, options: dict[str, Any]) -> gymnasium.Env[Any, Any]:
    try:
        return gymnasium.make(env_id.strip(), disable_env_checker=True, **options)
    except Exception as error:  # it is other people's code, and may fail in any way
        reason = f"{type(error).__name__}: {error}"
        raise CylinderError(f"Cannot make the env {quoted(env_id)}. {reason}") from error


def _copied(env: gymnasium.Env[Any, Any], options: dict[str, Any]) -> gymnasium.Env[Any, Any]:
    """The user may be training in the env itself, so only a copy is ever played."""
    if options:
        raise CylinderError(
            f"An env that is already made takes only {MOVE_LIMIT}, not {quoted([*options])}. Give "
            "other options to gymnasium.make."
        )
    try:
        twin = deepcopy(env)
    except Exception as error:
        raise CylinderError(
            f"{env} cannot be copied, to be checked against its table: {error}. Pass it without "
            "the wrapper that holds a file or a window."
        ) from error
    twin.unwrapped.render_mode = None
    return twin
