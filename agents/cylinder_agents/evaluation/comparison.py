"""Two agents on the same starts, so that the luck of the deal drops out of their difference."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cylinder_agents.core.policy import Agent
from cylinder_agents.core.task import MOVE_LIMIT, Array
from cylinder_agents.evaluation.evaluate import Scoring
from cylinder_agents.evaluation.scores import Scores
from cylinder_agents.evaluation.statistics import Interval, bounded_interval, design_effect
from cylinder_agents.evaluation.summary import Evaluation
from cylinder_envs.support.errors import CylinderError, quoted, whole_number


@dataclass(frozen=True)
class Comparison:
    """Each difference is `a`'s figure minus `b`'s. The intervals are at 95%, and None if exact."""

    exact: bool
    episodes: int
    """The pairs of results that the differences are means of."""
    mean_moves_difference: float
    win_rate_difference: float
    mean_moves_difference_interval: Interval | None
    win_rate_difference_interval: Interval | None
    a: Evaluation
    b: Evaluation


class Side(NamedTuple):
    """One agent's part in a comparison."""

    evaluation: Evaluation
    scores: Scores
    groups: Array | None

    def paired(self, figure: str, starts: Array, bounds: Interval) -> tuple[Array, Interval]:
        """A figure for each of these starts, and bounds that hold for any start and any luck."""
        values = getattr(self.scores, figure).astype(float)
        if not self.evaluation.exact:  # one seed has dealt both agents the same starts
            return values[: len(starts)], bounds
        return values[np.searchsorted(self.scores.starts, starts)], (values.min(), values.max())


def compare_agents(
    a: Agent, b: Agent, deterministic: bool = True, episodes: int | None = None, seed: int = 0
) -> Comparison:
    _require_same_game(a, b)
    seed = whole_number("seed", seed, 0)
    first, second = (_side(Scoring(agent, deterministic, episodes, seed)) for agent in (a, b))
    estimated = [side for side in (first, second) if not side.evaluation.exact]
    starts = min((side.scores.starts for side in estimated or (first, second)), key=len)
    groupings = [side.groups[: len(starts)] for side in estimated if side.groups is not None]

    def difference(figure: str, bounds: Interval) -> tuple[float, Interval | None]:
        ours, (our_low, our_high) = first.paired(figure, starts, bounds)
        theirs, (their_low, their_high) = second.paired(figure, starts, bounds)
        gaps = ours - theirs
        if not estimated:
            return float(gaps.mean()), None
        # The agents' batches overlap, and each agent's add a covariance of their own.
        inflation = 1 + sum(design_effect(gaps, groups) - 1 for groups in groupings)
        low, high = our_low - their_high, our_high - their_low
        return float(gaps.mean()), bounded_interval(gaps, low, high, inflation)

    moves, moves_interval = difference("moves", (1, a.task.move_limit))
    wins, wins_interval = difference("wins", (0, 1))
    return Comparison(
        exact=not estimated,
        episodes=len(starts),
        mean_moves_difference=moves,
        win_rate_difference=wins,
        mean_moves_difference_interval=moves_interval,
        win_rate_difference_interval=wins_interval,
        a=first.evaluation,
        b=second.evaluation,
    )


def _side(scoring: Scoring) -> Side:
    method, scores = scoring.run()
    return Side(scoring.summary(method, scores), scores, scoring.groups)


def _require_same_game(a: Agent, b: Agent) -> None:
    ours, theirs = (
        {**agent.task.world.options, MOVE_LIMIT: agent.task.move_limit} for agent in (a, b)
    )
    for name in sorted({*ours, *theirs}):
        if ours.get(name) != theirs.get(name):
            raise CylinderError(
                f"The agents {quoted(a.name)} and {quoted(b.name)} do not play the same game: "
                f"their {name} is {quoted(ours.get(name))} and {quoted(theirs.get(name))}. Give "
                "both the same."
            )
