"""The sampling error of each figure that a report shows, kept within what the figure can be."""

from typing import Any

import numpy as np

from cylinder_agents.core.task import FiniteTask
from cylinder_agents.evaluation.evaluate import Scored, covers_every_start
from cylinder_agents.evaluation.statistics import Interval, bounded_interval, design_effect
from cylinder_agents.evaluation.summary import Evaluation
from cylinder_agents.solvers.problem import OMNISCIENT


def intervals_of(task: FiniteTask, scored: Scored, score: Evaluation) -> dict[str, Any]:
    """What a stored evaluation has besides the fields of `score`, or in place of them."""
    limit, perfect = task.move_limit, score.optimal_moves
    assert perfect  # a suite's envs are games, which have wins
    # Only what the reference does not see can beat it.
    may_beat = "hidden state" in score.observes and score.reference != OMNISCIENT
    perfect_interval = ratio_interval = None
    if moves := score.mean_moves_interval:
        if covers_every_start(task, score.episodes):
            ratio_interval = moves[0] / perfect, moves[1] / perfect
        else:
            perfect_interval = bounded_interval(scored.scores.reference_moves, 1, limit)
            ratio_interval = _paired_ratio(scored, score.mean_moves / perfect, perfect, limit)

    least, most = perfect_interval or (perfect, perfect)
    ratio_range = 1 / most if may_beat else 1.0, limit / least
    return {
        "mean_moves_interval": within(moves, (1 if may_beat else least, limit)),
        "optimal_moves_interval": perfect_interval,
        "ratio_interval": within(ratio_interval, ratio_range),
        "ratio_range": ratio_range,
    }


def within(interval: Interval | None, possible: Interval) -> Interval | None:
    """Cutting off what cannot be true leaves an interval as likely to hold the truth."""
    if interval is None:
        return None
    low, high = np.clip(interval, *possible).tolist()
    return low, high


def _paired_ratio(scored: Scored, ratio: float, perfect: float, limit: int) -> Interval:
    """Drawn starts make both of a ratio's means estimates. This is the delta method."""
    residuals = scored.scores.moves - ratio * scored.scores.reference_moves
    inflation = 1.0 if scored.groups is None else design_effect(residuals, scored.groups)
    low, high = bounded_interval(residuals, 1 - ratio * limit, limit - ratio, inflation)
    return ratio + low / perfect, ratio + high / perfect
