"""The least memory that training takes, so that a config that cannot fit is refused at once."""

from collections.abc import Callable

import torch

from cylinder_envs.support.errors import CylinderError

FLOAT = 4
# The weights, their gradients and two moments; and while a checkpoint is saved, three more copies
# of all but the gradients.
_COPIES = 4 + 3 * 3


def training_needs(
    new_network: Callable[[], torch.nn.Module], inputs: int, batch: int, sized_by: str = "net_arch"
) -> dict[str, int]:
    """In bytes. The network is built on torch's meta device, where it takes no memory."""
    try:
        with torch.device("meta"):
            parameters = list(new_network().parameters())
    except (RuntimeError, TypeError) as error:  # such as a size that overflows
        cause = str(error).splitlines()[0]
        raise CylinderError(f"Torch cannot build this network ({sized_by}): {cause}") from None
    units = sum(len(weights) for weights in parameters if weights.ndim > 1)
    return {
        f"the network ({sized_by})": _COPIES * sum(map(torch.numel, parameters)) * FLOAT,
        "a batch (batch_size or n_envs)": 2 * batch * (inputs + units) * FLOAT,
    }
