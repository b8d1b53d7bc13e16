"""Muon (Jordan et al., 2024): momentum made orthogonal, so that a layer learns in all its directions at one pace."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from twinshot.baseline.devices import has_fast_bfloat16

_QUINTIC = (3.4445, -4.775, 2.0315)
_MOMENTUM = 0.9
_DECAY, _MAX_DECAY = 0.05, 1.5
_REMEMBERED_EPOCHS = 8


def orthogonalised(matrix: Tensor) -> Tensor:
    """With its singular values brought near 1, by five Newton-Schulz steps."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    linear, cubic, quintic = _QUINTIC
    result = (matrix / (matrix.norm() + 1e-12)).to(
        torch.bfloat16 if has_fast_bfloat16(matrix.device) else torch.float32
    )
    for _ in range(5):
        gram = result @ result.T
        result = torch.addmm(result, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), result, beta=linear)
    return result


class Muon(Optimizer):
    """PyTorch's own takes no convolutions, and works in bfloat16 even where that is slow."""

    def __init__(self, kernels: list[nn.Parameter], rate: float, decay: float) -> None:
        super().__init__(kernels, {"lr": rate})
        self._decay = decay

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """Update each kernel from its gradient."""
        (group,) = self.param_groups
        for kernel in group["params"]:
            if "momentum" not in self.state[kernel]:
                self.state[kernel]["momentum"] = torch.zeros_like(kernel)
            momentum = self.state[kernel]["momentum"].lerp_(kernel.grad, 1 - _MOMENTUM)
            direction = orthogonalised(kernel.grad.lerp(momentum, _MOMENTUM).flatten(1)).reshape(kernel.shape)
            kernel.mul_(1 - group["lr"] * self._decay).sub_(direction, alpha=group["lr"])


def optimisers_for(network: nn.Module, rate: float, epoch_steps: float = math.inf) -> list[Optimizer]:
    """Muon for the convolutions, and AdamW for the biases and for the layer named `last`.

    `epoch_steps` is how many steps see as many pixels as the training pairs have. A few small pictures would be
    learned by heart, so for those the weights decay faster: they forget within a few epochs.
    """
    decay = min(max(1 / (rate * _REMEMBERED_EPOCHS * epoch_steps), _DECAY), _MAX_DECAY)
    kernels: list[nn.Parameter] = []
    others: list[nn.Parameter] = []
    for name, parameter in network.named_parameters():
        (kernels if parameter.ndim == 4 and not name.startswith("last.") else others).append(parameter)
    return [Muon(kernels, rate, decay), AdamW(others, 3e-3, betas=(0.9, 0.98), weight_decay=_DECAY, fused=True)]
