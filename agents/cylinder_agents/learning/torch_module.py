"""A user's torch module, or a function that calls some, as a function of arrays."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import torch
from torch import nn

from cylinder_agents.core.task import Array

Function = Callable[..., Any]

_TABLES = nn.Embedding, nn.EmbeddingBag  # these need whole numbers


def on_arrays(function: Function, observation: Array, **keywords: Array) -> tuple[Function, Any]:
    """Calls it to see what it needs, and gives it as a function of arrays, with that first answer.

    A module gets tensors, and so does any other function that fails on arrays. The modules that it
    calls run in evaluation mode, so that play changes nothing in them, and are then put back. A
    function that has nothing to do with torch comes back as it is.
    """
    owner = getattr(function, "__self__", function)
    modules = [owner] if isinstance(owner, nn.Module) else []
    with_arrays = partial(_call, function, modules)
    with_tensors = partial(_call, partial(_on_tensors, function, modules), modules)
    if isinstance(function, nn.Module):
        return with_tensors, with_tensors(observation, **keywords)
    with _noting(modules):
        try:
            answer = with_arrays(observation.copy(), **{k: v.copy() for k, v in keywords.items()})
        except Exception as error:
            on_an_array = error
        else:
            return with_arrays if modules else function, answer
        if not modules:  # it failed before it came to one, whose type the tensors must have
            with suppress(Exception):
                return with_tensors, with_tensors(observation, **keywords)
        if modules:
            return with_tensors, with_tensors(observation, **keywords)
    raise on_an_array


def _call(function: Function, modules: list[nn.Module], *inputs: Any, **keywords: Any) -> Any:
    with modes_kept(*modules), torch.no_grad():
        for module in modules:
            module.eval()
        return function(*inputs, **keywords)


def _on_tensors(
    function: Function, modules: list[nn.Module], observation: Array, **keywords: Array | None
) -> Any:
    """The tensors are of the type and on the device of the first weights that it uses."""
    weights = next((each for module in modules for each in module.parameters()), None)
    device = None if weights is None else weights.device
    inputs = torch.tensor(observation, device=device)
    looks_up = any(isinstance(layer, _TABLES) for module in modules for layer in module.modules())
    if weights is not None and (inputs.is_floating_point() or inputs.ndim > 1) and not looks_up:
        inputs = inputs.to(weights.dtype)
    given = {k: torch.tensor(v, device=device) for k, v in keywords.items() if v is not None}
    return function(inputs, **given)


@contextmanager
def _noting(modules: list[nn.Module]) -> Iterator[None]:
    """Adds each module that is called to the list, and has it in evaluation mode meanwhile."""

    def note(called: nn.Module, _inputs: Any) -> None:
        if not any(called is layer for module in modules for layer in module.modules()):
            modules.append(called)
            restore.enter_context(modes_kept(called))
            called.eval()

    with ExitStack() as restore, nn.modules.module.register_module_forward_pre_hook(note):
        yield


@contextmanager
def modes_kept(*modules: nn.Module) -> Iterator[None]:
    """Puts each layer back into the mode that it was in: training or evaluation."""
    modes = {layer: layer.training for module in modules for layer in module.modules()}
    try:
        yield
    finally:
        for layer, was_training in modes.items():
            layer.training = was_training
