"""What a trained agent brings to the env that it is asked to play, and whether it fits there."""

from collections.abc import Mapping
from typing import Any

from cylinder_agents.core.task import Task
from cylinder_agents.learning.config import Config
from cylinder_agents.learning.learner import learner_class
from cylinder_envs.core.sticky import SHOW_PRESSED
from cylinder_envs.registry import game_class_of, observation_options, options_of, short_id
from cylinder_envs.support.errors import CylinderError, quoted


def task_for(config: Config, env: str, options: Mapping[str, Any]) -> Task:
    """`options` overrule those that the agent brings from its training."""
    try:
        task = Task.of(env, {**_brought(config, env, options), **options})
    except CylinderError as error:
        asked = Task.of(env, options)  # this raises if the fault is not the agent's
        raise CylinderError(
            f"The agent {config.name} brings options from its training that do not suit "
            f"{asked.env} here. {error} {_advice(config, asked)}"
        ) from None
    space, actions = config.task.observation.space, config.task.world.action_count
    if (space, actions) != (task.observation.space, task.world.action_count):
        raise CylinderError(
            f"The agent {config.name} observes {space} and has {actions} actions, but {task.env} "
            f"with these options gives {task.observation.space} and has "
            f"{task.world.action_count}. {_advice(config, task)}"
        )
    if _is_renumbered(config.task, task) and learner_class(config).learns_by_state_number(config):
        raise CylinderError(
            f"The agent {config.name} has learned something for each state number (by an index, or "
            f"by groups above 1), and these options number other states. {_advice(config, task)}"
        )
    return task


def _is_renumbered(home: Task, task: Task) -> bool:
    numbers_what_is_seen = task.world.numbering is not None and not task.world.hides_state
    return numbers_what_is_seen and home.world.constants != task.world.constants


def _brought(config: Config, env: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """How it observes, and its other options too unless they would undo what the id stands for."""
    observed = observation_options(env)
    # An aid's default may follow the other options, but a network's inputs are fixed.
    shown = {name: value for name, value in _settled(config.task).items() if name in observed}
    accepted = options_of(env) if _have_same_keys(config.env, env) else observed
    others = {name: value for name, value in config.options.items() if name in accepted}
    return shown | game_class_of(env).still_applying(others, given)


def _have_same_keys(one: str, other: str) -> bool:
    return short_id(one) == short_id(other) or Task.of(one).game.keys == Task.of(other).game.keys


def _settled(task: Task) -> dict[str, Any]:
    """Its options, with those that shape observations but are left out at their defaults."""
    game = task.game
    sizes = {
        name: size
        for name in options_of(task.env)
        if type(size := getattr(game, name, getattr(game.setup, name, None))) is int
    }
    return sizes | {SHOW_PRESSED: task.observation.shows_pressed} | game.options


def _advice(config: Config, task: Task) -> str:
    given, trained = _settled(task), _settled(config.task)
    changed = [f"{name}={quoted(v)}" for name, v in trained.items() if given.get(name, v) != v]
    options = f" with {', '.join(changed)}" if changed else ""
    return f"Use the env and options it was trained with: {config.env}{options}."
