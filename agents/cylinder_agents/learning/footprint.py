"""Refuses a config that cannot fit in memory, before any work starts."""

import inspect
import os
from itertools import pairwise
from typing import Any

from gymnasium import spaces

from cylinder_agents.learning.config import Config
from cylinder_agents.learning.hyperparameters import algorithm_class
from cylinder_envs.errors import CylinderError

_GIB = 1 << 30
_FLOAT = 4
_ASSUMED_MEMORY = 64 * _GIB  # where the system does not say


def machine_memory() -> int:
    try:
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    except (AttributeError, ValueError, OSError):
        return _ASSUMED_MEMORY


def require_room(config: Config, arguments: dict[str, Any]) -> None:
    parameters = inspect.signature(algorithm_class(config.algorithm)).parameters
    settings = {name: parameter.default for name, parameter in parameters.items()} | arguments
    space = config.task.game.observer.space
    is_index = isinstance(space, spaces.Discrete)
    stored = 1 if is_index else spaces.flatdim(space)
    inputs = spaces.flatdim(space)  # SB3 turns an index into one-hot

    policy = settings["policy_kwargs"]
    layers = policy.get("net_arch", [64, 64])
    layers = max(layers.values(), key=sum) if isinstance(layers, dict) else layers
    lstm = [4 * policy.get("lstm_hidden_size", 1)] * 2 * policy.get("n_lstm_layers", 1)
    widths = [inputs, *(lstm if "lstm_hidden_size" in policy else []), *layers]
    transitions = settings.get("buffer_size") or settings["n_steps"] * config.n_envs
    batch = min(settings.get("batch_size", transitions), transitions)
    needs = {
        # Buffers hold each observation twice. Each of two networks has gradients and two moments.
        "the buffer (buffer_size, or n_steps times n_envs)": 2
        * transitions
        * (stored + 8)
        * _FLOAT,
        "the network (net_arch)": 8 * sum(a * b for a, b in pairwise(widths)) * _FLOAT,
        "a batch (batch_size or n_envs)": 2 * max(batch, config.n_envs) * sum(widths) * _FLOAT,
    }
    if sum(needs.values()) > machine_memory():
        largest = max(needs, key=lambda part: needs[part])
        raise CylinderError(
            f"This config needs about {sum(needs.values()) / _GIB:,.0f} GiB, mostly for {largest}, "
            f"and this machine has {machine_memory() / _GIB:,.0f} GiB."
        )
