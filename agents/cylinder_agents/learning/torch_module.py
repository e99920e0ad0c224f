"""A user's torch module as a function of arrays."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch


def on_arrays(module: Any) -> Callable[..., Any]:
    """It runs in evaluation mode, so that play changes nothing in it, and is then put back."""

    def call(observation: Any, **keywords: Any) -> Any:
        device = next((weights.device for weights in module.parameters()), None)
        given = {k: torch.tensor(v, device=device) for k, v in keywords.items() if v is not None}
        with modes_kept(module), torch.no_grad():
            module.eval()
            actions = module(torch.tensor(observation, device=device), **given)
        return actions.cpu().numpy() if isinstance(actions, torch.Tensor) else actions

    return call


@contextmanager
def modes_kept(module: torch.nn.Module) -> Iterator[None]:
    """Puts each layer back into the mode that it was in: training or evaluation."""
    modes = {layer: layer.training for layer in module.modules()}
    try:
        yield
    finally:
        for layer, was_training in modes.items():
            layer.training = was_training
