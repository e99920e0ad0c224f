"""What each action would have cost against perfect play, at every move of played episodes."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from cylinder_agents.core.rollout import NOT_PLAYED
from cylinder_agents.core.task import Array, Task
from cylinder_agents.solvers.belief import MAX_WEIGHED_STATES, BeliefPlan, belief_plan
from cylinder_agents.solvers.dynamic_programming import best_of, shortfall
from cylinder_agents.solvers.exploring import state_space, whole_space
from cylinder_agents.solvers.mdp import MDP, WIN
from cylinder_agents.solvers.memory import with_memory
from cylinder_agents.solvers.space import StateSpace

OPTIMAL, OMNISCIENT = "optimal", "omniscient"
TOLERANCE = 1e-9


class Position(NamedTuple):
    """Where some episodes stand, each before a move."""

    states: Array
    beliefs: Array
    """Without a plan, the same as the states."""

    def where(self, keep: Array | slice) -> "Position":
        return Position(self.states[keep], self.beliefs[keep])


class Judge:
    """Judges by what the player could know, or by the whole state where that has no answer."""

    def __init__(self, space: StateSpace, plan: BeliefPlan | None = None) -> None:
        self.space, self.plan = space, plan
        self.reference = OMNISCIENT if space.world.hides_state and not plan else OPTIMAL

    def begin(self, starts: Sequence[Any]) -> Position:
        states = self.space.numbers_of_states(starts)
        if self.plan is None:
            return Position(states, states)
        return Position(states, self.plan.first(self.space.screens.shown[states]))

    def along(self, states: Array, actions: Sequence[int]) -> Position:
        """The positions of one episode, from its state numbers and the actions between them."""
        if self.plan is None:
            return Position(states, states)
        screens = self.space.screens.shown[states]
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

    def regrets(self, position: Position) -> Array:
        """For each episode and action, the moves that it is expected to waste."""
        values = -self.costs(position)
        return shortfall(best_of(values)[:, None], values)

    def after(self, position: Position, actions: Array) -> Position:
        states = self.space.successors(position.states)[np.arange(len(actions)), actions]
        if self.plan is None:
            return Position(states, states)
        screens = self.space.screens.shown[states]
        return Position(states, self.plan.next(position.beliefs, actions, screens))

    def follow(self, position: Position, actions: Array) -> Iterator[tuple[Array, Position, Array]]:
        """For each move: the episodes still in play, where they stand, and what they played."""
        episodes = np.arange(len(actions))
        for column in actions.T:
            in_play = column[episodes] != NOT_PLAYED
            position, episodes = position.where(in_play), episodes[in_play]
            yield episodes, position, column[episodes]
            position = self.after(position, column[episodes])

    def follow_all(self, mdp: MDP, states: Array) -> tuple[MDP, Array, Position]:
        """Every position that play can lead to, in an MDP whose rows have these states.

        They come as an MDP of their own, with each one's row in `mdp`.
        """
        plan = self.plan
        if plan is None:
            return mdp, np.arange(mdp.size, dtype=np.int32), Position(states, states)
        shown = self.space.screens.shown[states]
        paired, rows, beliefs = with_memory(
            mdp,
            plan.first(shown[mdp.starts]),
            lambda beliefs, actions, rows, events: (
                plan.next(beliefs, actions, shown[rows]),
                events,
            ),
            2 * MAX_WEIGHED_STATES,
        )
        return paired, rows, Position(states[rows], beliefs)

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

    def perfect_moves(self, position: Position) -> Array:
        """The moves that perfect play takes from here, or infinity if it cannot win."""
        if self.plan is None:
            return self.space.moves_to_win(position.states).astype(np.float64)
        moves = np.zeros(len(position.states))
        for episodes, _ in self.perfect_play(position):
            moves[episodes] += 1
        return moves


def judge_for(task: Task, starts: Sequence[Any] | None = None) -> Judge:
    """The fairest judge for episodes from these starts, or from all of the env's own."""
    world = task.world
    plan = belief_plan(world) if world.hides_state else None
    if isinstance(plan, BeliefPlan) and plan.starts.issuperset(starts or ()):
        return Judge(plan.space, plan)
    return Judge(whole_space(world) if starts is None else state_space(world, starts))
