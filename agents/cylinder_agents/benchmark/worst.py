"""The page that reviews the games from a score's worst starts."""

from itertools import accumulate
from typing import Any

import numpy as np

from cylinder_agents.benchmark.job import PAGE, PLAYS, Job
from cylinder_agents.core.policy import Agent
from cylinder_agents.core.rollout import Played, Rollout
from cylinder_agents.core.task import Array
from cylinder_agents.episodes.review import MAX_POSITIONS, review_page
from cylinder_agents.evaluation.scores import COMPUTED
from cylinder_agents.evaluation.summary import Evaluation
from cylinder_agents.support.pages import fill
from cylinder_envs.core.trail import Trail
from cylinder_envs.episodes.file import Episode

_STARTS = 3
_DRAWS = 100


class LongestGames:
    """Watches a scoring, and keeps the keys of the longest game from each start."""

    def __init__(self) -> None:
        self.keys: dict[Any, Array] = {}

    def __call__(self, first: int, played: Played) -> None:
        if first == 0:
            self.keys.clear()
        for episode, (start, moves) in enumerate(zip(played.starts, played.moves, strict=True)):
            if start not in self.keys or moves > self.keys[start].shape[1]:
                self.keys[start] = _keys(played, episode, moves)


def worst_page(
    job: Job, agent: Agent, deterministic: bool, score: Evaluation, scored: LongestGames
) -> str | None:
    """None if no start wastes a move, if moves cannot be judged, or if no game fits a page."""
    worst = score.worst_starts[:_STARTS]
    if not worst or score.optimal_move_share is None:
        return None
    task = agent.asked_task
    starts = [task.game.read_start(bad.start) for bad in worst]
    draws = _DRAWS if score.play == "sampled" or task.has_chance else 1
    if score.method == COMPUTED:  # which plays no games
        rollout = Rollout(agent, deterministic)
        games = [
            _nearest(rollout.play([start] * draws), bad.moves)
            for start, bad in zip(starts, worst, strict=True)
        ]
    else:
        games = [scored.keys[start] for start in starts]

    positions = accumulate(keys.shape[1] + 1 for keys in games)
    episodes = [
        Episode(
            score.env,
            job.player,
            Trail(task.game, start, *keys.tolist()),
            move_limit=task.move_limit,
            sees_state=agent.sees_state,
        )
        for start, keys, so_far in zip(starts, games, positions, strict=True)
        if so_far <= MAX_POSITIONS
    ]
    if not episodes:
        return None
    preface = fill(
        "worst.html",
        job=job,
        score=score,
        play=PLAYS[score.play],
        draws=draws,
        episodes=episodes,
        means=[bad.moves for bad in worst[: len(episodes)]],
        left_out=len(worst) - len(episodes),
        back=f"../../{PAGE}",
    )
    return review_page("Worst starts", episodes, preface=preface)


def _nearest(played: Played, mean_moves: float) -> Array:
    episode = int(np.abs(played.moves - mean_moves).argmin())
    return _keys(played, episode, played.moves[episode])


def _keys(played: Played, episode: int, moves: int) -> Array:
    """A row of the keys that were chosen, and one of those that were pressed."""
    return np.array([played.actions[episode, :moves], played.outcomes[episode, :moves]])
