"""A torch network and its optimiser as plain arrays."""

import torch

from cylinder_agents.learning.run import Arrays
from cylinder_envs.support.errors import CylinderError

_POLICY, _OPTIMISER = "policy.", "optimiser."


def arrays_of(network: torch.nn.Module, optimiser: torch.optim.Optimizer) -> Arrays:
    tensors = {_POLICY + name: tensor for name, tensor in network.state_dict().items()}
    for number, moments in optimiser.state_dict()["state"].items():
        tensors |= {f"{_OPTIMISER}{number}.{name}": tensor for name, tensor in moments.items()}
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tensors.items()}


def without_optimiser(arrays: Arrays) -> Arrays:
    return {name: array for name, array in arrays.items() if not name.startswith(_OPTIMISER)}


def restore_network(network: torch.nn.Module, arrays: Arrays) -> None:
    weights = without_optimiser(arrays).items()
    try:
        network.load_state_dict(
            {name.removeprefix(_POLICY): torch.tensor(a) for name, a in weights}
        )
    except RuntimeError as error:
        cause = str(error).splitlines()[-1].strip()
        raise CylinderError(f"The run's weights do not fit its config: {cause}") from None


def restore_optimiser(optimiser: torch.optim.Optimizer, arrays: Arrays) -> None:
    saved = optimiser.state_dict()
    for name, array in arrays.items():
        if name.startswith(_OPTIMISER):
            _, number, moment = name.split(".")
            saved["state"].setdefault(int(number), {})[moment] = torch.tensor(array)
    optimiser.load_state_dict(saved)
