"""Muon (Jordan et al., 2024) for the convolutions and AdamW for the rest."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

_MOMENTUM = 0.9


class MuonAdamW(torch.optim.AdamW):
    """torch's own Muon takes no convolutions. Updates are scaled so that one learning rate serves both."""

    def __init__(self, network: nn.Module, rate: float, precision: torch.dtype) -> None:
        kernels: list[Tensor] = []
        rest: list[Tensor] = []
        for name, parameter in network.named_parameters():
            (kernels if parameter.ndim >= 4 and "head" not in name else rest).append(parameter)
        groups: list[dict[str, Any]] = [{"params": kernels, "weight_decay": 0.05}, {"params": rest}]
        super().__init__(groups, lr=rate, betas=(0.9, 0.98), weight_decay=0, foreach=True)
        self.precision = precision

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = closure() if closure else None
        group = self.param_groups[0]
        with torch.no_grad():
            for kernel in group["params"]:
                momentum = self.state[kernel].setdefault("momentum", torch.zeros_like(kernel))
                self.state[kernel].setdefault("step", torch.zeros(()))
                momentum.lerp_(kernel.grad, 1 - _MOMENTUM)
                update = _orthogonalised(kernel.grad.lerp(momentum, _MOMENTUM).flatten(1).to(self.precision))
                kernel.mul_(1 - group["lr"] * group["weight_decay"])
                kernel.sub_(update.reshape(kernel.shape), alpha=group["lr"] * 0.2 * max(update.shape) ** 0.5)
                kernel.grad = None
        super().step()
        return loss


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring every singular value near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    x = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x
