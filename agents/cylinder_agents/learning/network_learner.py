"""What PQN and GruPPO have in common: some settings, their inputs, and how they are saved."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, Generic, Literal, TypeVar

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from cylinder_agents.core.task import Array, Task
from cylinder_agents.learning.config import Config, Positive, Schedule, value_at
from cylinder_agents.learning.learner import Learner
from cylinder_agents.learning.muon import Muon
from cylinder_agents.learning.run import Arrays
from cylinder_agents.learning.weights import arrays_of, restore_network, restore_optimiser
from cylinder_agents.support.settings import Settings
from cylinder_envs.support.errors import CylinderError

_WARM_UP = 0.005  # the share of a run over which the learning rate rises
_ROWS_AT_ONCE, _INPUTS_AT_ONCE = 1024, 1 << 22

Network = TypeVar("Network", bound=nn.Module)


class CommonSettings(Settings):
    learning_rate: Positive | Schedule = Schedule(start=4e-3, end=0.0)
    device: Literal["cpu", "cuda", "auto"] = "cpu"
    precision: Literal["float32", "bfloat16"] = "float32"
    """Of the arithmetic in training. Weights are kept, and agents play, in float32."""


class Linear(nn.Linear):
    """Computes in its input's precision."""

    def forward(self, inputs: Tensor) -> Tensor:
        return nn.functional.linear(
            inputs, self.weight.to(inputs.dtype), self.bias.to(inputs.dtype)
        )


class Inputs:
    """Makes any observations into rows of numbers: an index one-hot, and the rest from 0 to 1."""

    def __init__(
        self, task: Task, device: str = "cpu", precision: torch.dtype = torch.float32
    ) -> None:
        self._space: Any = task.observation.space
        self._to: dict[str, Any] = {"device": device, "dtype": precision}
        self.width = spaces.flatdim(self._space)
        self._scale: tuple[Tensor, Tensor] | None = None
        if isinstance(self._space, spaces.Box) and task.observation.kind != "features":
            low, high = (
                torch.tensor(b).flatten().float() for b in (self._space.low, self._space.high)
            )
            self._scale = low.to(**self._to), (high - low).clamp(min=1).to(**self._to)

    def __call__(self, observations: Array) -> Tensor:
        """Always a copy, since the batch of envs writes over its arrays."""
        if isinstance(self._space, spaces.Discrete):
            places = torch.tensor(observations, device=self._to["device"]).long().view(-1, 1)
            return torch.zeros(len(places), self.width, **self._to).scatter_(1, places, 1)
        shared = torch.from_numpy(np.require(observations, requirements=["C", "W"]))
        rows = shared.view(-1, self.width).to(**self._to, copy=True)
        return rows.sub_(self._scale[0]).div_(self._scale[1]) if self._scale else rows

    def batch_shape(self, observation: Array) -> tuple[int, ...]:
        """Empty for one observation alone."""
        shape, own = np.shape(observation), self._space.shape
        if shape != own and shape[1:] != own:
            raise CylinderError(
                f"This agent observes {self._space}, not an array of shape {shape}. Make its env "
                "with **agent.options."
            )
        return shape[: len(shape) - len(own)]

    def in_parts(self, observation: Array) -> Iterator[tuple[slice, Tensor]]:
        """One observation or a batch, in parts that fit the processor's cache."""
        batch = np.reshape(observation, (-1, *self._space.shape))
        size = min(max(_INPUTS_AT_ONCE // self.width, 1), _ROWS_AT_ONCE)
        for first in range(0, max(len(batch), 1), size):
            yield (part := slice(first, first + size)), self(batch[part])


class NetworkLearner(Learner, Generic[Network]):
    """Trains one network with Muon, on the compiled batch."""

    def __init__(
        self, config: Config, steps: int, arrays: Arrays | None, settings: CommonSettings
    ) -> None:
        super().__init__(config, steps, arrays)
        finds_gpu = settings.device == "auto" and torch.cuda.is_available()
        self.device = "cuda" if finds_gpu or settings.device == "cuda" else "cpu"
        self.precision: torch.dtype = getattr(torch, settings.precision)
        self.inputs = Inputs(config.task, self.device, self.precision)
        self.random = np.random.default_rng(self.seed)
        self.network = self.network_for(config, config.task, arrays, self.seed).to(self.device)
        self._learning_rate = settings.learning_rate
        self._optimiser = Muon(self.network.parameters(), 0, self.precision, fused=True)
        if arrays:
            restore_optimiser(self._optimiser, arrays)

    @staticmethod
    @abstractmethod
    def new_network(config: Config, task: Task) -> Network: ...

    @classmethod
    def network_for(
        cls, config: Config, task: Task, arrays: Arrays | None, seed: int = 0
    ) -> Network:
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            network = cls.new_network(config, task)
        if arrays is not None:
            restore_network(network, arrays)
        return network

    @property
    def progress(self) -> float:
        return min(self.steps / self.config.steps, 1)

    def arrays(self) -> Arrays:
        return arrays_of(self.network, self._optimiser)

    def tensor(self, array: Array) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    def descend(self, loss: Any) -> None:
        if not loss.isfinite():
            raise self.diverged()
        rate = value_at(self._learning_rate, self.progress) * min(self.progress / _WARM_UP, 1)
        self._optimiser.param_groups[0]["lr"] = rate
        loss.backward()
        self._optimiser.step()
        self._optimiser.zero_grad()


def horizon(task: Task, gamma: float) -> float:
    """The discounted number of moves in an episode that lasts to its limit."""
    return task.move_limit if gamma == 1 else (1 - gamma**task.move_limit) / (1 - gamma)


def lambda_returns(
    rewards: Array, later: Array, won: Array, ended: Array, gamma: float, trace: float
) -> Array:
    """A target for each move of a rollout, whose first axis is time.

    `later` is the value of what each move led to. A time-out ends the trace, but only a win makes
    that value zero.
    """
    returns, ahead = np.empty_like(later), later[-1]
    for step in reversed(range(len(later))):
        blend = later[step] + trace * ~ended[step] * (ahead - later[step])
        ahead = returns[step] = rewards[step] + gamma * ~won[step] * blend
    return returns


def allowed(action_masks: Array | None, shape: tuple[int, ...]) -> Array:
    """The masks that a player was given. Its outputs for the other keys were never trained."""
    if action_masks is None:
        raise CylinderError(
            'This agent was trained with masks. Pass action_masks=info["action_mask"].'
        )
    return np.asarray(action_masks, dtype=np.bool_).reshape(shape)
