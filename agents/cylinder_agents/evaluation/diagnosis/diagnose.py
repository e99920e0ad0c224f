"""Chooses how an agent's course is found: computed, played from every start, or sampled."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from cylinder_agents.core.policy import SEARCH, Agent
from cylinder_agents.core.rollout import Played, Rollout
from cylinder_agents.core.task import Array, Task
from cylinder_agents.evaluation.diagnosis.course import (
    Course,
    computed_course,
    is_in_the_dark,
    played_course,
)
from cylinder_agents.evaluation.diagnosis.critic import Critic
from cylinder_agents.evaluation.diagnosis.findings import findings
from cylinder_agents.evaluation.diagnosis.result import Diagnosis
from cylinder_agents.evaluation.diagnosis.values import Values
from cylinder_agents.evaluation.evaluate import Scoring
from cylinder_agents.evaluation.summary import COMPUTED, EVERY_START, SAMPLED
from cylinder_agents.solvers.exploring import whole_space
from cylinder_agents.solvers.judge import Judge, judge_for
from cylinder_agents.solvers.mdp import UnsolvableError
from cylinder_agents.solvers.optimum import Optimum, require_reward_by_state
from cylinder_envs.core.parts import World
from cylinder_envs.support.errors import whole_number

DEFAULT_EPISODES = 1000
MAX_EPISODES = 20_000

_LONGEST_PLAY = 3000
_NEGLIGIBLE = 1e-12


@dataclass(frozen=True)
class Subject:
    """An agent, its critic, and the objective that they are held to."""

    agent: Agent
    critic: Critic | None
    task: Task
    """With the reward, and the observations that the critic expects."""
    discount: float
    notes: tuple[str, ...] = ()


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
    try:
        require_reward_by_state(subject.task)
        has_optimum = True
    except UnsolvableError as reason:
        has_optimum = False
        notes.append(f"Perfect play is left out. {reason}")

    if episodes is not None:
        episodes = whole_number("episodes", episodes, 1, MAX_EPISODES)
        agent.reseed(seed)
        rollout, is_fixed = Rollout(agent, deterministic), not agent.samples(deterministic)
        course, played = _play(subject, rollout, episodes, seed, played)
        method = SAMPLED
    else:
        scoring = Scoring(agent, deterministic, None, seed)
        is_fixed, played = scoring.doubt is None, None
        try:
            if not has_optimum or scoring.rollout.one_at_a_time:
                raise UnsolvableError(scoring.note or "Its rewards or its play depend on the past.")
            evidence, judge = scoring.evidence(), _judge(subject, None)
            course = computed_course(agent, subject.critic, subject.task, judge, evidence, is_fixed)
            method = COMPUTED
        except UnsolvableError as reason:
            rollout = _past_the_limit(scoring.rollout, subject.discount)
            course, played = _play(subject, rollout, DEFAULT_EPISODES, seed)
            is_fixed = is_fixed and (agent.is_ours or rollout.repeats(played))
            has_all = len(played.starts) == len(agent.task.world.starts) <= DEFAULT_EPISODES
            is_whole = played.won.all() or subject.discount ** played.actions.shape[1] < _NEGLIGIBLE
            method = EVERY_START if is_fixed and has_all and is_whole else SAMPLED
            if method == SAMPLED:
                notes.append(f"The figures are estimates from play. {reason}")

    if played and method == SAMPLED and not played.won.all():
        notes.append(
            f"{np.count_nonzero(~played.won):,} of {len(played.won):,} episodes were not won in "
            f"{played.actions.shape[1]:,} moves, and are taken to go on so for ever."
        )
    optimum = _optimum(subject, course.judge) if has_optimum else None
    with np.errstate(invalid="ignore"):  # undiscounted values may be infinite
        values = Values(course, optimum, subject.discount, agent.task.move_limit)
        found = findings(
            subject.task,
            course,
            values,
            is_fixed,
            agent=agent.name,
            observes=str(agent.task.observation),
            gamma=subject.discount,
            play=SEARCH if agent.searches else "greedy" if is_fixed else "sampled",
            method=method,
            exact=method != SAMPLED,
            episodes=len(played.starts) if played else None,
            notes=notes,
        )
    if math.isinf(found.policy_value):
        notes.append(
            "Some episodes never end, so with gamma 1 their value is infinite. Give a lower gamma."
        )
    return found


def _past_the_limit(rollout: Rollout, discount: float) -> Rollout:
    """Values ignore the move limit, so play goes on until the discount leaves nothing to count."""
    agent = rollout.agent
    needed = math.log(_NEGLIGIBLE / 2, discount) if 0 < discount < 1 else _LONGEST_PLAY * discount
    is_all = len(agent.task.world.starts) <= DEFAULT_EPISODES and not agent.samples(
        rollout.deterministic
    )
    longest = min(math.ceil(needed), _LONGEST_PLAY if is_all else 4 * agent.task.move_limit)
    task = replace(agent.task, move_limit=max(longest, agent.task.move_limit))
    longer = Rollout(replace(agent, task=task), rollout.deterministic)
    longer.one_at_a_time = rollout.one_at_a_time
    return longer


def _play(
    subject: Subject, rollout: Rollout, episodes: int, seed: int, played: Played | None = None
) -> tuple[Course, Played]:
    """From the env's starts, and as often from any state if the agent could be put there."""
    task, count = subject.task, len(subject.task.world.starts)
    starts: Array = task.all_starts() if count <= episodes else task.draw_starts(episodes, seed)
    if count <= episodes and rollout.agent.samples(rollout.deterministic):
        starts = np.tile(starts, episodes // count)
    played = played or rollout.play(starts)
    from_starts = len(played.starts)
    if not (task.world.hides_state or played.used_memory) and task.world.numbering:
        anywhere = np.random.default_rng([seed, 1]).integers(
            task.world.numbering.size, size=episodes
        )
        played = Played.joined([played, rollout.play(anywhere)])
    judge = _judge(subject, played.starts)
    return played_course(subject.critic, task, judge, played, from_starts), played


def _judge(subject: Subject, starts: list[object] | None) -> Judge:
    """An agent that is shown what is hidden could know it all."""
    judge = judge_for(subject.task, starts)
    return judge if is_in_the_dark(subject.agent.task) else Judge(judge.space)


def _optimum(subject: Subject, judge: Judge) -> Optimum:
    """Training asks again and again, so it is kept wherever the judge knows the whole world."""
    world, payoffs = subject.task.world, subject.task.reward.payoffs
    if world.numbering and not world.hides_state:
        return _of_the_whole_world(world, payoffs, subject.discount)
    return Optimum(judge, payoffs, subject.discount)


@lru_cache(maxsize=1)
def _of_the_whole_world(world: World, payoffs: tuple[float, ...], discount: float) -> Optimum:
    return Optimum(Judge(whole_space(world)), payoffs, discount)
