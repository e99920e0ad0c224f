"""How far an agent is from perfect play: exactly where that can be known, and else by sampling."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cylinder_agents.core.policy import SEARCH, Agent
from cylinder_agents.core.rollout import BATCH_SIZE, Played, Rollout
from cylinder_agents.core.task import MOVE_LIMIT, Array, FiniteTask
from cylinder_agents.core.trial import Repetition, Trial, try_out
from cylinder_agents.evaluation.scores import (
    COMPUTED,
    EVERY_START,
    SAMPLED,
    Scores,
    computed_scores,
    played_scores,
)
from cylinder_agents.evaluation.statistics import bounded_interval
from cylinder_agents.evaluation.summary import Evaluation, summarise
from cylinder_agents.evaluation.tabulation import PolicyTable, tabulate
from cylinder_agents.solvers.posing import problem_as_seen, problem_of
from cylinder_envs.support import progress
from cylinder_envs.support.errors import CylinderError, quoted, whole_number

DEFAULT_EPISODES = 2000
MAX_EPISODES = 10_000_000

_REPEATED_EPISODES, _REPEATED_MOVES = 256, 200  # the least that show a user's play to repeat
_GROUPS = 40

Watch = Callable[[int, Played], None]
"""Is shown the episodes as they are scored, with the first one's place among the scores.

If it is shown place 0 again, the earlier episodes no longer count.
"""


class Scored(NamedTuple):
    method: str
    scores: Scores
    repetition: Repetition
    note: str | None = None
    """Why it is an estimate."""
    groups: Array | None = None
    """For each episode, the batch that it was in, if a batch's episodes may not be independent."""


def evaluate_agent(
    agent: Agent[FiniteTask], deterministic: bool = True, episodes: int | None = None, seed: int = 0
) -> Evaluation:
    """Score exactly if possible. Giving `episodes` asks for play, of about that many episodes."""
    return evaluation_of(agent, score_agent(agent, deterministic, episodes, seed), seed)


def score_agent(
    agent: Agent[FiniteTask],
    deterministic: bool,
    episodes: int | None,
    seed: int,
    watch: Watch = lambda *_: None,
) -> Scored:
    """Uses the first method that the agent and the env allow."""
    task, seed = agent.task, whole_number("seed", seed, 0)
    budget = DEFAULT_EPISODES if episodes is None else episodes
    starts = starts_for(task, whole_number("episodes", budget, 1, MAX_EPISODES), seed)
    problem_of(task, [task.start_at(starts[0])])  # which refuses now what could not be judged
    trial = try_out(agent, deterministic, starts, seed)

    is_certain = trial.repetition is Repetition.REPEATS and not (task.has_chance or agent.inexact)
    if is_certain and task.horizon and covers_every_start(task, budget):
        return _from_every_start(trial, starts, watch, keeps_repeats=episodes is not None)

    is_unasked = deterministic and not agent.is_ours  # it samples though it was asked not to
    note = agent.inexact or (trial.repetition.value if is_unasked else None)
    if episodes is None:
        table = tabulate(trial, lambda: problem_as_seen(task, agent.sees_state), task.horizon)
        if isinstance(table, PolicyTable):
            return Scored(COMPUTED, computed_scores(agent.asked_task, table), trial.repetition)
        note = table  # the reason why it has none

    if task.horizon is None:
        raise CylinderError(
            f"{task.env} has no move limit, and episodes that are played need one. Give "
            f"{MOVE_LIMIT}. {note or ''}".rstrip()
        )
    return _sampled(trial, starts, watch, note)


def evaluation_of(agent: Agent[FiniteTask], scored: Scored, seed: int) -> Evaluation:
    samples = scored.repetition is Repetition.SAMPLES
    return summarise(
        agent.asked_task,
        scored.scores,
        scored.method,
        scored.groups,
        is_drawn=not covers_every_start(agent.task, len(scored.scores)),
        may_beat=agent.sees_state or bool(agent.inexact),
        agent=agent.name,
        options=agent.options,
        changed_options=agent.asked_task.changed_options,
        observes=agent.seen_task.observes,
        play=SEARCH if agent.searches else "sampled" if samples else "greedy",
        seed=int(seed) if scored.method == SAMPLED else None,
        note=scored.note or None,
    )


def covers_every_start(task: FiniteTask, episodes: int) -> bool:
    return len(task.starts) <= episodes and task.start_chances is None


