"""Chooses how an agent's course is found: computed, played from every start, or sampled."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cylinder_agents.core.policy import SEARCH, Agent
from cylinder_agents.core.rollout import Played, Rollout
from cylinder_agents.core.task import Array, Task
from cylinder_agents.evaluation.diagnosis.course import (
    Course,
    computed_course,
    played_course,
)
from cylinder_agents.evaluation.diagnosis.critic import Critic
from cylinder_agents.evaluation.diagnosis.findings import findings
from cylinder_agents.evaluation.diagnosis.result import Diagnosis
from cylinder_agents.evaluation.diagnosis.values import Values
from cylinder_agents.evaluation.evaluate import Scoring
from cylinder_agents.evaluation.summary import COMPUTED, EVERY_START, SAMPLED
from cylinder_agents.solvers.exploring import whole_space
from cylinder_agents.solvers.judge import OPTIMAL, Judge, judge_for
from cylinder_agents.solvers.mdp import UnsolvableError
from cylinder_agents.solvers.optimum import Optimum, require_reward_by_state
from cylinder_envs.core.parts import World
from cylinder_envs.support.errors import whole_number

DEFAULT_EPISODES = 1000
MAX_EPISODES = 20_000

_LONGEST_PLAY = 3000
_NEGLIGIBLE = 1e-12
_TRIED = 8  # episodes that a quick sample plays twice, to see if they repeat
_UNSTEADY = (
    "Its estimates do not repeat, or depend on the rest of the batch, as they do with dropout or "
    "batch normalisation in training mode."
)


@dataclass(frozen=True)
class Subject:
    """An agent, its critic, and the objective that they are held to."""

    agent: Agent
    critic: Critic | None
    task: Task
    """With the reward, and the observations that the critic expects."""
    discount: float
    notes: tuple[str, ...] = ()

    @property
    def is_in_the_dark(self) -> bool:
        return self.task.is_in_the_dark and self.agent.task.is_in_the_dark

    def repeats(self, is_fixed: bool) -> bool:
        """Whether a start always gives the same episode, given whether the agent's choices do."""
        return is_fixed and not self.task.world.sticky


class _Found(NamedTuple):
    course: Course
    method: str
    is_fixed: bool
    played: Played | None = None
    doubt: str | None = None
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
    agent, seed, notes = subject.agent, whole_number("seed", seed, 0), list(subject.notes)
    if subject.task.world.numbering:
        whole_space(subject.task.world).require_distances()
    try:
        require_reward_by_state(subject.task)
        has_optimum = True
    except UnsolvableError as reason:
        has_optimum = False
        notes.append(f"Perfect play is left out. {reason}")

    if episodes is None:
        found = _in_full(subject, Scoring(agent, deterministic, None, seed), seed, has_optimum)
    else:
        episodes = whole_number("episodes", episodes, 1, MAX_EPISODES)
        found = _quickly(subject, Rollout(agent, deterministic, seed=seed), episodes, seed, played)
    course, method, is_fixed, played, doubt = found
    if doubt:
        notes.append(f"The figures are estimates. {doubt}")
    if played and not played.won.all():
        notes.append(
            f"{np.count_nonzero(~played.won):,} of {len(played.won):,} episodes were not won in "
            f"{played.actions.shape[1]:,} moves, and are taken to go on so for ever."
            + " Its play may be worth more."
            * (not subject.repeats(is_fixed) and subject.discount ** played.actions.shape[1] > 1e-6)
        )
    if has_optimum and subject.discount == 1 and min(subject.task.reward.payoffs) >= 0:
        notes.append(
            "With gamma 1 and this reward a delay costs nothing, so nearly every key is a best "
            "one. Give a lower gamma to tell them apart."
        )

    optimum = _optimum(subject, course.judge) if has_optimum else None
    with np.errstate(invalid="ignore"):  # undiscounted values may be infinite
        diagnosis = findings(
            subject.task,
            replace(course, all_states=None) if subject.is_in_the_dark else course,
            Values(course, optimum, subject.discount, agent.task.move_limit),
            subject.repeats(is_fixed),
            agent=agent.name,
            observes=str(agent.task.observation),
            gamma=subject.discount,
            reference=course.judge.reference if subject.is_in_the_dark else OPTIMAL,
            play=SEARCH if agent.searches else "greedy" if is_fixed else "sampled",
            method=method,
            exact=method != SAMPLED,
            episodes=len(played.starts) if played else None,
            notes=notes,
        )
    if math.isinf(diagnosis.policy_value) and diagnosis.stuck is None and not diagnosis.exact:
        diagnosis.notes.append("With gamma 1 those count as an infinite loss. Give a lower gamma.")
    elif math.isinf(diagnosis.policy_value):
        diagnosis.notes.append(
            "Some episodes never end, so with gamma 1 their value is infinite. Give a lower gamma."
        )
    return diagnosis


