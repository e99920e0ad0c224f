"""What a trained agent brings to the env that it is asked to play, and whether it fits there.

One rule serves run folders and SB3 models: an agent brings its options, and the caller's win.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from cylinder_agents.core.task import MOVE_LIMIT, Task
from cylinder_envs.core.sticky import SHOW_PRESSED
from cylinder_envs.registry import game_class_of, observation_options, options_of, short_id
from cylinder_envs.support.errors import CylinderError, quoted


@dataclass(frozen=True)
class TrainedGame:
    """The game that an agent learned."""

    name: str
    """The agent's."""
    task: Task
    options: Mapping[str, Any]
    """Those that were chosen, as against those that came with the id."""

    @classmethod
    def of(cls, name: str, task: Task) -> Self:
        return cls(name, task, task.changed_options)

    def task_on(self, env: str, options: Mapping[str, Any]) -> Task:
        """`options` overrule those that the agent brings. It is refused if it does not fit."""
        given = {name: v for name, v in options.items() if name != MOVE_LIMIT or v is not None}
        try:
            task = Task.of(env, self._brought(env, given) | given)
        except CylinderError as error:
            asked = Task.of(env, options)  # this raises if the fault is not the agent's
            raise CylinderError(
                f"The agent {self.name} brings options from its training that do not suit "
                f"{asked.env} here. {error} {self._advice(asked)}"
            ) from None
        space, actions = self.task.observation.space, self.task.world.action_count
        if (space, actions) != (task.observation.space, task.world.action_count):
            raise CylinderError(
                f"The agent {self.name} observes {space} and has {actions} actions, but {task.env} "
                f"with these options gives {task.observation.space} and has "
                f"{task.world.action_count}. {self._advice(task)}"
            )
        if task.observation.kind == "index":
            self.require_same_numbers(task)
        return task

    def require_same_numbers(self, task: Task) -> None:
        """For an agent that has learned something for each state number."""
        numbers_what_is_seen = task.world.numbering is not None and not task.world.hides_state
        if numbers_what_is_seen and self.task.world.constants != task.world.constants:
            raise CylinderError(
                f"The agent {self.name} has learned something for each state number (by an index, "
                "or by groups above 1), and these options number other states. "
                + self._advice(task)
            )

    def _brought(self, env: str, given: Mapping[str, Any]) -> dict[str, Any]:
        """How it observes, and its other options unless they would undo what the id stands for."""
        observed = observation_options(env)
        # An aid's default may follow the other options, but a network's inputs are fixed.
        shown = {name: v for name, v in settled_options(self.task).items() if name in observed}
        accepted = [*options_of(env), MOVE_LIMIT] if _have_same_keys(self.task.env, env) else []
        others = {name: value for name, value in self.options.items() if name in accepted}
        return shown | game_class_of(env).still_applying(others, given)

    def _advice(self, task: Task) -> str:
        given, trained = settled_options(task), settled_options(self.task)
        changed = [f"{name}={quoted(v)}" for name, v in trained.items() if given.get(name, v) != v]
        options = f" with {', '.join(changed)}" if changed else ""
        return f"Use the env and options it was trained with: {self.task.env}{options}."


def _have_same_keys(one: str, other: str) -> bool:
    return short_id(one) == short_id(other) or Task.of(one).game.keys == Task.of(other).game.keys


def settled_options(task: Task) -> dict[str, Any]:
    """Its options, with those that shape observations but are left out at their defaults."""
    game = task.game
    sizes = {
        name: size
        for name in options_of(task.env)
        if type(size := getattr(game, name, getattr(game.setup, name, None))) is int
    }
    return sizes | {SHOW_PRESSED: task.observation.shows_pressed} | game.options
