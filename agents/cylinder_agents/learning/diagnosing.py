"""Diagnoses an agent again and again while it learns."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from cylinder_agents.core.policy import Agent
from cylinder_agents.core.rollout import Played
from cylinder_agents.core.task import FiniteTask
from cylinder_agents.evaluation.diagnosis.critic import Critic
from cylinder_agents.evaluation.diagnosis.diagnose import diagnose_subject, scalars_of
from cylinder_agents.evaluation.diagnosis.following import MAX_EPISODES
from cylinder_agents.evaluation.diagnosis.result import Diagnosis
from cylinder_agents.evaluation.diagnosis.subject import Objective, Subject
from cylinder_agents.solvers.dynamic_programming import read_discount
from cylinder_envs.support.errors import whole_number

Found = TypeVar("Found")


def subject_of(agent: Agent[FiniteTask]) -> Subject:
    """The agent, held to the discount and the reward that it learns with."""
    objective = getattr(agent.policy, "objective", {})
    task = agent.task.paying(objective.get("reward", agent.task.reward_name))
    critic = Critic.of(agent)
    discount = read_discount(objective.get("gamma", 1))
    return Subject(agent, critic and replace(critic, task=task), Objective(task, discount))


class Diagnoser:
    """Its sample of starts is the same each time, so that only the agent moves the figures."""

    def __init__(self, episodes: int, seed: int) -> None:
        self._episodes = whole_number("episodes", episodes, 1, MAX_EPISODES)
        self._seed = whole_number("seed", seed, 0)
        self._has_warned = False

    def whole(self, subject: Subject) -> Diagnosis | None:
        return self._attempt(lambda: diagnose_subject(subject, True, self._episodes, self._seed))

    def scalars(self, subject: Subject, played: Played) -> dict[str, float]:
        """Greedy episodes that were `played` from the env's starts need not be played again."""
        sample = _spread(played, self._episodes)
        return self._attempt(lambda: scalars_of(subject, self._episodes, self._seed, sample)) or {}

    def _attempt(self, diagnose: Callable[[], Found]) -> Found | None:
        try:
            with np.errstate(all="ignore"):  # values on their way to diverging overflow
                return diagnose()
        except Exception as error:  # no figure is worth the training
            if not self._has_warned:
                logging.getLogger(__name__).warning(
                    "Training goes on, but a diagnosis could not be made. %s",
                    str(error) or repr(error),
                )
            self._has_warned = True
            return None


def _spread(played: Played, count: int) -> Played:
    """At most so many of the episodes. They are drawn, since they may be in the starts' order."""
    return played.only(np.sort(np.random.default_rng(0).permutation(len(played.starts))[:count]))
