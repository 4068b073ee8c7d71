"""The Muon optimiser in float32. PyTorch's works in bfloat16, which is slow on a CPU without those instructions."""

from collections.abc import Iterable

import torch
from torch import Tensor

NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)
UPDATE_RMS = 0.2  # matches AdamW's, so that both optimisers can use one learning rate


class Float32Muon(torch.optim.Optimizer):
    """`torch.optim.Muon` with Nesterov momentum and `adjust_lr_fn="match_rms_adamw"`. The arguments are the same."""

    def __init__(
        self, matrices: Iterable[Tensor], *, weight_decay: float, momentum: float, ns_steps: int, lr: float = 1e-3
    ) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay, "momentum": momentum, "ns_steps": ns_steps})

    @torch.no_grad()
    def step(self) -> None:
        """Update every matrix from its gradient."""
        for group in self.param_groups:
            for matrix in group["params"]:
                state = self.state[matrix]
                if not state:
                    state["momentum_buffer"] = torch.zeros_like(matrix)
                velocity = state["momentum_buffer"].lerp_(matrix.grad, 1 - group["momentum"])
                update = _orthogonalise_matrix(matrix.grad.lerp(velocity, group["momentum"]), group["ns_steps"])
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.sub_(update, alpha=group["lr"] * UPDATE_RMS * max(matrix.shape) ** 0.5)


def _orthogonalise_matrix(matrix: Tensor, step_count: int) -> Tensor:
    """Move the singular values of `matrix` toward 1 with `step_count` Newton–Schulz iterations."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalise_matrix(matrix.T, step_count).T
    linear, cubic, quintic = NEWTON_SCHULZ_COEFFICIENTS
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(step_count):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix
