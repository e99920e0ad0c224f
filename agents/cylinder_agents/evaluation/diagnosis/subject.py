"""What a diagnosis is asked about."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from cylinder_agents.core.policy import Agent
from cylinder_agents.core.task import FiniteTask, Task
from cylinder_agents.evaluation.diagnosis.critic import Critic
from cylinder_agents.solvers.mdp import UnsolvableError
from cylinder_agents.solvers.posing import require_reward_by_state


class Objective(NamedTuple):
    """A reward, as the task that pays it, and a discount."""

    task: FiniteTask
    discount: float

    @property
    def has_optimum(self) -> bool:
        """It has none if the reward depends on the past."""
        try:
            require_reward_by_state(self.task)
        except UnsolvableError:
            return False
        return True


@dataclass(frozen=True)
class Subject:
    agent: Agent[FiniteTask]
    critic: Critic | None
    learned: Objective
    """What the critic is held to. Its task shows what the critic expects."""
    reward: str | None = None
    discount: float | None = None
    """Those that its play is to be judged by, if the user names them."""
    source: str | None = None
    """The agent as a command's `--agent` takes it, if it has such a name."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """The user's keywords for loading it."""
    sampler: tuple[str, Mapping[str, Any]] | None = None
    """For logits `f`: an agent that samples by them, as Python, and the options that it needs."""

    @property
    def judged(self) -> Objective:
        """What its play is held to. Where perfect play has no value by that, moves are counted."""
        task, discount = self.agent.asked_task, self.learned.discount
        if isinstance(task, Task) and task.observation.reveal and not self.agent.sees_state:
            task = task.presented(reveal=False)  # a built-in player takes only what it needs
        asked = Objective(
            task.paying(self.reward or self.learned.task.reward_name),
            discount if self.discount is None else self.discount,
        )
        if asked.has_optimum:
            return asked
        return Objective(task.paying("moves"), 1 if asked.discount == discount else asked.discount)
