"""A user's torch module as a function of arrays."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

_TABLES = torch.nn.Embedding, torch.nn.EmbeddingBag  # these need whole numbers


def on_arrays(module: Any) -> Callable[..., Any]:
    """It runs in evaluation mode, so that play changes nothing in it, and is then put back."""

    def call(observation: Any, **keywords: Any) -> Any:
        weights = next(module.parameters(), None)
        device = None if weights is None else weights.device
        inputs = torch.tensor(observation, device=device)
        looks_up = any(isinstance(layer, _TABLES) for layer in module.modules())
        if weights is not None and (inputs.is_floating_point() or inputs.ndim > 1) and not looks_up:
            inputs = inputs.to(weights.dtype)
        given = {k: torch.tensor(v, device=device) for k, v in keywords.items() if v is not None}
        with modes_kept(module), torch.no_grad():
            module.eval()
            actions = module(inputs, **given)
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
