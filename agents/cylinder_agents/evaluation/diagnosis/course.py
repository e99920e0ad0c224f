"""An agent's play as a Markov chain, which is all that a diagnosis looks at.

A policy without memory gives the chain over every state. Any other agent gives a chain of the
episodes that it played, with a row for each move.
"""

from dataclasses import dataclass, replace

import numpy as np

from cylinder_agents.core.policy import Agent
from cylinder_agents.core.rollout import BATCH_SIZE, NOT_PLAYED, Played
from cylinder_agents.core.task import Array, Task
from cylinder_agents.evaluation.diagnosis.critic import Critic
from cylinder_agents.evaluation.tabulation import require_table, tabulate
from cylinder_agents.solvers.chain import MarkovChain
from cylinder_agents.solvers.dynamic_programming import chain_of, expectation
from cylinder_agents.solvers.judge import Judge, Position
from cylinder_agents.solvers.mdp import MDP, WIN, UnsolvableError
from cylinder_agents.solvers.observed import observed_mdp
from cylinder_agents.support import progress

_PERIODS_TRIED = 50


@dataclass(frozen=True, eq=False)
class Course:
    """Each array has an entry for each row of the chain."""

    judge: Judge
    chain: MarkovChain
    positions: Position
    policy: Array
    rewards: Array
    """The reward to expect of the agent's move."""
    estimates: Array | None
    """The critic's values or action values."""
    starts: Array
    """The probability that an episode begins here."""
    all_states: Array | None
    """Weights that stand for every state alike, if some rows do."""
    knowledge: Array | None
    """The same number for rows that the player cannot tell apart, if there are such."""
    is_cut_off: Array
    """Where play was stopped with neither a win nor a loop. It is taken never to win."""


def computed_course(
    agent: Agent, critic: Critic | None, task: Task, judge: Judge, played: Played, is_fixed: bool
) -> Course:
    """Raises UnsolvableError if the agent, its critic or the game is too much for a table."""
    require_table(agent, played, is_fixed)
    sees_past = critic and critic.task.presented(reward="moves").observation.shows_past(task.world)
    observed = observed_mdp(critic.task if critic and sees_past else agent.task)
    shown = observed.seen_as(agent.task.presented(reward="moves").observation)
    policy, estimates = tabulate(agent, shown, played, is_fixed), None
    if critic:
        shown, parts = observed.seen_as(critic.task.presented(reward="moves").observation), []
        with progress.bar("Asking for every estimate", len(policy)) as advance:
            for _, observation, masks in shown.in_blocks():
                values, memory = critic.ask(observation, masks)
                if memory is not None:
                    raise UnsolvableError("Its critic has memory.")
                parts.append(values)
                advance(len(values))
        estimates = np.concatenate(parts)

    mdp, rows, positions = judge.follow_all(observed.mdp, observed.states)
    rows_of_a_state, knowledge = np.bincount(positions.states), None
    if judge.plan:
        policy, estimates = policy[rows], None if estimates is None else estimates[rows]
        knowledge = _numbered(positions.beliefs, observed.note_numbers[rows])
        knowledge = _numbered(knowledge, judge.space.last_keys(positions.states) + 1)
    return Course(
        judge=judge,
        chain=chain_of(mdp, policy),
        positions=positions,
        policy=policy,
        rewards=expectation(policy, mdp.rewards(task.reward.payoffs)),
        estimates=estimates,
        starts=mdp.start_distribution(),
        all_states=1 / rows_of_a_state[positions.states] / np.count_nonzero(rows_of_a_state),
        knowledge=knowledge,
        is_cut_off=np.zeros(mdp.size, dtype=np.bool_),
    )


