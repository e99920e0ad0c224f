"""Chooses how an agent's play is followed: computed, played from every start, or sampled."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from cylinder_agents.core.policy import SEARCH, Agent
from cylinder_agents.core.rollout import Played, Rollout
from cylinder_agents.core.task import Array, FiniteTask, Task
from cylinder_agents.core.trial import Repetition, Trial, try_out
from cylinder_agents.evaluation.diagnosis.critic import Critic
from cylinder_agents.evaluation.diagnosis.findings import findings
from cylinder_agents.evaluation.diagnosis.policy_chain import (
    PolicyChain,
    computed_chain,
    played_chain,
)
from cylinder_agents.evaluation.diagnosis.result import Diagnosis
from cylinder_agents.evaluation.diagnosis.values import Values
from cylinder_agents.evaluation.evaluate import covers_every_start, starts_for
from cylinder_agents.evaluation.scores import COMPUTED, EVERY_START, SAMPLED
from cylinder_agents.evaluation.tabulation import tabulate
from cylinder_agents.solvers.exploring import state_space
from cylinder_agents.solvers.mdp import UnsolvableError
from cylinder_agents.solvers.posing import (
    observed,
    problem_of,
    require_reward_by_state,
    rewarded,
    state_problem,
)
from cylinder_agents.solvers.problem import OPTIMAL, Problem
from cylinder_envs.support.errors import whole_number

DEFAULT_EPISODES = 1000
MAX_EPISODES = 20_000

_LONGEST_PLAY = 3000
_NEGLIGIBLE = 1e-12
_TRIED = 8  # episodes that a quick sample plays twice, to see if they repeat


@dataclass(frozen=True)
class Subject:
    """An agent, its critic, and the objective that they are held to."""

    agent: Agent[FiniteTask]
    critic: Critic | None
    task: FiniteTask
    """With the reward, and the observations that the critic expects."""
    discount: float
    notes: tuple[str, ...] = ()

    @property
    def is_partially_observed(self) -> bool:
        return self.task.is_partially_observed and self.agent.task.is_partially_observed

    def problem(self, starts: list[Any] | None = None) -> Problem:
        """An agent that is shown hidden state is held to what it sees."""
        return (problem_of if self.is_partially_observed else state_problem)(self.task, starts)


class _Followed(NamedTuple):
    chain: PolicyChain
    method: str
    repeats: bool
    """Whether the agent always chooses the same."""
    played: Played | None = None
    note: str | None = None
    """Why the figures are estimates, where the user did not ask for a sample."""


def diagnose_subject(
    subject: Subject,
    deterministic: bool = True,
    episodes: int | None = None,
    seed: int = 0,
    played: Played | None = None,
) -> Diagnosis:
    """Exactly if possible. Giving `episodes` asks for a quick sample, which a seed fixes.

    `played` is that sample's episodes from the env's starts, if the caller has them already.
    """
    agent, task, discount = subject.agent, subject.task, subject.discount
    seed, notes = whole_number("seed", seed, 0), list(subject.notes)
    if isinstance(task, Task) and task.world.numbering:
        state_space(task.world).require_distances()
    try:
        require_reward_by_state(task)
        has_optimum = True
    except UnsolvableError as reason:
        has_optimum = False
        notes.append(f"Perfect play is left out. {reason}")

    if episodes is None:
        trial = try_out(agent, deterministic, starts_for(agent.task, DEFAULT_EPISODES, seed), seed)
        followed = _in_full(subject, trial, seed, has_optimum)
    else:
        episodes = whole_number("episodes", episodes, 1, MAX_EPISODES)
        followed = _quickly(subject, Rollout(agent, deterministic, seed), episodes, seed, played)
    chain, is_certain = followed.chain, followed.repeats and not task.has_chance
    notes += _notes_on(followed, subject, has_optimum)

    optimum = rewarded(chain.problem, task).solve(discount) if has_optimum else None
    with np.errstate(invalid="ignore"):  # undiscounted values may be infinite
        diagnosis = findings(
            task,
            replace(chain, all_states=None) if subject.is_partially_observed else chain,
            Values(chain, optimum, discount, agent.task.move_limit),
            is_certain,
            agent=agent.name,
            observes=agent.task.observes,
            gamma=discount,
            reference=chain.problem.reference if subject.is_partially_observed else OPTIMAL,
            play=SEARCH if agent.searches else "greedy" if followed.repeats else "sampled",
            method=followed.method,
            exact=followed.method != SAMPLED,
            episodes=len(followed.played.starts) if followed.played else None,
            notes=notes,
        )
    if math.isinf(diagnosis.policy_value) and diagnosis.stuck is None and not diagnosis.exact:
        diagnosis.notes.append("With gamma 1 those count as an infinite loss. Give a lower gamma.")
    elif math.isinf(diagnosis.policy_value):
        diagnosis.notes.append(
            "Some episodes never end, so with gamma 1 their value is infinite. Give a lower gamma."
        )
    return diagnosis


def _notes_on(followed: _Followed, subject: Subject, has_optimum: bool) -> list[str]:
    task, played = subject.task, followed.played
    notes = [f"The figures are estimates. {followed.note}"] if followed.note else []
    if played and not played.terminated.all():
        moves, is_certain = played.actions.shape[1], followed.repeats and not task.has_chance
        notes.append(
            f"{np.count_nonzero(~played.terminated):,} of {len(played.starts):,} episodes had not "
            f"ended after {moves:,} moves, and are taken to go on so for ever."
            + " Its play may be worth more."
            * (not is_certain and subject.discount**moves > 1e-6)
        )
    if has_optimum and subject.discount == 1 and np.concatenate(task.possible_rewards).min() >= 0:
        notes.append(
            "With gamma 1 and this reward a delay costs nothing, so nearly every key is a best "
            "one. Give a lower gamma to tell them apart."
        )
    return notes


def _in_full(subject: Subject, trial: Trial, seed: int, has_optimum: bool) -> _Followed:
    task, critic, repeats = subject.task, subject.critic, trial.repetition is Repetition.REPEATS
    unsteadiness = critic.unsteadiness() if critic else None
    note = unsteadiness or (None if has_optimum else "Its reward depends on the past.")
    if not note and critic and critic.has_memory():
        note = "Its critic has memory."
    if not note:
        table = tabulate(trial, lambda: observed(rewarded(subject.problem(), task), task))
        if not isinstance(table, str):
            assert isinstance(table.policy, np.ndarray)
            return _Followed(computed_chain(table.problem, table.policy, critic), COMPUTED, repeats)
        note = table

    is_certain = repeats and not task.has_chance
    has_every_start = is_certain and covers_every_start(task, DEFAULT_EPISODES)
    further = _LONGEST_PLAY
    if is_certain and not has_every_start:
        further = min(3 * subject.agent.task.move_limit, _LONGEST_PLAY)
    rollout = _past_the_limit(trial.rollout, further)
    played = rollout.play(_starts(task, DEFAULT_EPISODES, seed, is_certain))
    repeats = repeats and (subject.agent.is_ours or rollout.repeats(played))
    chain, played = _chain_of(subject, rollout, played, DEFAULT_EPISODES, seed)
    is_whole = played.terminated.all() or subject.discount**further < _NEGLIGIBLE
    has_every_start = has_every_start and len(played.starts) == len(task.starts)
    if repeats and not unsteadiness and has_every_start and is_whole:
        return _Followed(chain, EVERY_START, repeats, played)
    return _Followed(chain, SAMPLED, repeats, played, note)


def _quickly(
    subject: Subject, rollout: Rollout, episodes: int, seed: int, played: Played | None
) -> _Followed:
    agent = subject.agent
    agent.reseed(seed)
    repeats = not agent.samples(rollout.deterministic)
    if repeats and not agent.is_ours:
        repeats = rollout.repeats(rollout.play(agent.task.draw_starts(min(episodes, _TRIED), seed)))
    is_certain = repeats and not subject.task.has_chance
    if not is_certain:  # no loop says how such play goes on
        further = _LONGEST_PLAY * DEFAULT_EPISODES // max(episodes, DEFAULT_EPISODES)
        rollout = _past_the_limit(rollout, further)
    played = played or rollout.play(_starts(subject.task, episodes, seed, is_certain))
    chain, played = _chain_of(subject, rollout, played, episodes, seed)
    return _Followed(chain, SAMPLED, repeats, played)


def _past_the_limit(rollout: Rollout, further: int) -> Rollout:
    """Values ignore the move limit, so play must go on from there."""
    task = rollout.agent.task.stopped_after(rollout.agent.task.move_limit + further)
    longer = Rollout(replace(rollout.agent, task=task), rollout.deterministic)
    longer.one_at_a_time, longer.seeds = rollout.one_at_a_time, rollout.seeds
    return longer


def _starts(task: FiniteTask, episodes: int, seed: int, is_certain: bool) -> Array:
    if not covers_every_start(task, episodes):
        return task.draw_starts(episodes, seed)
    return np.tile(task.all_starts(), 1 if is_certain else episodes // len(task.starts))


def _chain_of(
    subject: Subject, rollout: Rollout, played: Played, episodes: int, seed: int
) -> tuple[PolicyChain, Played]:
    """With as many episodes again from any state, if the agent could be put there."""
    task, from_starts = subject.task, len(played.starts)
    numbering = isinstance(task, Task) and not task.world.hides_state and task.world.numbering
    if numbering and not played.used_memory:
        anywhere = np.random.default_rng([seed, 1]).integers(numbering.size, size=episodes)
        played = Played.joined([played, rollout.play(anywhere)])
    problem = subject.problem(played.starts)
    return played_chain(problem, played, subject.critic, task, from_starts), played
