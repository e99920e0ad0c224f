"""Judges an agent's play against perfect play, and its critic against the play it estimates."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
from scipy.special import entr

from cylinder_agents.core.policy import SEARCH
from cylinder_agents.core.rollout import Played
from cylinder_agents.core.task import Task
from cylinder_agents.evaluation.diagnosis import findings, parts
from cylinder_agents.evaluation.diagnosis.estimates import Estimates
from cylinder_agents.evaluation.diagnosis.facts import Basis, Figures, finite_scalars
from cylinder_agents.evaluation.diagnosis.following import MAX_EPISODES, Follower, negligible_in
from cylinder_agents.evaluation.diagnosis.loops import described, loops_of
from cylinder_agents.evaluation.diagnosis.means import Mean, bounded_mean, mean
from cylinder_agents.evaluation.diagnosis.result import Diagnosis
from cylinder_agents.evaluation.diagnosis.subject import Subject
from cylinder_agents.evaluation.diagnosis.values import Losses, Values
from cylinder_agents.evaluation.diagnosis.verdict import judged
from cylinder_agents.evaluation.diagnosis.watching import command_to_watch
from cylinder_agents.evaluation.evaluate import can_sample
from cylinder_agents.solvers.exploring import state_space
from cylinder_agents.solvers.problem import OPTIMAL
from cylinder_envs.support.errors import whole_number

_LOOPS = 10


@np.errstate(invalid="ignore")  # undiscounted values may be infinite
def diagnose_subject(
    subject: Subject, deterministic: bool = True, episodes: int | None = None, seed: int = 0
) -> Diagnosis:
    """Exactly if possible. Giving `episodes` asks for a quick sample, which a seed fixes."""
    return judged(_diagnosis(subject, *_sides(subject, deterministic, episodes, seed)))


@np.errstate(invalid="ignore")
def scalars_of(subject: Subject, episodes: int, seed: int, played: Played) -> dict[str, float]:
    """Only the `scalars` of such a quick sample, whose greedy episodes the caller has `played`."""
    losses, estimates = _sides(subject, True, episodes, seed, played)
    means = _means(losses, estimates, loops_of(losses.values))
    return finite_scalars({name: mean.value for name, mean in means.items()}.get)


def _sides(
    subject: Subject,
    deterministic: bool,
    episodes: int | None,
    seed: int,
    played: Played | None = None,
) -> tuple[Losses, Estimates | None]:
    task, seed = subject.learned.task, whole_number("seed", seed, 0)
    if episodes is not None:
        episodes = whole_number("episodes", episodes, 1, MAX_EPISODES)
    if isinstance(task, Task) and task.world.numbering:
        state_space(task.world).require_distances()

    def follow(follower: Follower) -> Values:
        if episodes is None:
            return Values(follower, follower.in_full())
        known = played if follower.deterministic == deterministic else None
        return Values(follower, follower.quickly(episodes, known))

    player, estimated = _followers(subject, deterministic, episodes, seed)
    play, estimates = follow(player), None
    if subject.critic and estimated:
        estimates = Estimates(subject.critic, play if estimated is player else follow(estimated))
    ranks = estimates.action_values if estimates and estimated is player else None
    return Losses(play, ranks), estimates


def _followers(
    subject: Subject, deterministic: bool, episodes: int | None, seed: int
) -> tuple[Follower, Follower | None]:
    """The play to judge, and the play that the critic estimates. They are one if they can be."""
    agent, critic = subject.agent, subject.critic
    player = Follower(agent, deterministic, subject.judged, None, seed)
    if critic is None:
        return player, None
    # An actor-critic learns the value of its policy as it samples.
    samples = not deterministic or (critic.gives_state_values() and can_sample(agent, episodes))
    estimated = Follower(agent, not samples, subject.learned, critic, seed)

    def setting(of: Follower) -> tuple[Any, ...]:
        task, discount = of.objective
        return of.deterministic, task.reward_name, discount, of.is_partially_observed

    return (estimated if setting(player) == setting(estimated) else player), estimated


def _diagnosis(subject: Subject, losses: Losses, estimates: Estimates | None) -> Diagnosis:
    play, task = losses.values, subject.learned.task
    sides: list[parts.Side] = [losses, *filter(None, [estimates])]
    ways = list(dict.fromkeys(side.values for side in sides))
    command = partial(command_to_watch, subject, deterministic=play.follower.deterministic)
    loops = loops_of(play)
    means = _means(losses, estimates, loops)
    sets: dict[str, dict[str, float]] = {}
    for name, figure in means.items():
        states, _, field = name.rpartition("/")
        sets.setdefault(states, {})[field] = figure.value
    figures: dict[str, Any] = sets.pop("")
    figures |= {states: Figures(**fields) for states, fields in sets.items()}

    by_distance, loss = (
        parts.by_distance(sides) if losses.moves else [],
        parts.loss_in_parts(losses),
    )
    part_intervals = dict(parts.loss_intervals(losses, loss))
    for side in sides:
        part_intervals.update(parts.distance_intervals(side, by_distance))
    for number, (share, _) in enumerate(loops[:_LOOPS]):
        if interval := _stuck(play, share).interval:
            part_intervals[f"loops/{number}"] = interval

    suspects, resembles = estimates.fits() if estimates else ([], [])
    notes = [note for values in ways for note in _notes_on(values, play)]
    if estimates and estimates.action_values is None and subject.agent.cannot_sample:
        notes.append(f"Its critic is held to greedy play. {subject.agent.cannot_sample}")
    if not estimates and subject.agent.cannot_sample:
        notes.append("Only its play is judged. If its scores are action values, give it as q.")
    return Diagnosis(
        **asdict(_basis(play)),
        **figures,
        critic=_basis(estimates.values) if estimates else None,
        critic_has_luck=bool(estimates and estimates.values.has_luck),
        env=task.env,
        options=task.options,
        changed_options=task.changed_options,
        agent=subject.agent.name,
        observes=subject.agent.task.observes,
        exact=not any(values.is_sampled for values in ways),
        reference=play.play.problem.reference if play.follower.is_partially_observed else OPTIMAL,
        by_distance=by_distance,
        intervals={name: m.interval for name, m in means.items() if m.interval},
        part_intervals=part_intervals,
        loss=loss,
        loop_count=len(loops),
        loops=[described(play, *loop, command) for loop in loops[:_LOOPS]],
        worst_case=findings.worst_case(losses, command),
        verdict="inconclusive",
        at_fault=[],
        suspects=suspects,
        resembles=resembles,
        notes=list(dict.fromkeys(notes)),
        pictured=findings.pictured(losses, estimates),
    )


def _means(
    losses: Losses, estimates: Estimates | None, loops: list[tuple[float, int]]
) -> dict[str, Mean]:
    """Every figure that is one number, by the name that `Facts.figure` takes."""
    means = dict(findings.over_sets(losses)) | dict(findings.of_play(losses))
    if estimates:
        means |= dict(findings.over_sets(estimates)) | dict(findings.of_critic(estimates))
    for name in ("estimate", "true_value", "policy_value", "optimal_value"):
        if figure := means.get(f"starts/{name}"):
            means[name] = figure
    if losses.values.is_certain:
        means["stuck"] = _stuck(losses.values, sum(share for share, _ in loops))
    if entropy := _entropy((estimates or losses).values):
        means["entropy"] = entropy
    return means


def _basis(values: Values) -> Basis:
    followed, searches = values.followed, values.follower.agent.searches
    return Basis(
        play=SEARCH if searches else "greedy" if followed.repeats else "sampled",
        gamma=values.discount,
        reward=values.task.reward_name,
        method=followed.method,
        episodes=len(followed.played.starts) if followed.played else None,
    )


def _stuck(values: Values, share: float) -> Mean:
    if not (values.is_sampled and values.followed.played):
        return Mean(min(float(share), 1.0))
    count = len(values.followed.played.starts)
    return bounded_mean(np.arange(count) < round(share * count), np.ones(count), (0, 1))


def _entropy(values: Values) -> Mean | None:
    """Of the probabilities that it would sample by, in the states that this play visits."""
    by_row = values.of_chances(lambda chances: entr(chances).sum(axis=1))
    if by_row is None:
        return None
    rows = np.flatnonzero(values.visits > 0)
    return mean(by_row[rows], values.visits[rows], values.sampled_episodes(rows))


def _notes_on(values: Values, judged_play: Values) -> Iterator[str]:
    followed, task, played = values.followed, values.task, values.followed.played
    whose = "" if values is judged_play else "critic's "
    if followed.note:
        yield f"The {whose}figures are estimates. {followed.note}"
    if played and not played.terminated.all():
        moves = played.actions.shape[1]
        if values.is_certain or values.discount**moves > negligible_in(len(played.starts)):
            yield (
                f"{np.count_nonzero(~played.terminated):,} of {len(played.starts):,} episodes had "
                f"not ended after {moves:,} moves, and are taken to go on so for ever."
                + " Its play may be worth more."
                * (not values.is_certain)
            )
    if np.isinf(values.returns[values.play.starts > 0]).any():
        yield "With gamma 1 an episode that never ends has no finite value. Give a lower gamma."
    if not whose and values.discount == 1 and np.concatenate(task.possible_rewards).min() >= 0:
        yield (
            "With gamma 1 and this reward a delay costs nothing, so nearly every key is a best "
            "one. Give a lower gamma to tell them apart."
        )