def played_course(
    critic: Critic | None, task: Task, judge: Judge, played: Played, from_starts: int
) -> Course:
    """The episodes after the first `from_starts` began in states that stand for all states."""
    was_played = played.actions != NOT_PLAYED
    rows = np.cumsum(was_played).reshape(was_played.shape) - 1
    size, actions = int(was_played.sum()), played.actions[was_played]
    states, beliefs, knowledge = np.zeros((3, size), dtype=np.int64)
    known, count = np.zeros(len(rows), dtype=np.int64), 0
    for move, (episodes, position, _) in enumerate(judge.follow(played)):
        states[rows[episodes, move]], beliefs[rows[episodes, move]] = position
        if judge.plan:  # the same screens and keys so far
            histories = _numbered(known[episodes], position.beliefs)
            knowledge[rows[episodes, move]] = count + histories
            keys = played.actions[episodes, move], played.pressed[episodes, move]
            known[episodes], count = _numbered(histories, _numbered(*keys)), count + len(episodes)
    rewards, estimates = _replayed(critic, task, played, rows, states)

    following, is_cut_off = np.arange(1, size + 1), np.zeros(size, dtype=np.bool_)
    following[rows[played.won, -1]] = WIN
    steps = np.stack([states, beliefs, actions, rewards], axis=1)
    for first, last in rows[~played.won][:, [0, -1]].tolist():
        period = _period(steps[first : last + 1])
        following[last], is_cut_off[last] = last + 1 - (period or 1), not period
        if not period:
            rewards[last] = np.median(rewards[first : last + 1])
    line = MDP(following[:, None], np.zeros((size, 1), np.uint8), rows[:from_starts, 0], 1)
    elsewhere = rows[from_starts:, 0]
    return Course(
        judge=judge,
        chain=chain_of(line, np.ones((size, 1))),
        positions=Position(states, beliefs),
        policy=actions[:, None] == np.arange(task.world.action_count),
        rewards=rewards,
        estimates=estimates,
        starts=line.start_distribution(),
        all_states=np.bincount(elsewhere, minlength=size) / len(elsewhere)
        if len(elsewhere)
        else None,
        knowledge=knowledge if judge.plan else None,
        is_cut_off=is_cut_off,
    )


def _replayed(
    critic: Critic | None, task: Task, played: Played, rows: Array, states: Array
) -> tuple[Array, Array | None]:
    """The env's own rewards, and the critic's estimates, for each move.

    A critic without memory is asked about many moves at once, and only once about each state.
    """
    envs = replace(task, move_limit=played.actions.shape[1]).vector_env(len(rows))
    observation, info = envs.reset(options={"starts": played.starts})
    envs.seed_slips(played.luck)
    rewards, places, answers, state = np.zeros(len(states)), [], [], None
    seen_as = np.arange(len(states))
    if not task.observation.shows_past(task.world):
        _, firsts, which = np.unique(states, return_index=True, return_inverse=True)
        seen_as = firsts[which]
    waiting: list[tuple[Array, Array]] = []
    for move, actions in enumerate(played.actions.T):
        live, masks, here = actions != NOT_PLAYED, info["action_mask"] > 0, rows[:, move]
        if critic and (move == 0 or state is not None):  # a memory keeps its places
            values, state = critic.ask(observation, masks, state, np.full(len(live), move == 0))
            answers.append(values[live])
            places.append(here[live])
            seen_as[here[live]] = here[live]
        elif critic and (is_new := live & (seen_as[here] == here)).any():
            waiting.append((observation[is_new], masks[is_new]))
            places.append(here[is_new])
        is_due = len(waiting) * len(live) >= BATCH_SIZE or move == played.actions.shape[1] - 1
        if critic and waiting and is_due:
            shown, allowed = map(np.concatenate, zip(*waiting, strict=True))
            answers.append(critic.ask(shown, allowed, None, np.zeros(len(shown), np.bool_))[0])
            waiting.clear()
        observation, paid, _, _, info = envs.step(np.maximum(actions, 0))
        rewards[here[live]] = paid[live]
    if not critic:
        return rewards, None
    answer_for = np.zeros(len(states), dtype=np.int64)
    answer_for[np.concatenate(places)] = np.arange(sum(map(len, places)))
    return rewards, np.concatenate(answers)[answer_for[seen_as]]


def _period(steps: Array) -> int:
    """The length of the loop that an episode's last quarter keeps to, or 0."""
    tail = max(len(steps) // 4, 1)
    same_as_last = np.flatnonzero((steps[tail - 1 : -1] == steps[-1]).all(axis=1)) + tail - 1
    for end in same_as_last[::-1][:_PERIODS_TRIED].tolist():
        if np.array_equal(steps[end + 1 - tail : end + 1], steps[-tail:]):
            return int(len(steps) - 1 - end)
    return 0


def _numbered(first: Array, second: Array) -> Array:
    """A number for each different pair."""
    pairs = first.astype(np.int64) * (int(second.max(initial=0)) + 1) + second
    return np.unique(pairs, return_inverse=True)[1]
