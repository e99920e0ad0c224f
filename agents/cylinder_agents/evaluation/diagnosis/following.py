"""Chooses how an agent's play is followed: computed, played from every start, or sampled."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from cylinder_agents.core.policy import Agent
from cylinder_agents.core.rollout import Played, Rollout
from cylinder_agents.core.task import Array, FiniteTask, Task
from cylinder_agents.core.trial import Repetition, try_out
from cylinder_agents.evaluation.diagnosis.critic import Critic
from cylinder_agents.evaluation.diagnosis.policy_chain import (
    PolicyChain,
    computed_chain,
    played_chain,
)
from cylinder_agents.evaluation.diagnosis.subject import Objective
from cylinder_agents.evaluation.evaluate import covers_every_start, starts_for
from cylinder_agents.evaluation.scores import COMPUTED, EVERY_START, SAMPLED
from cylinder_agents.evaluation.tabulation import tabulate
from cylinder_agents.solvers.posing import observed, problem_as_seen, rewarded
from cylinder_agents.solvers.problem import Problem

DEFAULT_EPISODES = 1000
MAX_EPISODES = 20_000

_LONGEST_PLAY = 3000
_NEGLIGIBLE = 1e-12  # of a discount
_TRIED = 8  # episodes that a quick sample plays twice, to see if they repeat


class Followed(NamedTuple):
    chain: PolicyChain
    method: str
    repeats: bool
    """Whether the agent always chooses the same."""
    played: Played | None = None
    """The episodes from the env's starts."""
    note: str | None = None
    """Why the figures are estimates, where the user did not ask for a sample."""


@dataclass(frozen=True)
class Follower:
    """An agent's way of playing, under an objective, in which `critic` is to be asked."""

    agent: Agent[FiniteTask]
    deterministic: bool
    objective: Objective
    critic: Critic | None
    seed: int

    @property
    def is_partially_observed(self) -> bool:
        return self.objective.task.is_partially_observed and self.agent.task.is_partially_observed

    def problem(self, starts: list[Any] | None = None) -> Problem:
        """An agent that is shown hidden state is held to what it sees."""
        return problem_as_seen(self.objective.task, not self.is_partially_observed, starts)

    def in_full(self) -> Followed:
        """Exactly if possible: computed if it has no memory, or else played from every start.

        That needs play without chance, and no more than `DEFAULT_EPISODES` starts. Each episode
        must also end, unless the discount is at most 0.99.
        """
        agent, critic, (task, discount) = self.agent, self.critic, self.objective
        starts = starts_for(agent.task, DEFAULT_EPISODES, self.seed)
        trial = try_out(agent, self.deterministic, starts, self.seed)
        repeats = trial.repetition is Repetition.REPEATS
        note = unsteadiness = critic.unsteadiness() if critic else None
        if not note and not self.objective.has_optimum:
            note = f"The {task.reward_name} reward depends on where the player has been."
        if not note and critic and critic.has_memory():
            note = "Its critic has memory."
        if not note:
            table = tabulate(trial, lambda: observed(rewarded(self.problem(), task), task))
            if not isinstance(table, str):
                assert isinstance(table.policy, np.ndarray)
                return Followed(computed_chain(table.problem, table.policy), COMPUTED, repeats)
            note = table

        is_certain = repeats and not task.has_chance
        has_every_start = is_certain and covers_every_start(task, DEFAULT_EPISODES)
        further = self._moves_that_count(DEFAULT_EPISODES)
        if is_certain:
            further = min(_LONGEST_PLAY, _LONGEST_PLAY if has_every_start else 3 * task.move_limit)
        rollout = _past_the_limit(trial.rollout, further)
        played = rollout.play(self._starts(DEFAULT_EPISODES, is_certain))
        repeats = repeats and (agent.is_ours or rollout.repeats(played))
        chain = self._chain_of(rollout, played, DEFAULT_EPISODES)
        is_whole = played.terminated.all() or discount**further < _NEGLIGIBLE
        if repeats and not unsteadiness and has_every_start and is_whole:
            return Followed(chain, EVERY_START, repeats, played)
        return Followed(chain, SAMPLED, repeats, played, note)

    def quickly(self, episodes: int, played: Played | None = None) -> Followed:
        """By a sample. `played` is that sample, if the caller has it already."""
        agent, rollout = self.agent, Rollout(self.agent, self.deterministic, self.seed)
        agent.reseed(self.seed)
        repeats = not agent.samples(self.deterministic)
        if repeats and not agent.is_ours:
            tried = agent.task.draw_starts(min(episodes, _TRIED), self.seed)
            repeats = rollout.repeats(rollout.play(tried))
        is_certain = repeats and not agent.task.has_chance
        if not is_certain:  # no loop says how such play goes on
            rollout = _past_the_limit(rollout, self._moves_that_count(episodes))
        played = played or rollout.play(self._starts(episodes, is_certain))
        # So few episodes cannot show that a user's own policy repeats.
        is_whole = is_certain and agent.is_ours and bool(played.terminated.all())
        is_whole = is_whole and covers_every_start(agent.task, len({*played.starts}))
        is_steady = is_whole and not (self.critic and self.critic.unsteadiness())
        method = EVERY_START if is_steady else SAMPLED
        return Followed(self._chain_of(rollout, played, episodes), method, repeats, played)

    def _moves_that_count(self, episodes: int) -> int:
        """How far a sample is played past the limit."""
        most = _LONGEST_PLAY * DEFAULT_EPISODES // max(episodes, DEFAULT_EPISODES)
        if not 0 < self.objective.discount < 1:
            return most * int(self.objective.discount)
        return min(most, math.ceil(math.log(negligible_in(episodes), self.objective.discount)))

    def _starts(self, episodes: int, is_certain: bool) -> Array:
        task = self.objective.task
        if is_certain and covers_every_start(task, episodes):
            return task.all_starts()
        return task.draw_starts(episodes, self.seed)

    def _chain_of(self, rollout: Rollout, played: Played, episodes: int) -> PolicyChain:
        """With as many episodes again from any state, if the agent could be put there."""
        task, from_starts = self.objective.task, len(played.starts)
        numbering = isinstance(task, Task) and not task.world.hides_state and task.world.numbering
        if numbering and not played.used_memory:
            anywhere = np.random.default_rng([self.seed, 1]).integers(numbering.size, size=episodes)
            played = Played.joined([played, rollout.play(anywhere)])
        return played_chain(self.problem(played.starts), played, task, from_starts)


def negligible_in(episodes: int) -> float:
    """The discount that leaves less than a twentieth of such a sample's own error."""
    return 0.05 / math.sqrt(episodes)


def _past_the_limit(rollout: Rollout, further: int) -> Rollout:
    """Values ignore the move limit, so play must go on from there, for up to `_LONGEST_PLAY` moves.

    An episode that has not ended by then is taken to go on so for ever, and a note counts those.
    """
    task = rollout.agent.task.stopped_after(rollout.agent.task.move_limit + further)
    longer = Rollout(replace(rollout.agent, task=task), rollout.deterministic)
    longer.one_at_a_time, longer.seeds = rollout.one_at_a_time, rollout.seeds
    return longer
