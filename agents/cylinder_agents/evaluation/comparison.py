"""Two agents on the same starts, so that it does not matter how hard those happen to be."""

import math
from dataclasses import dataclass

import numpy as np

from cylinder_agents.core.policy import Agent
from cylinder_agents.core.task import MOVE_LIMIT, Array, FiniteTask
from cylinder_agents.evaluation.evaluate import Scored, evaluation_of, score_agent
from cylinder_agents.evaluation.intervals import return_bounds
from cylinder_agents.evaluation.scores import SAMPLED
from cylinder_agents.evaluation.statistics import Interval, bounded_interval, design_effect
from cylinder_agents.evaluation.summary import Evaluation
from cylinder_envs.support.errors import CylinderError, quoted


@dataclass(frozen=True)
class Comparison:
    """Each difference is `a`'s figure minus `b`'s. The intervals are at 95%, and None if exact."""

    exact: bool
    episodes: int
    """The pairs of results that the differences are means of."""
    mean_moves_difference: float | None
    win_rate_difference: float | None
    mean_return_difference: float | None
    """None if the two are paid different rewards."""
    mean_moves_difference_interval: Interval | None
    win_rate_difference_interval: Interval | None
    mean_return_difference_interval: Interval | None
    a: Evaluation
    b: Evaluation


def compare_agents(
    a: Agent[FiniteTask],
    b: Agent[FiniteTask],
    deterministic: bool = True,
    episodes: int | None = None,
    seed: int = 0,
) -> Comparison:
    _require_same_game(a, b)
    task = a.asked_task
    first, second = sides = [score_agent(agent, deterministic, episodes, seed) for agent in (a, b)]
    estimated = [side for side in sides if side.method == SAMPLED]
    shorter = min((side.scores for side in estimated or sides), key=len)
    groupings = [side.groups[: len(shorter)] for side in estimated if side.groups is not None]

    def difference(figure: str, bounds: Interval) -> tuple[float | None, Interval | None]:
        ours, (our_low, our_high) = _paired(first, figure, shorter.starts, bounds)
        theirs, (their_low, their_high) = _paired(second, figure, shorter.starts, bounds)
        with np.errstate(invalid="ignore"):  # without a move limit, both may be infinite
            gaps = ours - theirs
            mean = shorter.mean(gaps)
        if math.isnan(mean):
            return None, None
        if not estimated:
            return mean, None
        # The agents' batches overlap, and each agent's add a covariance of their own.
        inflation = 1 + sum(design_effect(gaps, groups) - 1 for groups in groupings)
        return mean, bounded_interval(gaps, our_low - their_high, our_high - their_low, inflation)

    is_paid_alike = task.reward_name == b.asked_task.reward_name
    moves = difference("moves", (1, task.move_limit))
    wins = difference("endings", (0, 1)) if shorter.has_wins else (None, None)
    returns = difference("returns", return_bounds(task)) if is_paid_alike else (None, None)
    return Comparison(
        exact=not estimated,
        episodes=len(shorter),
        mean_moves_difference=moves[0],
        win_rate_difference=wins[0],
        mean_return_difference=returns[0],
        mean_moves_difference_interval=moves[1],
        win_rate_difference_interval=wins[1],
        mean_return_difference_interval=returns[1],
        a=evaluation_of(a, first, seed),
        b=evaluation_of(b, second, seed),
    )


def _paired(side: Scored, figure: str, starts: Array, bounds: Interval) -> tuple[Array, Interval]:
    """A figure for each of these starts, and bounds that hold for any start and any chance."""
    values = getattr(side.scores, figure).astype(float)
    if side.method == SAMPLED:  # one seed has dealt both agents the same starts
        return values[: len(starts)], bounds
    # An exact score may have played every start several times.
    numbers, firsts = np.unique(side.scores.starts, return_index=True)
    return values[firsts[np.searchsorted(numbers, starts)]], (values.min(), values.max())


def _require_same_game(a: Agent[FiniteTask], b: Agent[FiniteTask]) -> None:
    ours, theirs = (
        {**agent.task.world_options, MOVE_LIMIT: agent.task.horizon} for agent in (a, b)
    )
    for name in sorted({*ours, *theirs}):
        if ours.get(name) != theirs.get(name):
            raise CylinderError(
                f"The agents {quoted(a.name)} and {quoted(b.name)} do not play the same game: "
                f"their {name} is {quoted(ours.get(name))} and {quoted(theirs.get(name))}. Give "
                "both the same."
            )
