"""What each action would have cost against perfect play, at every move of played episodes."""

import json
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from cylinder_agents.core.rollout import NOT_PLAYED
from cylinder_agents.core.task import Array, Task
from cylinder_agents.solvers.belief import BeliefPlan
from cylinder_agents.solvers.search import state_space
from cylinder_agents.solvers.space import WIN, StateSpace, UnsolvableError
from cylinder_envs.core.game import Game

OPTIMAL, OMNISCIENT = "optimal", "omniscient"
TOLERANCE = 1e-9


class Position(NamedTuple):
    """Where some episodes stand, each before a move."""

    states: Array
    beliefs: Array
    """Without a plan, the same as the states."""

    def where(self, keep: Array) -> "Position":
        return Position(self.states[keep], self.beliefs[keep])


class Judge:
    """Judges by what the player could know, or by the whole state where that has no answer."""

    def __init__(self, game: Game[Any], plan: BeliefPlan | None, starts: Sequence[Any]) -> None:
        self.plan = plan
        self.space: StateSpace = plan.space if plan else state_space(game, starts)
        self.reference = OMNISCIENT if game.hides_state and not plan else OPTIMAL

    def begin(self, starts: Sequence[Any]) -> Position:
        states = self.space.numbers_of_states(starts)
        if self.plan is None:
            return Position(states, states)
        return Position(states, self.plan.first(self.plan.space.screens[1][states]))

    def along(self, states: Array, actions: Sequence[int]) -> Position:
        """The positions of one episode, from its state numbers and the actions between them."""
        if self.plan is None:
            return Position(states, states)
        screens = self.plan.space.screens[1][states]
        beliefs = [self.plan.first(screens[:1])]
        for action, screen in zip(actions, screens[1:], strict=False):
            beliefs.append(self.plan.next(beliefs[-1], np.array([action]), np.array([screen])))
        return Position(states, np.concatenate(beliefs))

    def foresees(self, start: Any) -> bool:
        return self.plan is None or start in self.plan.starts

    def costs(self, position: Position) -> Array:
        """For each episode and action, the moves to expect with perfect play after it."""
        if self.plan is None:
            return self.space.action_costs(position.states)
        return self.plan.costs[position.beliefs]

    def after(self, position: Position, actions: Array) -> Position:
        states = self.space.successors(position.states)[np.arange(len(actions)), actions]
        if self.plan is None:
            return Position(states, states)
        screens = self.plan.space.screens[1][states]
        return Position(states, self.plan.next(position.beliefs, actions, screens))

    def follow(self, starts: Sequence[Any], actions: Array) -> Iterator[tuple[Position, Array]]:
        """For each move in turn: the episodes still in play, and what they played."""
        position, episodes = self.begin(starts), np.arange(len(starts))
        for column in actions.T:
            in_play = column[episodes] != NOT_PLAYED
            position, episodes = position.where(in_play), episodes[in_play]
            yield position, column[episodes]
            position = self.after(position, column[episodes])

    def perfect_play(self, position: Position) -> Iterator[tuple[Array, Array]]:
        """For each move of perfect play from here: the episodes still in play, and the actions."""
        episodes = np.arange(len(position.states))
        while len(episodes):
            costs = self.costs(position)
            can_win = np.isfinite(costs.min(axis=1))
            episodes, actions = episodes[can_win], costs.argmin(axis=1)[can_win]
            yield episodes, actions
            position = self.after(position.where(can_win), actions)
            in_play = position.states != WIN
            position, episodes = position.where(in_play), episodes[in_play]

    def perfect_moves(self, starts: Sequence[Any]) -> Array:
        moves = np.zeros(len(starts), dtype=np.int64)
        for episodes, _ in self.perfect_play(self.begin(starts)):
            moves[episodes] += 1
        return moves


def regrets(costs: Array) -> Array:
    """Each action's cost over the best one's. In a lost position nothing more can be lost."""
    best = costs.min(axis=-1, keepdims=True)
    lost = np.zeros_like(costs)
    np.subtract(costs, best, out=lost, where=np.isfinite(best))
    return lost


def judge_for(task: Task, starts: Sequence[Any]) -> Judge:
    """The fairest judge for episodes from these starts."""
    plan = fair_plan(task) if task.game.hides_state else None
    if isinstance(plan, BeliefPlan) and plan.starts.issuperset(starts):
        return Judge(task.game, plan, starts)
    return Judge(task.game, None, starts)


def fair_plan(task: Task) -> BeliefPlan | UnsolvableError:
    """The task's plan, or why it has none. Either is worked out once."""
    return _plan(task.env, json.dumps(task.seen_raw().game.options))


@lru_cache(maxsize=8)
def _plan(env: str, options: str) -> BeliefPlan | UnsolvableError:
    try:
        return BeliefPlan(Task.of(env, json.loads(options)).game)
    except UnsolvableError as reason:
        return reason
