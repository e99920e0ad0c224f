"""About how much memory a config will take."""

from collections.abc import Sequence
from itertools import pairwise

FLOAT = 4
ONE_HOT = 8 + FLOAT  # torch makes it of 64-bit integers, and SB3 then converts those
# The weights, their gradients and two moments; and while a checkpoint is saved, three more copies
# of all but the gradients.
_COPIES = 4 + 3 * 3


def network_needs(widths: Sequence[int], batch: int, networks: int = 1) -> dict[str, int]:
    """In bytes, to train and save networks of these layers."""
    weights = networks * sum(a * b for a, b in pairwise(widths))
    return {
        "the network (net_arch)": _COPIES * weights * FLOAT,
        "a batch (batch_size or n_envs)": 2 * batch * sum(widths) * FLOAT,
    }
