"""What the training loops of PQN and GruPPO share. It needs only a Gymnasium vector env."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal, TypeAlias

import numpy as np
import torch
from gymnasium import Space, spaces
from gymnasium.vector import VectorEnv
from torch import Tensor, nn

from cylinder_agents.core.task import Array
from cylinder_agents.learning.config import Positive, Schedule, value_at
from cylinder_agents.learning.learner import divergence
from cylinder_agents.learning.muon import Muon
from cylinder_agents.support.settings import Settings
from cylinder_envs.support.conventions import AutoresetMode
from cylinder_envs.support.errors import CylinderError, whole_number

_WARM_UP = 0.005  # the share of a run over which the learning rate rises
_ROWS_AT_ONCE, _INPUTS_AT_ONCE = 1024, 1 << 22

Envs: TypeAlias = VectorEnv[Any, Any, Any]


class CommonSettings(Settings):
    learning_rate: Positive | Schedule = Schedule(start=4e-3, end=0.0)
    device: Literal["cpu", "cuda", "auto"] = "cpu"
    precision: Literal["float32", "bfloat16", "auto"] = "float32"
    """Of the arithmetic in training. Weights are kept, and agents play, in float32."""


class Linear(nn.Linear):
    """Computes in its input's precision."""

    def forward(self, inputs: Tensor) -> Tensor:
        return nn.functional.linear(
            inputs, self.weight.to(inputs.dtype), self.bias.to(inputs.dtype)
        )


class Preprocessor:
    """Turns observations into rows of floats: a Discrete one-hot, and a Box flattened.

    With `rescale`, a Box's bounds become 0 and 1.
    """

    def __init__(
        self,
        space: Space[Any],
        rescale: bool = False,
        device: str = "cpu",
        precision: torch.dtype = torch.float32,
    ) -> None:
        self._space: Any = space
        self._to: dict[str, Any] = {"device": device, "dtype": precision}
        self.width = spaces.flatdim(space)
        self._scale: tuple[Tensor, Tensor] | None = None
        if rescale and isinstance(space, spaces.Box):
            low, high = (torch.tensor(b).flatten().float() for b in (space.low, space.high))
            self._scale = low.to(**self._to), (high - low).clamp(min=1).to(**self._to)

    def __call__(self, observations: Array) -> Tensor:
        """Always a copy, since a vector env may write over its arrays."""
        if isinstance(self._space, spaces.Discrete):
            places = torch.tensor(observations - self._space.start, device=self._to["device"])
            rows = torch.zeros(places.numel(), self.width, **self._to)
            return rows.scatter_(1, places.long().view(-1, 1), 1)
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


class Trainer(ABC):
    """Trains one network with Muon on a vector env, which it resets with the seed.

    Under next-step autoreset, the step that ends an episode gives its last observation, and the
    step after that only resets the env. That one is not a move: it is neither counted nor learned.
    """

    def __init__(
        self,
        envs: Envs,
        network: nn.Module,
        settings: CommonSettings,
        total_steps: int,
        seed: int,
        rescale: bool = False,
    ) -> None:
        finds_gpu = settings.device == "auto" and torch.cuda.is_available()
        self.device = "cuda" if finds_gpu or settings.device == "cuda" else "cpu"
        self.precision = precision_on(self.device, settings.precision)
        self.preprocess = Preprocessor(
            envs.single_observation_space, rescale, self.device, self.precision
        )
        self.network = network.to(self.device)
        self.optimiser = Muon(network.parameters(), 0, self.precision, fused=True)
        self.steps, self.total_steps = 0, whole_number("steps", total_steps, 1)
        self.random = np.random.default_rng(seed)
        self._learning_rate = settings.learning_rate

        self.envs, self.action_count = envs, sizes_of(envs)[1]
        self._see(*envs.reset(seed=seed))

    @abstractmethod
    def update(self) -> None:
        """Play one rollout, add its moves to `steps`, and learn from it."""

    def train(self) -> None:
        while self.steps < self.total_steps:
            self.update()

    @property
    def progress(self) -> float:
        return min(self.steps / self.total_steps, 1)

    def step(self, actions: Array) -> tuple[Array, Array, Array]:
        """Step the envs, renew `inputs` and `masks`, and give the rewards and the two flags."""
        space: Any = self.envs.single_action_space
        observations, rewards, terminated, truncated, info = self.envs.step(actions + space.start)
        self._see(observations, info)
        return rewards, terminated, truncated

    def tensor(self, array: Array) -> Tensor:
        return torch.as_tensor(array, device=self.device)

    def descend(self, loss: Any) -> None:
        if not loss.isfinite():
            raise divergence(self.steps)
        rate = value_at(self._learning_rate, self.progress) * min(self.progress / _WARM_UP, 1)
        self.optimiser.param_groups[0]["lr"] = rate
        loss.backward()
        self.optimiser.step()
        self.optimiser.zero_grad()

    def _see(self, observations: Array, info: Mapping[str, Any]) -> None:
        """`masks` has a row for each action, so that NumPy's loops run along the envs."""
        self.inputs = self.preprocess(observations)
        self.masks = np.zeros((self.action_count, self.envs.num_envs), np.bool_)
        self.masks.T[:] = info.get("action_mask", False)
        # A mask of zeros stands for none: Gymnasium fills them in for an env that gave none.
        self.masks |= ~self.masks.any(axis=0)


def precision_on(device: str, setting: str) -> torch.dtype:
    """For "auto", bfloat16 only where the device has instructions for it: emulating it is slow."""
    if setting != "auto":
        return torch.bfloat16 if setting == "bfloat16" else torch.float32
    if device == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if is_native else torch.float32


def sizes_of(envs: Envs) -> tuple[int, int]:
    """How many inputs and actions a network needs. Envs that a `Trainer` cannot use are refused."""
    if not isinstance(envs, VectorEnv):
        raise CylinderError(f"This takes a vector env, from gymnasium.make_vec, and not {envs}.")
    observations, actions = envs.single_observation_space, envs.single_action_space
    if not isinstance(observations, spaces.Box | spaces.Discrete):
        raise CylinderError(f"The observations must be a Box or Discrete, not {observations}.")
    if not isinstance(actions, spaces.Discrete):
        raise CylinderError(f"The actions must be Discrete, not {actions}.")
    mode = AutoresetMode(envs.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
    if mode is not AutoresetMode.NEXT_STEP:
        raise CylinderError(
            f"The envs' autoreset_mode must be NextStep, Gymnasium's default, not {mode.value}."
        )
    return spaces.flatdim(observations), int(actions.n)


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """For a network's first weights. Afterwards torch's generator is as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(whole_number("seed", seed, 0))
        yield


def lambda_returns(
    rewards: Array, next_values: Array, terminated: Array, ended: Array, gamma: float, trace: float
) -> Array:
    """The λ-return of each move of a rollout, whose first axis is time. `trace` is the λ.

    Any ending cuts the trace. Only termination makes the next value zero: a time-out bootstraps.
    """
    returns, ahead = np.empty_like(next_values), next_values[-1]
    for step in reversed(range(len(next_values))):
        blend = next_values[step] + trace * ~ended[step] * (ahead - next_values[step])
        ahead = returns[step] = rewards[step] + gamma * ~terminated[step] * blend
    return returns
