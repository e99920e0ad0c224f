"""The Muon optimiser of Keller Jordan and others, for a whole network on a CPU.

`torch.optim.Muon` takes only matrices and always uses bfloat16, which many CPUs emulate slowly.
"""

from collections.abc import Iterable
from typing import Any

import torch

_MOMENTUM = 0.9
_STEP_SIZE = 0.4  # the root mean square of a step, in learning rates: about what Adam's come to
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
_ROUNDS = 4
_LEAST_SIDE = 16  # output layers are thinner, and do better under Adam


class Muon(torch.optim.Adam):
    """Orthogonalised momentum for each hidden layer's matrix, and Adam for the other parameters."""

    def __init__(
        self,
        parameters: Iterable[torch.Tensor],
        lr: float,
        precision: torch.dtype = torch.float32,
        **settings: Any,
    ) -> None:
        super().__init__(parameters, lr, **settings)
        self._precision = precision

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weights in group["params"]:
                is_hidden = weights.ndim == 2 and min(weights.shape) >= _LEAST_SIDE
                if is_hidden and weights.grad is not None:
                    self._step_matrix(weights, group["lr"])
                    weights.grad = None  # so that Adam passes it by
        super().step()

    def _step_matrix(self, weights: Any, rate: float) -> None:
        state = self.state[weights]
        if not state:  # Adam looks for a count in every state that it loads
            state.update(step=torch.tensor(0.0), momentum=torch.zeros_like(weights))
        state["step"] += 1
        state["momentum"].lerp_(weights.grad, 1 - _MOMENTUM)
        ahead = weights.grad.lerp(state["momentum"], _MOMENTUM)
        direction = orthogonalised(ahead.to(self._precision))
        weights.sub_(direction, alpha=rate * _STEP_SIZE * max(weights.shape) ** 0.5)


def orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    """The matrix with the same singular vectors, and its larger singular values all near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(_ROUNDS):
        gram = matrix @ matrix.T
        factor = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrix = torch.addmm(matrix, factor, matrix, beta=linear)
    return matrix
