"""A plain U-Net (Ronneberger et al., 2015) of half a million weights, which predicts the change to its input."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

_WIDTHS = (16, 32, 64, 128)


def _block(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1), nn.ReLU(), nn.Conv2d(outputs, outputs, 3, padding=1), nn.ReLU()
    )


class UNet(nn.Module):
    """Four levels of 16 to 128 channels."""

    channels_last = True

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(_block(fine, coarse) for fine, coarse in pairwise((3, *_WIDTHS)))
        steps = list(pairwise(reversed(_WIDTHS)))
        self.enlarge = nn.ModuleList(nn.ConvTranspose2d(coarse, fine, 2, 2) for coarse, fine in steps)
        self.up = nn.ModuleList(_block(2 * fine, fine) for _, fine in steps)
        self.last = nn.Conv2d(_WIDTHS[0], 3, 1)

    def forward(self, picture: Tensor) -> Tensor:
        """Restore (N, 3, H, W) RGB with white at 1."""
        skips: list[Tensor] = []
        for block in self.down:
            skips.append(block(functional.max_pool2d(skips[-1], 2) if skips else picture - 0.5))
        state = skips.pop()
        for enlarge, block in zip(self.enlarge, self.up, strict=True):
            state = block(torch.cat([enlarge(state), skips.pop()], 1))
        return picture + self.last(state)
