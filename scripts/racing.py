"""Times a learner up to a score."""

import math
import time

import torch
from stable_baselines3.common.logger import Logger

from cylinder_agents.core.rollout import play
from cylinder_agents.learning.config import Config
from cylinder_agents.learning.learner import Learner, learner_class
from cylinder_agents.learning.weights import without_optimiser

_STEPS_BETWEEN_SCORES = 16_384


class _ReachedError(Exception):
    """The only way to stop a learner short of its budget."""


class _Stopwatch:
    """Takes the place of a run's checkpoints, and stands still while it scores."""

    def __init__(self, goal: float) -> None:
        self.logger, self.seconds = Logger(None, []), 0.0
        self._goal, self._scored_at, self._since = goal, 0, time.perf_counter()

    def offer(self, learner: Learner) -> None:
        if learner.steps >= self._scored_at + _STEPS_BETWEEN_SCORES:
            self.take(learner)

    def take(self, learner: Learner) -> None:
        self.seconds += time.perf_counter() - self._since
        task = learner.config.task
        agent = learner.agent(learner.config, without_optimiser(learner.arrays()), task)
        if play(agent, task.all_starts()).moves.mean() <= self._goal:
            raise _ReachedError
        self._scored_at, self._since = learner.steps, time.perf_counter()


def seconds_to_reach(goal: float, config: Config) -> float:
    """Of training on one thread, until greedy play from every start needs at most `goal` moves."""
    torch.set_num_threads(1)
    learner = learner_class(config)(config, 0, None)
    stopwatch = _Stopwatch(goal)
    try:
        learner.learn(stopwatch)
    except _ReachedError:
        return stopwatch.seconds
    return math.inf
