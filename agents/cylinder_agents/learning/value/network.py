"""The value network: from state numbers to the moves that a win is thought to take."""

from itertools import pairwise

import torch
from gymnasium import spaces
from torch import nn

from cylinder_agents.core.task import Array, Task
from cylinder_agents.solvers.numbered import NumberedSpace
from cylinder_envs.compiled.observing import Observations

_BIAS_GAIN = 4  # a group's biases see few states in each update, so they take longer steps
_STATES_AT_ONCE = 1024  # their activations stay in the processor's cache


class GatedLayer(nn.Module):
    """Half of the units scale the others, so that one layer can say "this and that".

    Each group of states also has biases of its own, which are much to learn with, for next to no
    arithmetic.
    """

    def __init__(self, inputs: int, outputs: int, groups: int) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, 2 * outputs)
        # Flat, so that Muon leaves it to Adam.
        self.biases = nn.Parameter(torch.zeros(groups * outputs))

    def forward(self, inputs: torch.Tensor, groups: torch.Tensor) -> torch.Tensor:
        gates, signals = self.linear(inputs).chunk(2, dim=-1)
        biases = self.biases.view(-1, gates.shape[-1]).index_select(0, groups)
        outputs: torch.Tensor = gates.relu() * (signals + _BIAS_GAIN * biases)
        return outputs


class ValueNetwork(nn.Module):
    def __init__(self, task: Task, layers: list[int], groups: int, seed: int = 0) -> None:
        super().__init__()
        self._space = NumberedSpace(task.world)
        self._observations = Observations(task.world, task.observation)
        self._states_in_a_group = -(-self._space.size // groups)
        widths = [spaces.flatdim(task.observation.space), *layers]
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.hidden = nn.ModuleList(GatedLayer(a, b, groups) for a, b in pairwise(widths))
            self.output = nn.Linear(widths[-1], 1)

    def forward(self, numbers: Array) -> torch.Tensor:
        parts = [torch.empty(0)]
        for first in range(0, len(numbers), _STATES_AT_ONCE):
            block = numbers[first : first + _STATES_AT_ONCE]
            features, _ = self._observations.of(self._space.fields_of(block))
            groups = torch.from_numpy(block // self._states_in_a_group)
            activations = torch.from_numpy(features)
            for layer in self.hidden:
                activations = layer(activations, groups)
            parts.append(self.output(activations)[:, 0])
        return torch.cat(parts)

    @torch.no_grad()
    def moves_left(self, numbers: Array) -> Array:
        return self.forward(numbers).numpy()
