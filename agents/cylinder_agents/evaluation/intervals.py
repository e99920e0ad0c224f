"""The sampling error of each of a score's main figures, kept within what the figure can be."""

import math
from typing import Any, NamedTuple

import numpy as np

from cylinder_agents.core.task import Array, FiniteTask
from cylinder_agents.evaluation.scores import Scores
from cylinder_agents.evaluation.statistics import Interval, bounded_interval, design_effect, within
from cylinder_agents.solvers.problem import OMNISCIENT


class Sampling(NamedTuple):
    """Gives the interval of a mean over a score's episodes, or None if the score is exact."""

    exact: bool
    move_limit: int
    inflation: float = 1.0
    """How many episodes count as one."""

    @classmethod
    def of(cls, task: FiniteTask, scores: Scores, groups: Array | None, exact: bool) -> "Sampling":
        """A group's episodes may be correlated."""
        if groups is None:
            return cls(exact, task.move_limit)
        varying = [values for values in (scores.endings, scores.returns) if values.std() > 0]
        effects = (design_effect(values, groups) for values in (scores.moves, *varying))
        return cls(exact, task.move_limit, max(effects))

    def interval(self, values: Array, bounds: Interval) -> Interval | None:
        is_known = not (self.exact or np.isnan(values).any())
        return bounded_interval(values, *bounds, self.inflation) if is_known else None

    def of_share(self, values: Array) -> Interval | None:
        return self.interval(values, (0, 1))

    def of_moves(self, values: Array) -> Interval | None:
        return self.interval(values, (1, self.move_limit))


def intervals_of(
    task: FiniteTask,
    scores: Scores,
    groups: Array | None,
    sampling: Sampling,
    is_drawn: bool,
    may_beat: bool,
) -> dict[str, Any]:
    """By the names of `Evaluation`'s fields.

    Perfect play is an estimate too if each start `is_drawn`. The ratio's interval then comes from
    each episode's pair of figures, by the delta method. `may_beat` says that the player may have an
    advantage over `optimal`.
    """
    limit = task.move_limit

    def of_reference(values: Array, bounds: Interval) -> Interval | None:
        return sampling._replace(inflation=1.0).interval(values, bounds) if is_drawn else None

    ends, moves = sampling.of_share(scores.endings), sampling.of_moves(scores.moves)
    found = {
        "win_rate_interval": ends if scores.has_wins else None,
        "timeout_rate_interval": ends and (1 - ends[1], 1 - ends[0]),
        "mean_moves_interval": moves,
        "mean_return_interval": sampling.interval(scores.returns, return_bounds(task)),
        "optimal_return_interval": of_reference(scores.reference_returns, return_bounds(task)),
    }
    mean, perfect = scores.mean(scores.moves), scores.mean(scores.reference_moves)
    if not math.isfinite(perfect):
        return found

    def beyond(times: float) -> Interval | None:
        """For the mean moves less so many times those of perfect play from the same starts."""
        if not is_drawn:
            return moves and (moves[0] - times * perfect, moves[1] - times * perfect)
        gaps = scores.moves - times * scores.reference_moves
        effect = 1.0 if groups is None else design_effect(gaps, groups)
        return sampling._replace(inflation=effect).interval(
            gaps, (1 - times * limit, limit - times)
        )

    perfect_interval = of_reference(scores.reference_moves, (1, limit))
    least, most = perfect_interval or (perfect, perfect)
    may_beat = may_beat and scores.reference != OMNISCIENT
    ratio, ratio_range = mean / perfect, (1 / most if may_beat else 1.0, limit / least)
    errors = beyond(ratio)  # which is the delta method
    ratios = errors and (ratio + errors[0] / perfect, ratio + errors[1] / perfect)
    return found | {
        "optimal_moves_interval": perfect_interval,
        "wasted_moves_interval": within(beyond(1), (1 - most if may_beat else 0, limit - least)),
        "ratio_interval": within(ratios, ratio_range),
        "ratio_range": list(ratio_range),
    }


def return_bounds(task: FiniteTask) -> Interval:
    """The least and the most that an episode's rewards could add up to."""
    (moves, lasts), limit = task.possible_rewards, task.move_limit
    before_the_last = np.append(moves * (limit - 1), 0)
    totals = np.append(
        moves * limit, np.add.outer([min(before_the_last), max(before_the_last)], lasts)
    )
    return float(totals.min()), float(totals.max())
