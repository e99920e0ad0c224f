"""Poses a task as a problem, whether its env is one of our games or has a table."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from cylinder_agents.core.table import Table, TableTask
from cylinder_agents.core.task import END, FiniteTask, Task
from cylinder_agents.solvers.beliefs import Beliefs
from cylinder_agents.solvers.deterministic import DeterministicMDP
from cylinder_agents.solvers.exploring import explored_space, state_space
from cylinder_agents.solvers.last_key import LastKeyMDP
from cylinder_agents.solvers.mdp import SparseMDP, UnsolvableError, require_table_of
from cylinder_agents.solvers.problem import (
    OMNISCIENT,
    OPTIMAL,
    Problem,
    with_beliefs,
    with_last_key,
    with_payoffs,
    with_sticky_keys,
)
from cylinder_agents.solvers.space import StateSpace, TableStates
from cylinder_envs.core.parts import World
from cylinder_envs.core.rules import NO_ACTION, WON, Observer
from cylinder_envs.support import progress

_CHECKED_STARTS = 1000


def problem_of(task: FiniteTask, starts: Sequence[Any] | None = None) -> Problem:
    """The fairest problem for episodes from these states, or from the env's own starts.

    Where state is hidden, that is by beliefs if they can be had, and else by state. A table pays
    its own rewards in it. A game pays -1 a move, whatever the task's reward: see `rewarded`.
    """
    if isinstance(task, Task) and task.world.hides_state:
        problem = _belief_problem(task.world)
        if isinstance(problem, Problem) and _dealt(task.world).issuperset(starts or ()):
            return problem
    return state_problem(task, starts)


def state_problem(task: FiniteTask, starts: Sequence[Any] | None = None) -> Problem:
    """The problem of a player who sees the whole state."""
    if isinstance(task, TableTask):
        return _table_problem(task.table)
    assert isinstance(task, Task)
    if starts is None or task.world.numbering:
        return _whole_problem(task.world)
    return problem_over(state_space(task.world, starts))


def problem_as_seen(
    task: FiniteTask, sees_state: bool, starts: Sequence[Any] | None = None
) -> Problem:
    """The problem that a player's single moves are judged in."""
    return (state_problem if sees_state else problem_of)(task, starts)


def problem_over(space: StateSpace) -> Problem:
    """The problem of a player who sees the whole state, over just these states."""
    return _sticking(_plain_problem(space), space.world)


def belief_problem(world: World) -> Problem:
    """The problem of a player who sees only the screen. Raises UnsolvableError if it has none."""
    found = _belief_problem(world)
    if isinstance(found, str):
        raise UnsolvableError(found)
    return found


def rewarded(problem: Problem, task: FiniteTask) -> Problem:
    """The problem under the task's own reward. Raises UnsolvableError if no state has a value."""
    if not isinstance(task, Task) or task.reward.name == "moves":
        return problem
    require_reward_by_state(task)
    return with_payoffs(problem, task.reward.payoffs)


def observed(problem: Problem, task: FiniteTask) -> Problem:
    """A problem in which each row has one observation, so that a policy without memory is a table.

    Raises UnsolvableError if there is none, or if it has too many rows for a table.
    """
    require_table_of(problem.space.size)
    if isinstance(task, Task):
        assert isinstance(problem.space, StateSpace)
        _require_short_memory(task, problem.space)
        shows_past = task.presented(reward="moves").observation.shows_past(task.world)
        if shows_past and not isinstance(problem.mdp, LastKeyMDP):
            problem = with_last_key(problem)
    require_table_of(problem.mdp.size, "A table of states and last keys")
    return problem


def require_short_memory(task: FiniteTask) -> None:
    """Refuses an observation that shows more of the past than the last key, without much work."""
    if isinstance(task, Task) and task.observation.observer.note:
        _require_short_memory(task, state_space(task.world, [task.game.deal(0)]))


def require_reward_by_state(task: FiniteTask) -> None:
    if isinstance(task, Task) and not _pays_by_state(task):
        raise UnsolvableError(
            f"The {task.reward.name!r} reward of {task.env} depends on where the player has been, "
            "so a state has no value under it. Use reward='sparse' or reward='moves'."
        )


