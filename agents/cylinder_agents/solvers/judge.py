"""What each action would have cost against perfect play, at every move of played episodes."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from cylinder_agents.core.rollout import NOT_PLAYED, Played
from cylinder_agents.core.task import Array, Task
from cylinder_agents.solvers.belief import MAX_WEIGHED_STATES, BeliefPlan, belief_plan
from cylinder_agents.solvers.dynamic_programming import best_of, policy_values, shortfall
from cylinder_agents.solvers.exploring import state_space, whole_space
from cylinder_agents.solvers.mdp import MDP, WIN
from cylinder_agents.solvers.memory import with_memory
from cylinder_agents.solvers.space import StateSpace
from cylinder_envs.core.rules import NO_ACTION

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

    def along(self, path: Sequence[Any], pressed: Sequence[int]) -> Position:
        """The positions of one episode, from its states and the keys between them."""
        last_keys = np.array([NO_ACTION, *pressed][: len(path)])
        states = self.space.with_last_keys(self.space.numbers_of_states(path), last_keys)
        if self.plan is None:
            return Position(states, states)
        screens = self.space.screens.shown[states]
        beliefs = [self.plan.first(screens[:1])]
        for action, screen in zip(pressed, screens[1:], strict=False):
            beliefs.append(self.plan.next(beliefs[-1], np.array([action]), np.array([screen])))
        return Position(states, np.concatenate(beliefs))

    def foresees(self, start: Any) -> bool:
        return self.plan is None or start in self.plan.starts

    def costs(self, position: Position) -> Array:
        """For each episode and action, the moves to expect with perfect play after it."""
        if self.plan is None:
            return self.space.action_costs(position.states)
        return self.space.as_chosen(self.plan.costs[position.beliefs], position.states)

    def regrets(self, position: Position) -> Array:
        """For each episode and action, the moves that it is expected to waste."""
        values = -self.costs(position)
        return shortfall(best_of(values)[:, None], values)

    def regret(self, position: Position, actions: Array, after: Position) -> Array:
        """The same for the action that each episode chose, which led to `after`."""
        if self.plan is not None or self.space.world.sticky:
            return np.asarray(self.regrets(position)[np.arange(len(actions)), actions])
        before, left = (self.space.moves_to_win(each.states) for each in (position, after))
        return shortfall(-before, -1 - left)  # no chance is involved, so one successor tells

    def after(self, position: Position, pressed: Array) -> Position:
        states = self.space.successor(position.states, pressed)
        if self.plan is None:
            return Position(states, states)
        screens = self.space.screens.shown[states]
        return Position(states, self.plan.next(position.beliefs, pressed, screens))

    def follow(self, played: Played) -> Iterator[tuple[Array, Position, Position]]:
        """For each move: the episodes still in play, and where they stand before and after it."""
        position, episodes = self.begin(played.starts), np.arange(len(played.starts))
        for pressed in played.pressed.T:
            in_play = pressed[episodes] != NOT_PLAYED
            position, episodes = position.where(in_play), episodes[in_play]
            before, position = position, self.after(position, pressed[episodes])
            yield episodes, before, position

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
            2 * MAX_WEIGHED_STATES * self.space.size // self.space.plain.size,
        )
        return paired, rows, Position(states[rows], beliefs)

    def perfect_play(self, position: Position) -> Iterator[tuple[Array, Array]]:
        """For each move of perfect play, if no key sticks: the episodes in play and the actions."""
        episodes = np.arange(len(position.states))
        while len(episodes):
            if self.plan is None:
                can_win = np.isfinite(self.space.perfect_moves(position.states))
                actions = self.space.best_actions(position.states)
            else:
                costs = self.plan.costs[position.beliefs]
                can_win, actions = np.isfinite(costs.min(axis=1)), costs.argmin(axis=1)
            episodes, actions = episodes[can_win], actions[can_win]
            yield episodes, actions
            position = self.after(position.where(can_win), actions)
            in_play = position.states != WIN
            position, episodes = position.where(in_play), episodes[in_play]

    def perfect_moves(self, first: Position, limit: int | None = None) -> Array:
        """The moves to expect of perfect play from these starts. A time-out counts as the limit."""
        if self.plan is None:
            return self.space.perfect_moves(first.states, limit)
        return np.asarray(_planned_moves(self.plan, limit)[first.states])


@lru_cache(maxsize=4)
def _planned_moves(plan: BeliefPlan, limit: int | None) -> Array:
    """By the number of each start."""
    space, judge = plan.rows, Judge(plan.rows, plan)
    moves = np.zeros(plan.space.size)
    if not space.world.sticky:
        starts = np.unique(space.mdp.starts)
        first = Position(starts, plan.first(space.screens.shown[starts]))
        for episodes, _ in islice(judge.perfect_play(first), limit):
            moves[starts[episodes]] += 1
        return moves
    mdp, _, positions = judge.follow_all(space.mdp, np.arange(space.size))
    policy = plan.policy[positions.beliefs]
    values = policy_values(mdp, policy, [np.broadcast_to(1, policy.shape)], horizon=limit)[0]
    moves[space.mdp.starts] = values[mdp.starts]
    return moves


def judge_for(task: Task, starts: Sequence[Any] | None = None) -> Judge:
    """The fairest judge for episodes from these starts, or from all of the env's own."""
    world = task.world
    plan = belief_plan(world) if world.hides_state else None
    if isinstance(plan, BeliefPlan) and plan.starts.issuperset(starts or ()):
        return Judge(plan.rows, plan)
    return Judge(whole_space(world) if starts is None else state_space(world, starts))
