"""One episode beside perfect play, position by position."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cylinder_agents.core.task import Array
from cylinder_agents.solvers.judge import Judge, Position
from cylinder_envs.core.parts import parts_of
from cylinder_envs.core.trail import Trail
from cylinder_envs.episodes.file import Episode


@dataclass(frozen=True)
class Analysis:
    """Everything here has an entry for each position in play: all but the one after a win."""

    judge: Judge
    positions: Position
    costs: Array
    """For each action, the moves to expect with perfect play after it."""

    def lost_by(self, actions: list[int]) -> Array:
        """The moves that each action wasted. What a sticky key did is none of its doing."""
        return self.judge.regrets(self.positions)[np.arange(len(actions)), actions]

    def perfect_lines(self) -> list[list[int]]:
        lines: list[list[int]] = [[] for _ in self.costs]
        for places, actions in self.judge.perfect_play(self.positions):
            for place, action in zip(places.tolist(), actions.tolist(), strict=True):
                lines[place].append(action)
        return lines

    def possible_states(self, place: int) -> list[Any]:
        """The states that the player cannot tell apart, where the judge follows that."""
        plan = self.judge.plan
        if plan is None or place == len(self.costs):
            return []
        return [plan.space.states[n] for n, _ in plan.beliefs[self.positions.beliefs[place]]]


def setting_of(episode: Episode) -> dict[str, Any]:
    """The id and options that episodes of one game share. Each may have its own start."""
    return {"env": episode.env, **parts_of(episode.trail.game).world.options, "start": None}


def analyse(judge: Judge, trail: Trail[Any]) -> Analysis:
    in_play = len(trail.states) - trail.won
    positions = judge.along(trail.states[:in_play], trail.pressed)
    return Analysis(judge, positions, judge.costs(positions))