def table_mdp(table: Table) -> SparseMDP:
    return SparseMDP(
        size=table.size,
        action_count=table.action_count,
        starts=table.starts,
        start_chances=table.start_chances,
        state_actions=table.state_actions,
        chances=table.chances,
        successors=np.where(table.terminations, END, table.successors),
        events=np.arange(len(table.rewards)),
        payoffs=table.rewards,
        endings_are_wins=False,
    )


@lru_cache(maxsize=2)
def _table_problem(table: Table) -> Problem:
    mdp = table_mdp(table)
    reference = OMNISCIENT if table.has_lookalikes else OPTIMAL
    return Problem(TableStates(mdp.size), mdp, mdp, reference, possible=lambda: table.in_play)


@lru_cache(maxsize=2)
def _whole_problem(world: World) -> Problem:
    return problem_over(state_space(world))


def _plain_problem(space: StateSpace) -> Problem:
    mdp = DeterministicMDP(space, (-1.0,) * len(space.world.game_class.events))
    return Problem(space, mdp, mdp, OMNISCIENT if space.world.hides_state else OPTIMAL)


def _sticking(problem: Problem, world: World) -> Problem:
    if not world.sticky:
        return problem
    require_table_of(problem.space.size, "Solving a game with sticky keys")
    return with_sticky_keys(problem, world.sticky)


@lru_cache(maxsize=8)
@progress.bar("Working out what the player can know")
def _belief_problem(world: World) -> Problem | str:
    """The problem, or why there is none. Either is worked out once."""
    if not world.is_one_world:
        return (
            "With a new world each episode, the best play from the screen alone cannot be "
            "computed. 'omniscient' gives a bound."
        )
    try:
        space = explored_space(world)
        problem = _sticking(with_beliefs(_plain_problem(space), Beliefs(space)), world)
        values = problem.solve().values(np.asarray(problem.mdp.starts))
    except UnsolvableError as reason:
        return str(reason)
    if np.isinf(values).any():
        return (
            "No player who sees only the screen can win from every start: a move that he must "
            "risk may trap him. 'omniscient' gives a bound."
        )
    return problem


@lru_cache(maxsize=8)
def _dealt(world: World) -> frozenset[Any]:
    return frozenset(map(world.start_at, world.starts))


@lru_cache(maxsize=8)
def _pays_by_state(task: Task) -> bool:
    """An observer's notes may refine events, and a reward may tell those apart."""
    world, observer, payoffs = task.world, task.observation.observer, task.reward.payoffs
    if observer.note is None or len(set(payoffs[WON + 1 :])) <= 1:
        return True
    space = state_space(world, map(world.start_at, world.starts[:_CHECKED_STARTS]))
    return all(
        is_fresh and payoffs[event] == payoffs[refined]
        for is_fresh, event, refined in _notes_taken(space, observer)
    )


def _require_short_memory(task: Task, space: StateSpace) -> None:
    observer = task.presented(reward="moves").observation.observer
    if observer.note and not all(is_fresh for is_fresh, *_ in _notes_taken(space, observer)):
        raise UnsolvableError("What this env shows depends on more of the past than the last key.")


def _notes_taken(space: StateSpace, observer: Observer) -> Iterator[tuple[bool, int, int]]:
    """For each move after each last key: are the notes as if nothing had come before that move?

    With that come the move's event, and the event as the notes refine it.
    """
    (screens, shown), (successors, events) = space.screens, space.table
    blank = bytes(observer.notes_size)

    def noted(notes: bytes, screen: int, key: int, event: int = NO_ACTION) -> tuple[bytes, int]:
        assert observer.note
        page = bytearray(notes)
        refined = observer.note(observer.setup, screens[screen], page, key, event)
        return bytes(page), refined

    moves = states, keys = np.nonzero(successors != END)
    steps = np.stack([shown[states], keys, shown[successors[moves]], events[moves]], axis=1)
    for before, key, after, event in np.unique(steps, axis=0).tolist():
        for last_key in range(NO_ACTION, space.action_count):
            notes, refined = noted(noted(blank, before, last_key)[0], after, key, event)
            yield notes == noted(blank, after, key)[0], event, refined
