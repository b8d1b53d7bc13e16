"""The pyramidal dilated convolutional RestoreNet of Hrishikesh et al. (2020), first on the UDC P-OLED track.

An encoder-decoder works on the picture's wavelet bands, with a pyramid of dilated convolutions at each scale.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

_WIDTH = 48
_DILATIONS = (3, 2, 1)
_SIGNS = torch.tensor([[1.0, 1], [1, -1]])
_HAAR = (torch.kron(_SIGNS, _SIGNS) / 2).view(4, 1, 2, 2).repeat(3, 1, 1, 1)


def haar(picture: Tensor) -> Tensor:
    """Four orthonormal bands for each colour, at half the size."""
    return functional.conv2d(picture, _HAAR.to(picture), stride=2, groups=3)


def inverse_haar(bands: Tensor) -> Tensor:
    """The inverse of `haar`."""
    return functional.conv_transpose2d(bands, _HAAR.to(bands), stride=2, groups=3)


class _Pyramid(nn.Module):
    """Convolutions of falling dilation: the wide ones gather context, and the narrow ones fill their gaps."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation) for dilation in _DILATIONS
        )
        self.merge = nn.Sequential(nn.Conv2d(2 * width, width, 1), nn.ReLU(), nn.Conv2d(width, width, 3, padding=1))

    def forward(self, state: Tensor) -> Tensor:
        gathered = state
        for layer in self.layers:
            gathered = functional.relu(layer(gathered))
        return state + 0.1 * self.merge(torch.cat([state, gathered], 1))


class PDCRN(nn.Module):
    """An encoder and a decoder on wavelet bands, with pyramids of dilated convolutions."""

    channels_last = True

    def __init__(self) -> None:
        super().__init__()
        narrow, middle, wide = _WIDTH, 2 * _WIDTH, 4 * _WIDTH
        self.body = nn.Sequential(
            nn.PixelUnshuffle(2),
            nn.Conv2d(48, narrow, 5, padding=2),
            nn.Conv2d(narrow, narrow, 3, padding=1),
            _Pyramid(narrow),
            nn.Conv2d(narrow, middle, 5, 2, 2),
            _Pyramid(middle),
            nn.Conv2d(middle, wide, 5, 2, 2),
            _Pyramid(wide),
            _Pyramid(wide),
            nn.ConvTranspose2d(wide, middle, 4, 2, 1),
            _Pyramid(middle),
            nn.ConvTranspose2d(middle, narrow, 4, 2, 1),
            _Pyramid(narrow),
            nn.PixelShuffle(2),
            nn.Conv2d(narrow // 4, 12, 3, padding=1),
        )

    def forward(self, picture: Tensor) -> Tensor:
        """Restore (N, 3, H, W) RGB with white at 1."""
        return picture + inverse_haar(self.body(haar(picture - 0.5)))
