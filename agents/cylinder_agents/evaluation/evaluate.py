"""How far an agent is from perfect play, exactly where that can be known."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from cylinder_agents.core.policy import SEARCH, Agent, StochasticPolicy
from cylinder_agents.core.rollout import Played, play
from cylinder_agents.evaluation.scores import Scores, computed_scores, played_scores
from cylinder_agents.evaluation.statistics import Interval, mean_interval, rate_interval
from cylinder_envs.support.errors import whole_number

DEFAULT_EPISODES = 2000
MAX_EPISODES = 10_000_000
COMPUTED, EVERY_START, SAMPLED = "computed", "every-start", "sampled"

_SPOT_CHECK_EPISODES = 256
_WORST_STARTS = 5


@dataclass(frozen=True)
class DistanceRow:
    distance: int
    """The fewest moves from the start, for a player who sees everything."""
    episodes: int
    win_rate: float
    mean_moves: float


@dataclass(frozen=True)
class BadStart:
    start: Any
    moves: float
    optimal_moves: float


@dataclass(frozen=True)
class Evaluation:
    """A time-out counts as the move limit. docs/evaluation.md explains each field."""

    env: str
    options: dict[str, Any]
    agent: str
    observes: str
    play: str
    method: str
    exact: bool
    starts: int
    episodes: int
    seed: int | None
    win_rate: float
    timeout_rate: float
    mean_moves: float
    win_rate_interval: Interval | None
    mean_moves_interval: Interval | None
    reference: str
    optimal_moves: float
    ratio: float
    optimal_move_share: float
    regret_per_move: float | None
    by_distance: list[DistanceRow]
    worst_starts: list[BadStart]


def evaluate_agent(
    agent: Agent, deterministic: bool = True, episodes: int | None = None, seed: int = 0
) -> Evaluation:
    """Score exactly if possible. Giving `episodes` asks for play, of about that many episodes."""
    task, seed = agent.task, whole_number("seed", seed, 0)
    budget = DEFAULT_EPISODES if episodes is None else episodes
    budget = whole_number("episodes", budget, 1, MAX_EPISODES)
    trial = next(play(agent, task.draw_starts(_SPOT_CHECK_EPISODES, seed), deterministic, seed))
    # One that was asked to sample, or always does, may repeat itself by drawn.
    is_fixed = (
        deterministic and not isinstance(agent.policy, StochasticPolicy) and _repeats(agent, trial)
    )
    is_knowable = is_fixed or hasattr(agent.policy, "action_probabilities")
    style = SEARCH if agent.searches else "greedy" if is_fixed else "sampled"
    start_count = len(task.game.starts)

    if is_fixed and start_count <= budget:
        scores = played_scores(agent, task.all_starts(), deterministic, seed)
        return _summarise(agent, scores, EVERY_START, style, seed)
    # A search from every state of a large game would take hours.
    may_compute = episodes is None and is_knowable and not (trial.used_memory or agent.searches)
    if may_compute and (computed := computed_scores(agent, trial if is_fixed else None)):
        return _summarise(agent, computed, COMPUTED, style, seed)
    if start_count <= budget:
        starts = np.tile(task.all_starts(), math.ceil(budget / start_count))
    else:
        starts = task.draw_starts(budget, seed)
    return _summarise(
        agent, played_scores(agent, starts, deterministic, seed), SAMPLED, style, seed
    )


def heeds_deterministic(agent: Agent) -> bool:
    """Whether it plays otherwise when it is allowed to sample."""
    starts = agent.task.draw_starts(_SPOT_CHECK_EPISODES, 0)
    greedy, free = (next(play(agent, starts, is_greedy, 0)) for is_greedy in (True, False))
    return not np.array_equal(greedy.actions, free.actions)


def _repeats(agent: Agent, trial: Played) -> bool:
    """Whether the same starts, in the opposite order, are played the same."""
    again = next(play(agent, list(reversed(trial.starts))))
    return np.array_equal(trial.actions, again.actions[::-1])


def _summarise(agent: Agent, scores: Scores, method: str, style: str, seed: int) -> Evaluation:
    exact, episodes = method != SAMPLED, len(scores.starts)
    win_rate, mean_moves = min(float(scores.wins.mean()), 1.0), float(scores.moves.mean())
    optimal_moves = float(scores.reference_moves.mean())
    regret = float(scores.regret / scores.moves.sum())
    return Evaluation(
        env=agent.task.env,
        options=agent.options,
        agent=agent.name,
        observes=str(agent.task.observation),
        play=style,
        method=method,
        exact=exact,
        starts=len(np.unique(scores.starts)),
        episodes=episodes,
        seed=None if exact else seed,
        win_rate=win_rate,
        timeout_rate=1 - win_rate,
        mean_moves=mean_moves,
        win_rate_interval=None if exact else rate_interval(win_rate, episodes),
        mean_moves_interval=None if exact else mean_interval(scores.moves),
        reference=scores.reference,
        optimal_moves=optimal_moves,
        ratio=mean_moves / optimal_moves,
        optimal_move_share=float(scores.perfect_moves / scores.moves.sum()),
        regret_per_move=regret if math.isfinite(regret) else None,
        by_distance=_by_distance(scores),
        worst_starts=_worst_starts(agent, scores),
    )


def _by_distance(scores: Scores) -> list[DistanceRow]:
    rows = []
    for distance in np.unique(scores.distances[np.isfinite(scores.distances)]):
        these = scores.distances == distance
        wins, moves = float(scores.wins[these].mean()), float(scores.moves[these].mean())
        rows.append(DistanceRow(int(distance), int(these.sum()), wins, moves))
    return rows


def _worst_starts(agent: Agent, scores: Scores) -> list[BadStart]:
    """The starts from which the most moves are wasted, on average."""
    game = agent.task.game
    numbers, first, which = np.unique(scores.starts, return_index=True, return_inverse=True)
    moves = np.bincount(which, scores.moves) / np.bincount(which)
    best = scores.reference_moves[first]
    return [
        BadStart(game.write_start(game.start_at(int(numbers[n]))), float(moves[n]), float(best[n]))
        for n in np.argsort(best - moves, kind="stable")[:_WORST_STARTS]
        if moves[n] > best[n]
    ]