def _in_full(subject: Subject, scoring: Scoring, seed: int, has_optimum: bool) -> _Found:
    agent, task, critic = subject.agent, subject.task, subject.critic
    is_fixed, is_steady = scoring.doubt is None, critic is None or critic.is_steady()
    try:
        if not is_steady:
            raise UnsolvableError(_UNSTEADY)
        if not has_optimum:
            raise UnsolvableError("Its reward depends on the past.")
        evidence, judge = scoring.evidence(), _judge(subject, None)
        return _Found(
            computed_course(agent, critic, task, judge, evidence, is_fixed), COMPUTED, is_fixed
        )
    except UnsolvableError as reason:
        doubt = str(reason)

    repeats = subject.repeats(is_fixed)
    has_every_start = repeats and len(task.world.starts) <= DEFAULT_EPISODES
    limit, discount = agent.task.move_limit, subject.discount
    further = min(3 * limit, _LONGEST_PLAY) if repeats and not has_every_start else _LONGEST_PLAY
    rollout = _past_the_limit(scoring.rollout, further)
    played = rollout.play(_starts(task, DEFAULT_EPISODES, seed, repeats))
    is_fixed = is_fixed and (agent.is_ours or rollout.repeats(played))
    course, played = _course_of(subject, rollout, played, DEFAULT_EPISODES, seed)
    is_whole = played.won.all() or discount**further < _NEGLIGIBLE
    has_every_start = has_every_start and len(played.starts) == len(task.world.starts)
    if is_fixed and is_steady and has_every_start and is_whole:
        return _Found(course, EVERY_START, is_fixed, played)
    return _Found(course, SAMPLED, is_fixed, played, doubt)


def _quickly(
    subject: Subject, rollout: Rollout, episodes: int, seed: int, played: Played | None
) -> _Found:
    agent = subject.agent
    agent.reseed(seed)
    is_fixed = not agent.samples(rollout.deterministic)
    if is_fixed and not agent.is_ours:
        is_fixed = rollout.repeats(
            rollout.play(agent.task.draw_starts(min(episodes, _TRIED), seed))
        )
    repeats = subject.repeats(is_fixed)
    if not repeats:  # no loop says how such play goes on
        rollout = _past_the_limit(
            rollout, _LONGEST_PLAY * DEFAULT_EPISODES // max(episodes, DEFAULT_EPISODES)
        )
    played = played or rollout.play(_starts(subject.task, episodes, seed, repeats))
    course, played = _course_of(subject, rollout, played, episodes, seed)
    return _Found(course, SAMPLED, is_fixed, played)


def _past_the_limit(rollout: Rollout, further: int) -> Rollout:
    """Values ignore the move limit, so play must go on from there."""
    task = replace(rollout.agent.task, move_limit=rollout.agent.task.move_limit + further)
    longer = Rollout(replace(rollout.agent, task=task), rollout.deterministic)
    longer.one_at_a_time, longer.luck = rollout.one_at_a_time, rollout.luck
    return longer


def _starts(task: Task, episodes: int, seed: int, repeats: bool) -> Array:
    if len(task.world.starts) > episodes:
        return task.draw_starts(episodes, seed)
    return np.tile(task.all_starts(), 1 if repeats else episodes // len(task.world.starts))


def _course_of(
    subject: Subject, rollout: Rollout, played: Played, episodes: int, seed: int
) -> tuple[Course, Played]:
    """With as many episodes again from any state, if the agent could be put there."""
    world, from_starts = subject.task.world, len(played.starts)
    if world.numbering and not (world.hides_state or played.used_memory):
        anywhere = np.random.default_rng([seed, 1]).integers(world.numbering.size, size=episodes)
        played = Played.joined([played, rollout.play(anywhere)])
    judge = _judge(subject, played.starts)
    return played_course(subject.critic, subject.task, judge, played, from_starts), played


def _judge(subject: Subject, starts: list[object] | None) -> Judge:
    judge = judge_for(subject.task, starts)
    return judge if subject.is_in_the_dark else Judge(judge.space)


def _optimum(subject: Subject, judge: Judge) -> Optimum:
    """Training asks again and again, so it is kept wherever the judge knows the whole world."""
    world, payoffs = subject.task.world, subject.task.reward.payoffs
    if world.numbering and not world.hides_state:
        return _of_the_whole_world(world, payoffs, subject.discount)
    return Optimum(judge, payoffs, subject.discount)


@lru_cache(maxsize=1)
def _of_the_whole_world(world: World, payoffs: tuple[float, ...], discount: float) -> Optimum:
    return Optimum(Judge(whole_space(world)), payoffs, discount)