def starts_for(task: FiniteTask, episodes: int, seed: int) -> Array:
    """Every start equally often if there are so many episodes, and otherwise a draw."""
    if covers_every_start(task, episodes):
        return np.tile(task.all_starts(), math.ceil(episodes / len(task.starts)))
    return task.draw_starts(episodes, seed)


def can_sample(agent: Agent[FiniteTask], episodes: int | None = None) -> bool:
    """Whether it plays otherwise when it may sample, at a small share of what `episodes` cost."""
    if agent.cannot_sample:
        return False
    if agent.gives_probabilities:
        return True
    count = min(math.ceil((episodes or DEFAULT_EPISODES) / 8), _REPEATED_EPISODES)
    greedy = Rollout(agent).play(agent.task.draw_starts(count, 0))
    return not Rollout(agent, deterministic=False).repeats(greedy)


def _from_every_start(trial: Trial, starts: Array, watch: Watch, keeps_repeats: bool) -> Scored:
    """A user's policy plays each episode twice. If the two differ, it is sampled after all."""
    agent, count = trial.agent, len(trial.agent.task.starts)
    wanted = count if agent.is_ours else max(_REPEATED_EPISODES, len(trial.played))
    rounds = starts[: math.ceil(wanted / count) * count]
    scores = _play(trial, rounds, watch, BATCH_SIZE, must_repeat=not agent.is_ours)
    if scores is None:
        trial.rollout.one_at_a_time = True  # the cause may be chance, or the batch
        return _sampled(
            trial._replace(repetition=Repetition.SAMPLES), starts, watch, Repetition.SAMPLES.value
        )
    if not agent.is_ours and scores.moves.sum() < _REPEATED_MOVES:
        note = "So few moves cannot show that its play repeats. Allow more episodes."
        return Scored(SAMPLED, scores, trial.repetition, note)
    return Scored(EVERY_START, scores if keeps_repeats else scores.first(count), trial.repetition)


def _sampled(trial: Trial, starts: Array, watch: Watch, note: str | None) -> Scored:
    """A user's policy may toss one coin for a whole batch, so its interval needs many batches."""
    agent, tried = trial.agent, len(trial.played)
    is_grouped = not (
        trial.repetition is Repetition.REPEATS or agent.is_ours or trial.rollout.one_at_a_time
    )
    size = min(math.ceil(len(starts) / _GROUPS), BATCH_SIZE) if is_grouped else BATCH_SIZE
    scores = _play(trial, starts, watch, size)
    assert scores
    if not is_grouped or len(scores) == tried:
        return Scored(SAMPLED, scores, trial.repetition, note)
    _require_same_alone(agent, scores.moves[:tried], scores.moves[tried:], size)
    groups = np.concatenate([np.arange(tried), tried + np.arange(len(scores) - tried) // size])
    return Scored(SAMPLED, scores, trial.repetition, note, groups)


def _play(
    trial: Trial, starts: Array, watch: Watch, size: int, must_repeat: bool = False
) -> Scores | None:
    """The trial's episodes, and then the other starts in batches of this size."""
    task, rollout, tried = trial.agent.asked_task, trial.rollout, len(trial.played)

    def scored(first: int, played: Played) -> Scores:
        watch(first, played)
        these = starts[first : first + len(played.starts)]
        return played_scores(task, played, these, trial.agent.sees_state)

    parts = [scored(0, Played.joined(trial.played))] if tried else []
    stride = BATCH_SIZE // size * size
    with progress.bar(f"Playing {trial.agent.name}", len(starts) - tried) as advance:
        for first in range(tried, len(starts), stride):
            these = starts[first : first + stride]
            batches = [these[place : place + size] for place in range(0, len(these), size)]
            played = Played.joined([rollout.play(batch) for batch in batches])
            if must_repeat and not rollout.repeats(played):
                return None
            parts.append(scored(first, played))
            advance(len(these))
    return Scores.joined(parts)


def _require_same_alone(agent: Agent[FiniteTask], alone: Array, together: Array, size: int) -> None:
    """Play that does not repeat can be compared only by its means."""
    (low, high), (other_low, other_high) = (
        bounded_interval(moves, 1, agent.task.move_limit, inflation, tail=1e-4)
        for moves, inflation in ((alone, 1), (together, size))
    )
    if high < other_low or other_high < low:
        raise CylinderError(
            f"The agent {quoted(agent.name)} takes {alone.mean():.1f} moves alone, but "
            f"{together.mean():.1f} in a batch. Its answer to one observation must not depend on "
            "the others, as it does if it normalises by the batch."
        )
