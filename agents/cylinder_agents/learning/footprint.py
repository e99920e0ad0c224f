"""About how much memory a config will take."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

FLOAT = 4
ONE_HOT = 8 + FLOAT  # torch makes it of 64-bit integers, and SB3 then converts those
# The weights, their gradients and two moments; and while a checkpoint is saved, three more copies
# of all but the gradients.
_COPIES = 4 + 3 * 3
_NATURE_CNN = ((32, 8, 4), (64, 4, 2), (64, 3, 1))  # each layer's channels, kernel and stride


class Layer(NamedTuple):
    weights: int
    outputs: int


def dense_layers(widths: Sequence[int]) -> list[Layer]:
    """The first width is the input's."""
    return [Layer(0, widths[0]), *(Layer(a * b, b) for a, b in pairwise(widths))]


def convolutions(image: Sequence[int]) -> list[Layer]:
    """Those of SB3's CnnPolicy, for an image of this shape."""
    channels, height, width = image
    layers = [Layer(0, 2 * channels * height * width)]  # as floats, and then scaled
    for filters, kernel, stride in _NATURE_CNN:
        height, width = ((side - kernel) // stride + 1 for side in (height, width))
        layers.append(Layer(channels * kernel**2 * filters, filters * height * width))
        channels = filters
    return layers


def network_needs(
    layers: Sequence[Layer], batch: int, networks: int = 1, sized_by: str = "net_arch"
) -> dict[str, int]:
    """In bytes, to train and save networks of these layers."""
    weights, outputs = map(sum, zip(*layers, strict=True))
    return {
        f"the network ({sized_by})": _COPIES * networks * weights * FLOAT,
        "a batch (batch_size or n_envs)": 2 * batch * outputs * FLOAT,
    }
