"""A policy without memory as a table, checked against how it really plays."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cylinder_agents.core.policy import Agent, with_masks
from cylinder_agents.core.rollout import NOT_PLAYED, Played, checked_answer, play
from cylinder_agents.core.task import Array, FiniteTask, numbers_in
from cylinder_agents.core.trial import Repetition, Trial
from cylinder_agents.solvers.mdp import UnsolvableError
from cylinder_agents.solvers.policy_evaluation import Plan, as_policy, episode_totals
from cylinder_agents.solvers.posing import observed, require_short_memory
from cylinder_agents.solvers.problem import Problem
from cylinder_agents.support.counts import are_plausible
from cylinder_envs.compiled.threads import blocks
from cylinder_envs.support import progress
from cylinder_envs.support.errors import CylinderError, quoted

_EPISODES_TO_CHECK, _EPISODES_TO_CHECK_CHANCES = 256, 2000
_ASKED_TWICE = 4  # one block in so many
_ASKED_ALONE = 64
_SLOWEST = 64
_ROUNDING = 1e-4
_BLOCK = 1 << 14

Question = Callable[[Array, Array], Array]
"""(observations, masks) -> an answer for each."""


class PolicyTable(NamedTuple):
    problem: Problem
    policy: Array | Plan
    """By the problem's rows. Only perfect play within a move limit needs a plan."""


def tabulate(
    trial: Trial, pose: Callable[[], Problem], horizon: int | None = None
) -> PolicyTable | str:
    """The agent's policy in the problem that `pose` gives, or else why it is no table there.

    The problem is posed last, since that may take long. Perfect play plans for `horizon`.
    """
    agent = trial.agent
    try:
        if agent.is_ours and hasattr(agent.policy, "plan_in"):
            problem = pose()
            plan = agent.policy.plan_in(problem, horizon)
            return PolicyTable(
                problem, plan if horizon else as_policy(plan.actions(0), problem.mdp)
            )
        played = _evidence(trial)
        require_short_memory(agent.task)
        problem = observed(pose(), agent.task)
        return PolicyTable(problem, _checked_table(trial, problem, played))
    except UnsolvableError as reason:
        return str(reason)


def ask_everywhere(problem: Problem, task: FiniteTask, question: Question, label: str) -> Array:
    """The answer in each row, where each state and last key is asked about only once.

    A row that cannot come up in play is not asked about, and gets another row's answer.
    """
    size, possible, observe = problem.mdp.size, problem.possible(), problem.observer(task)
    asked: range | Array = range(size)
    which: Array | None = None
    if possible is not None or problem.beliefs:
        rows = np.arange(size) if possible is None else np.flatnonzero(possible)
        situations = problem.last_keys(rows) * problem.space.size + problem.states(rows)
        _, firsts, places = np.unique(situations, return_index=True, return_inverse=True)
        asked, which = rows[firsts], np.zeros(size, np.int64)
        which[rows] = places
    with progress.bar(label, len(asked)) as advance:
        for block in blocks(len(asked), _BLOCK):
            answer = question(*observe(numbers_in(asked[block])))
            if not block.start:
                answers = np.empty((len(asked), *answer.shape[1:]), answer.dtype)
            answers[block] = answer
            advance(len(answer))
    return answers if which is None else answers[which]


def _evidence(trial: Trial) -> Played:
    """Real play to check a table against. Refuses a policy that is plainly no table."""
    agent, samples = trial.agent, trial.repetition is Repetition.SAMPLES
    if agent.inexact:
        raise UnsolvableError(agent.inexact)
    if trial.repetition is Repetition.USES_GLOBAL_GENERATOR or trial.rollout.one_at_a_time:
        raise UnsolvableError(trial.repetition.value or "It has memory, or cannot play in a batch.")
    if agent.searches:
        raise UnsolvableError("A search from every state would take hours.")
    has_chances = hasattr(agent.policy, "action_probabilities")
    needs_many = samples and has_chances and not agent.is_ours
    count = _EPISODES_TO_CHECK_CHANCES if needs_many else _EPISODES_TO_CHECK
    played = Played.joined([*trial.played, trial.rollout.play(agent.task.draw_starts(count, 0))])
    if played.used_memory:
        raise UnsolvableError("It has memory.")
    if samples and not has_chances:
        raise UnsolvableError("Its play does not repeat, and it has no action_probabilities.")
    return played


