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
from cylinder_envs.support.errors import CylinderError

VALIDATION_STARTS = 1000
"""The most episodes that a checkpoint plays, all in one batch."""


class Checkpoints(Protocol):
    """Where a learner reports as it goes."""

    logger: Any
    """SB3's Logger."""

    def offer(self, learner: "Learner") -> None:
        """Take a checkpoint if one is due. The weights must have learned from every step so far."""

    def take(self, learner: "Learner") -> None: ...


class Learner(ABC):
    """One stretch of training: from nothing, or from the arrays saved after `steps`."""

    def __init__(self, config: Config, steps: int, arrays: Arrays | None) -> None:
        self.config, self.steps = config, steps
        # Env i gets the seed plus i, so near seeds would share most of their envs' streams.
        self.seed = int(np.random.SeedSequence([config.seed, steps]).generate_state(1)[0])

    @staticmethod
    @abstractmethod
    def check(config: Config) -> None:
        """Refuse now whatever the algorithm or the machine would refuse later."""

    @staticmethod
    def learns_by_state_number(config: Config) -> bool:
        """If so, its weights mean nothing where the numbers stand for other states."""
        return config.task.observation.kind == "index"

    @staticmethod
    @abstractmethod
    def agent(config: Config, arrays: Arrays, task: Task) -> Agent:
        """The player that these weights make. Nothing is unpickled, and no generator reseeded."""

    @abstractmethod
    def learn(self, checkpoints: Checkpoints) -> None:
        """Go on to the config's budget, and offer a checkpoint between every two updates."""

    @abstractmethod
    def arrays(self) -> Arrays:
        """All that a resumed run needs."""

    def diverged(self) -> CylinderError:
        return divergence(self.steps)


def divergence(steps: int) -> CylinderError:
    return CylinderError(
        f"Training diverged after {steps:,} steps: the network's outputs are no longer numbers. "
        "Try a lower learning_rate."
    )


def learner_class(config: Config) -> type[Learner]:
    learner: type[Learner] = resolve_name(f"{__package__}.{ALGORITHMS[config.algorithm].learner}")
    return learner
