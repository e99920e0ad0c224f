"""A run on another env, or under other options, than those of its config."""

from collections.abc import Mapping
from typing import Any

from cylinder_agents.core.task import Task
from cylinder_agents.learning.config import Config
from cylinder_agents.learning.learner import learner_class
from cylinder_agents.learning.trained_game import TrainedGame


def task_for(config: Config, env: str, options: Mapping[str, Any]) -> Task:
    """The game in which a run of this config plays, when it is asked for `env` with `options`."""
    trained = TrainedGame(config.name, config.task, config.options)
    task = trained.task_on(env, options)
    if config.task.world != task.world and learner_class(config).learns_by_state_number(config):
        trained.require_same_numbers(task)
    return task