def _checked_table(trial: Trial, problem: Problem, played: Played) -> Array:
    """Its choices if its play repeats, and otherwise its own probabilities."""
    agent, repeats, blocks_asked = trial.agent, trial.repetition is Repetition.REPEATS, 0
    ask = _choices if repeats else _probabilities

    def question(observation: Array, masks: Array) -> Array:
        nonlocal blocks_asked
        is_checked, blocks_asked = blocks_asked % _ASKED_TWICE == 0, blocks_asked + 1
        if agent.is_ours or not is_checked:
            return ask(agent, observation, masks)
        answer = ask(agent, observation.copy(), masks.copy())  # it may edit them
        if not np.allclose(answer, ask(agent, observation, masks)):
            raise UnsolvableError("It does not always answer the same observation the same.")
        return answer

    table = ask_everywhere(problem, agent.task, question, f"Asking {agent.name} about every state")
    if repeats and not agent.is_ours:  # a memory of its own may show only in a long episode
        played = Played.joined([played, play(agent, _slowest_starts(problem, table, agent.task))])
    by_move, observe = np.zeros(played.actions.shape, np.int64), problem.observer(agent.task)
    for move, (episodes, rows) in enumerate(problem.follow(played)):
        by_move[episodes, move] = rows
    rows, actions = (each[played.actions != NOT_PLAYED] for each in (by_move, played.actions))

    for row in np.unique(rows[:_ASKED_ALONE]):
        if not np.allclose(table[row], ask(agent, *observe(np.array([row]))), 0, _ROUNDING):
            raise UnsolvableError("Its answer to an observation depends on the rest of the batch.")
    situations = problem.states(rows) * (table.shape[1] + 1) + problem.last_keys(rows)
    if not could_come_from(table[rows], observe(rows)[1], situations, actions):
        raise UnsolvableError(
            "In play it answers otherwise than for the same observation by itself: it may keep a "
            "memory outside its state."
            if repeats
            else "Its predict does not draw from its action_probabilities."
        )
    return table


def _slowest_starts(problem: Problem, table: Array, task: FiniteTask) -> Array:
    """Some of the starts from which the table's episodes last longest."""
    firsts = numbers_in(problem.mdp.starts)
    for stride in (math.ceil(len(firsts) / _SLOWEST**2), 1):  # a sample may have enough time-outs
        moves = episode_totals(problem.mdp, table, None, firsts[::stride], task.move_limit).moves
        if stride == 1 or np.count_nonzero(moves == task.move_limit) >= _SLOWEST:
            break
    starts = task.all_starts()[::stride][moves == moves.max()]
    return np.asarray(starts[:: math.ceil(len(starts) / _SLOWEST)])


def could_come_from(chances: Array, masks: Array, situations: Array, actions: Array) -> bool:
    """Whether each kind of action was played about as often as its chances add up to."""
    chosen, keys = (np.arange(len(actions)), actions), np.arange(chances.shape[1])
    if not chances[chosen].all():
        return False
    by_situation = np.unique(situations, return_inverse=True)[1][:, None] * len(keys) + keys
    by_chance = -np.log2(np.maximum(chances, 1e-9), dtype=np.float64) * 2
    for grouping in (keys, masks, by_situation, by_chance):
        kinds = np.broadcast_to(grouping, chances.shape).astype(np.int64)
        expected = np.bincount(kinds.ravel(), chances.ravel())
        if not are_plausible(np.bincount(kinds[chosen], minlength=len(expected)), expected):
            return False
    return True


def _choices(agent: Agent[FiniteTask], observation: Array, masks: Array) -> Array:
    begins = np.ones(len(masks), dtype=np.bool_)
    answer = agent.predict(observation, None, begins, deterministic=True, action_masks=masks)
    actions, state = checked_answer(agent, answer, len(masks))
    if state is not None:
        raise UnsolvableError("It has memory.")
    return np.asarray(actions[:, None] == np.arange(masks.shape[1]))


def _probabilities(agent: Agent[FiniteTask], observation: Array, masks: Array) -> Array:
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
