"""About how much memory a config will take."""

from collections.abc import Sequence
from itertools import pairwise

FLOAT = 4


def network_needs(widths: Sequence[int], batch: int) -> dict[str, int]:
    """In bytes, for two networks of these layers, each with its gradients and two moments."""
    return {
        "the network (net_arch)": 8 * sum(a * b for a, b in pairwise(widths)) * FLOAT,
        "a batch (batch_size or n_envs)": 2 * batch * sum(widths) * FLOAT,
    }
