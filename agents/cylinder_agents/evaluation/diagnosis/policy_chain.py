"""An agent's play as a Markov chain, which is all that a diagnosis looks at.

A policy without memory gives the chain over every state. Any other agent gives a chain of the
episodes that it played, with a row for each move.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cylinder_agents.core.rollout import BATCH_SIZE, NOT_PLAYED, Played
from cylinder_agents.core.task import END, Array, FiniteTask
from cylinder_agents.evaluation.diagnosis.critic import Critic
from cylinder_agents.evaluation.tabulation import ask_everywhere
from cylinder_agents.solvers.chain import MarkovChain
from cylinder_agents.solvers.deterministic import edges_of
from cylinder_agents.solvers.policy_evaluation import as_policy, chain_of, mean_reward
from cylinder_agents.solvers.problem import Problem

_PERIODS_TRIED = 50


@dataclass(frozen=True, eq=False)
class PolicyChain:
    """Each array has an entry for each row of the chain."""

    problem: Problem
    chain: MarkovChain
    rows: Array
    """The row of the problem that it stands for."""
    policy: Array
    rewards: Array
    """The reward to expect of the agent's move."""
    ask: Callable[[Critic], Array]
    """A critic's values, or its action values with the masks after them."""
    starts: Array
    """The probability that an episode begins here."""
    all_states: Array | None
    """Weights that stand for every state alike, if some rows do."""
    knowledge: Array | None
    """The same number for rows that the player cannot tell apart, if there are such."""
    is_cut_off: Array
    """Where play was stopped with neither an ending nor a loop. It is taken never to end."""
    episodes: Array | None
    """The episode that the move was made in, if the chain was played."""

    def answers(self, critic: Critic) -> Array:
        """A value for each row, or one for each action."""
        answers = self.ask(critic)
        return np.hsplit(answers, 2)[0] if answers.ndim > 1 else answers

    def estimates(self, critic: Critic) -> Array:
        """The same, with minus infinity for a masked key that it never presses or learned."""
        answers = self.ask(critic)
        if answers.ndim == 1:
            return answers
        values, masks = np.hsplit(answers, 2)
        return np.where((masks > 0) | (self.policy > 0), values, -np.inf)


def computed_chain(problem: Problem, policy: Array) -> PolicyChain:
    """The problem must pay the reward that the play is held to, and show what a critic sees."""

    def ask(critic: Critic) -> Array:
        return ask_everywhere(
            problem,
            critic.task,
            lambda observation, masks: _beside(critic.ask(observation, masks)[0], masks),
            "Asking the agent about every state",
        )

    mdp = problem.mdp
    rows, possible = np.arange(mdp.size, dtype=np.int32), problem.possible()
    states, counts = problem.states(rows), np.ones(mdp.size) if possible is None else 1.0 * possible
    rows_of_a_state = np.bincount(states, counts)
    knowledge = None
    if problem.beliefs:
        knowledge = _numbered(problem.known_rows(rows), problem.last_keys(rows) + 1)
    return PolicyChain(
        problem=problem,
        chain=chain_of(mdp, policy),
        rows=rows,
        policy=policy,
        rewards=mean_reward(mdp, policy),
        ask=ask,
        starts=mdp.start_distribution(),
        all_states=counts / rows_of_a_state.clip(1)[states] / np.count_nonzero(rows_of_a_state),
        knowledge=knowledge,
        is_cut_off=np.zeros(mdp.size, dtype=np.bool_),
        episodes=None,
    )


def played_chain(
    problem: Problem, played: Played, task: FiniteTask, from_starts: int
) -> PolicyChain:
    """The episodes after the first `from_starts` began in states that stand for all states."""
    was_played = played.actions != NOT_PLAYED
    places = np.cumsum(was_played).reshape(was_played.shape) - 1
    size, actions = int(was_played.sum()), played.actions[was_played]
    rows, knowledge = np.zeros((2, size), dtype=np.int64)
    known, count = np.zeros(len(places), dtype=np.int64), 0
    for move, (episodes, here) in enumerate(problem.follow(played)):
        rows[places[episodes, move]] = here
        if problem.beliefs:  # the same screens and keys so far
            histories = _numbered(known[episodes], problem.known_rows(here))
            knowledge[places[episodes, move]] = count + histories
            keys = played.actions[episodes, move], played.outcomes[episodes, move]
            known[episodes], count = _numbered(histories, _numbered(*keys)), count + len(episodes)
    rewards = task.rewards_along(played.starts, played.outcomes)[was_played].astype(np.float64)

    following, is_cut_off = np.arange(1, size + 1), np.zeros(size, dtype=np.bool_)
    following[places[played.terminated, -1]] = END
    steps = np.stack([rows, actions, rewards], axis=1)
    for first, last in places[~played.terminated][:, [0, -1]].tolist():
        period = _period(steps[first : last + 1])
        following[last], is_cut_off[last] = last + 1 - (period or 1), not period
        if not period:
            rewards[last] = np.median(rewards[first : last + 1])
    firsts, elsewhere, policy = (
        *np.split(places[:, 0], [from_starts]),
        as_policy(actions, problem.mdp),
    )
    return PolicyChain(
        problem=problem,
        chain=MarkovChain(edges_of(following[:, None], size), following == END),
        rows=rows,
        policy=policy,
        rewards=rewards,
        ask=lambda critic: _replayed(played, places, critic),
        starts=np.bincount(firsts, minlength=size) / len(firsts),
        all_states=np.bincount(elsewhere, minlength=size) / len(elsewhere)
        if len(elsewhere)
        else None,
        knowledge=knowledge if problem.beliefs else None,
        is_cut_off=is_cut_off,
        episodes=np.nonzero(was_played)[0],
    )


def _beside(values: Array, masks: Array) -> Array:
    """Action values with their masks after them, or else plain values."""
    floats = values.astype(np.result_type(values, np.float32), copy=False)
    return np.hstack([floats, masks]) if values.ndim > 1 else floats


def _replayed(played: Played, places: Array, critic: Critic) -> Array:
    """The critic's answer for each move. One without memory is asked about many moves at once."""
    length = played.actions.shape[1]
    batch = critic.task.stopped_after(length).batch(len(places))
    observation, masks = batch.begin(played.starts, played.seeds)
    asked, answers, state = [], [], None
    waiting: list[tuple[Array, Array]] = []
    for move, actions in enumerate(played.actions.T):
        live = actions != NOT_PLAYED
        asked.append(places[live, move])
        if move == 0 or state is not None:  # a memory keeps its places
            begins = np.full(len(live), move == 0)
            values, state = critic.ask(observation.copy(), masks.copy(), state, begins)
            answers.append(_beside(values, masks)[live])
        else:
            waiting.append((observation[live], masks[live]))
        if waiting and (len(waiting) * live.sum() >= BATCH_SIZE or move == length - 1):
            shown, allowed = map(np.concatenate, zip(*waiting, strict=True))
            values, _ = critic.ask(shown, allowed.copy(), None, np.zeros(len(shown), np.bool_))
            answers.append(_beside(values, allowed))
            waiting.clear()
        observation, masks, *_ = batch.step(np.maximum(actions, 0))
    return np.asarray(np.concatenate(answers)[np.argsort(np.concatenate(asked))])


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
