"""One episode beside perfect play, position by position. Moves are judged with no move limit."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cylinder_agents.core.task import Array
from cylinder_agents.solvers.problem import Problem
from cylinder_envs.core.parts import world_options
from cylinder_envs.core.trail import Trail
from cylinder_envs.episodes.file import Episode


@dataclass(frozen=True)
class Analysis:
    problem: Problem
    rows: Array
    """One for each position in play, which is all but the one after a win."""

    @property
    def costs(self) -> Array:
        """For each position and action, the moves to expect with perfect play after it."""
        return -self.problem.solve().action_values(self.rows)

    def lost_by(self, actions: list[int]) -> Array:
        """The moves that each action wasted. What a sticky key did is none of its doing."""
        return self.problem.solve().regrets(self.rows[: len(actions)], np.array(actions, np.int64))

    def perfect_lines(self) -> list[list[int]]:
        return self.problem.perfect_lines(self.rows)

    def possible_states(self, place: int) -> list[Any]:
        """The states that the player cannot tell apart, where the problem follows that."""
        if self.problem.beliefs is None or place == len(self.rows):
            return []
        states, _ = self.problem.belief(self.rows[place])
        return [self.problem.space.state_at(state) for state in states.tolist()]


def setting_of(episode: Episode) -> dict[str, Any]:
    """The id and options that episodes of one game share. Each may have its own start."""
    return {"env": episode.env, **world_options(episode.trail.game), "start": None}


def analyse(problem: Problem, trail: Trail[Any]) -> Analysis:
    return Analysis(problem, problem.along(trail.states[0], trail.pressed))
