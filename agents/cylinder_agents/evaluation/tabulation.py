"""A policy without memory as a table of probabilities, checked against how it really plays."""

import math

import numpy as np
from scipy.special import kl_div

from cylinder_agents.core.policy import Agent, with_masks
from cylinder_agents.core.rollout import NOT_PLAYED, Played, checked_answer, play
from cylinder_agents.core.task import Array, Task
from cylinder_agents.evaluation.walking import next_rows, walk
from cylinder_agents.solvers.mdp import UnsolvableError
from cylinder_agents.solvers.observed import ObservedMDP
from cylinder_agents.support import progress
from cylinder_envs.support.errors import CylinderError, quoted

_ASKED_TWICE = 4  # one block in so many
_ASKED_ALONE = 64
_SLOWEST = 64
_ROUNDING = 1e-4
_SURPRISE = 25  # by Chernoff's bound, an honest count is so far out less than once in e**25


def require_table(agent: Agent, played: Played, is_fixed: bool) -> None:
    """Refuses, before any work, a policy that is plainly no table."""
    if played.used_memory:
        raise UnsolvableError("It has memory.")
    if agent.searches:
        raise UnsolvableError("A search from every state would take hours.")
    if not is_fixed and not hasattr(agent.policy, "action_probabilities"):
        raise UnsolvableError("Its play does not repeat, and it has no action_probabilities.")


def tabulate(agent: Agent, observed: ObservedMDP, played: Played, is_fixed: bool) -> Array:
    """Rows by actions: its choices if its play repeats, and otherwise its own probabilities.

    Raises UnsolvableError if the table proves not to be the policy that `played` came from.
    """
    ask = _choices if is_fixed else _probabilities
    table: Array = np.empty(observed.mdp.successors.shape, np.bool_ if is_fixed else np.float64)
    with progress.bar(f"Asking {agent.name} about every state", len(table)) as advance:
        for number, (block, observation, masks) in enumerate(observed.in_blocks()):
            is_checked = number % _ASKED_TWICE == 0 and not agent.is_ours
            copies = (observation.copy(), masks.copy()) if is_checked else None  # it may edit them
            table[block] = ask(agent, observation, masks)
            if copies and not np.allclose(table[block], ask(agent, *copies)):
                raise UnsolvableError("It does not always answer the same observation the same.")
            advance(len(observation))

    if is_fixed and not agent.is_ours:  # a memory of its own may show only in a long episode
        played = Played.joined([played, play(agent, _slowest_starts(observed, table, agent.task))])
    rows, actions = _moves_by_row(observed, played)
    for row in np.unique(rows[:_ASKED_ALONE]):
        if not np.allclose(
            table[row], ask(agent, *observed.observe(np.array([row]))), 0, _ROUNDING
        ):
            raise UnsolvableError("Its answer to an observation depends on the rest of the batch.")
    if not could_come_from(table[rows], observed.observe(rows)[1], rows, actions):
        raise UnsolvableError(
            "In play it answers otherwise than for the same observation by itself: it may keep a "
            "memory outside its state."
            if is_fixed
            else "Its predict does not draw from its action_probabilities."
        )
    return table


def _slowest_starts(observed: ObservedMDP, table: Array, task: Task) -> Array:
    """Some of the starts from which the table's episodes last longest."""
    following, rows = next_rows(observed.mdp, table), observed.rows_of_starts(observed.space.starts)
    for stride in (math.ceil(len(rows) / _SLOWEST**2), 1):  # a sample may have enough time-outs
        moves = walk(following, rows[::stride], task.move_limit)[1]
        if np.count_nonzero(moves == task.move_limit) >= _SLOWEST:
            break
    starts = task.all_starts()[::stride][moves == moves.max()]
    return np.asarray(starts[:: math.ceil(len(starts) / _SLOWEST)])


def _moves_by_row(observed: ObservedMDP, played: Played) -> tuple[Array, Array]:
    """The row and the action of every move."""
    rows, visited = observed.rows_of_starts(observed.space.numbers_of_states(played.starts)), []
    for pressed in played.pressed.T:
        visited.append(rows)
        rows = observed.mdp.successors[rows, pressed]
    was_played = played.actions != NOT_PLAYED
    return np.array(visited).T[was_played], played.actions[was_played]


def could_come_from(chances: Array, masks: Array, rows: Array, actions: Array) -> bool:
    """Whether each kind of action was played about as often as its chances add up to."""
    chosen, keys = (np.arange(len(actions)), actions), np.arange(chances.shape[1])
    if not chances[chosen].all():
        return False
    by_row = np.unique(rows, return_inverse=True)[1][:, None] * len(keys) + keys
    by_chance = -np.log2(np.maximum(chances, 1e-9), dtype=np.float64) * 2
    for grouping in (keys, masks, by_row, by_chance):
        kinds = np.broadcast_to(grouping, chances.shape).astype(np.int64)
        expected = np.bincount(kinds.ravel(), chances.ravel())
        found = np.bincount(kinds[chosen], minlength=len(expected))
        if (kl_div(found, expected) > _SURPRISE).any():
            return False
    return True


def _choices(agent: Agent, observation: Array, masks: Array) -> Array:
    begins = np.ones(len(masks), dtype=np.bool_)
    answer = agent.predict(observation, None, begins, deterministic=True, action_masks=masks)
    actions, state = checked_answer(agent, answer, len(masks))
    if state is not None:
        raise UnsolvableError("It has memory.")
    return np.asarray(actions[:, None] == np.arange(masks.shape[1]))


def _probabilities(agent: Agent, observation: Array, masks: Array) -> Array:
    ask = with_masks(agent.policy.action_probabilities)  # type: ignore[attr-defined]
    chances = np.asarray(ask(masks, observation), dtype=np.float64)
    return checked_probabilities(
        f"action_probabilities of the agent {quoted(agent.name)}", chances, masks.shape
    )


def checked_probabilities(what: str, chances: Array, shape: tuple[int, ...]) -> Array:
    is_sound = chances.shape == shape and (chances >= 0).all()
    if not is_sound or not np.allclose(totals := chances @ np.ones(shape[1]), 1, 0, _ROUNDING):
        raise CylinderError(
            f"{what} must be an array of shape {shape} whose rows add up to 1, not "
            f"{quoted(chances)}."
        )
    return np.asarray(chances / totals[:, None])
