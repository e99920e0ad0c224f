"""What training asks of every algorithm, SB3's or our own."""

from abc import ABC, abstractmethod
from pkgutil import resolve_name
from typing import Any, Protocol

import numpy as np

from cylinder_agents.core.policy import Agent
from cylinder_agents.core.task import Task
from cylinder_agents.learning.algorithms import ALGORITHMS
from cylinder_agents.learning.config import Config
from cylinder_agents.learning.run import Arrays
from cylinder_envs.support import progress
from cylinder_envs.support.errors import CylinderError

VALIDATION_STARTS = 1000
"""The most episodes that a checkpoint plays, all in one batch."""


def is_validated_exactly(task: Task) -> bool:
    """Whether a checkpoint's games are all that there are, and so no sample."""
    return len(task.starts) <= VALIDATION_STARTS and not task.has_chance


class Checkpoints(Protocol):
    """Scores and saves a learner while it trains."""

    logger: Any
    """SB3's Logger."""

    def offer(self, learner: "Learner") -> None:
        """Take a checkpoint if one is due. The weights must have learned from every step so far."""

    def take(self, learner: "Learner") -> None:
        """Take a checkpoint now."""


class Learner(ABC):
    """Trains a config from the start, or from the `arrays` that were saved after `steps`."""

    def __init__(self, config: Config, steps: int, arrays: Arrays | None) -> None:
        self.config, self.steps = config, steps
        # Env i gets the seed plus i, so near seeds would share most of their envs' streams.
        self.seed = int(np.random.SeedSequence([config.seed, steps]).generate_state(1)[0])

    @staticmethod
    @abstractmethod
    def check(config: Config) -> None:
        """Refuse a config that the algorithm cannot train, or that would not fit in memory."""

    @staticmethod
    def learns_by_state_number(config: Config) -> bool:
        """Whether its weights are indexed by state number, and so fit no other numbering."""
        return config.task.observation.kind == "index"

    @staticmethod
    @abstractmethod
    def agent(config: Config, arrays: Arrays, task: Task) -> Agent:
        """The agent with these weights. Nothing is unpickled, and no generator reseeded."""

    @abstractmethod
    def learn(self, checkpoints: Checkpoints) -> None:
        """Train to the config's `steps`, and offer a checkpoint between every two updates."""

    @abstractmethod
    def arrays(self) -> Arrays:
        """The weights and the optimiser's state, from which a run can be resumed."""

    def diverged(self) -> CylinderError:
        return divergence(self.steps)


def divergence(steps: int) -> CylinderError:
    return CylinderError(
        f"Training diverged after {steps:,} steps: the network's outputs are no longer numbers. "
        "Try a lower learning_rate."
    )


@progress.bar("Loading the learner")
def learner_class(config: Config) -> type[Learner]:
    learner: type[Learner] = resolve_name(f"{__package__}.{ALGORITHMS[config.algorithm].learner}")
    return learner
