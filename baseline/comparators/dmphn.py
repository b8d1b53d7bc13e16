"""The deep multi-patch hierarchical network of Das and Dutta (2020), an entry in the NTIRE 2020 dehazing challenge.

Three encoder-decoders see the picture in four parts, in two, and whole. Each hands its features and its picture up.
"""

import torch
from torch import Tensor, nn

_ACROSS, _DOWN = 3, 2


class _Residual(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__(nn.Conv2d(width, width, 3, padding=1), nn.ReLU(), nn.Conv2d(width, width, 3, padding=1))

    def forward(self, state: Tensor) -> Tensor:
        return state + super().forward(state)


def _encoder() -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, width, stride in ((3, 32, 1), (32, 64, 2), (64, 128, 2)):
        layers += [nn.Conv2d(inputs, width, 3, stride, 1), _Residual(width), _Residual(width)]
    return nn.Sequential(*layers)


def _decoder() -> nn.Module:
    layers: list[nn.Module] = []
    for width in (128, 64, 32):
        onward = nn.ConvTranspose2d(width, width // 2, 4, 2, 1) if width > 32 else nn.Conv2d(width, 3, 3, padding=1)
        layers += [_Residual(width), _Residual(width), onward]
    return nn.Sequential(*layers)


def _cut(batch: Tensor, axis: int) -> Tensor:
    """The two halves of each picture, as a batch twice as long."""
    return torch.cat(batch.chunk(2, axis))


def _join(batch: Tensor, axis: int) -> Tensor:
    return torch.cat(batch.chunk(2), axis)


class DMPHN(nn.Module):
    """Three encoders and decoders, on quarters, halves and the whole picture."""

    channels_last, batch_size, learning_rate = True, 2, 3e-4

    def __init__(self) -> None:
        super().__init__()
        self.encode_quarters, self.encode_halves, self.encode_whole = (_encoder() for _ in range(3))
        self.decode_quarters, self.decode_halves, self.decode_whole = (_decoder() for _ in range(3))

    def forward(self, picture: Tensor) -> Tensor:
        """Restore (N, 3, H, W) RGB with white at 1."""
        whole = picture - 0.5
        halves = _cut(whole, _DOWN)
        features = _join(self.encode_quarters(_cut(halves, _ACROSS)), _ACROSS)
        features = _join(features + self.encode_halves(halves + self.decode_quarters(features)), _DOWN)
        features = features + self.encode_whole(whole + self.decode_halves(features))
        return self.decode_whole(features).float() + 0.5
