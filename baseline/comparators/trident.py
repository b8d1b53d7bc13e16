"""The Trident Dehazing Network of Liu et al. (2020), which the viewers ranked first on NH-HAZE.

Three branches give the coarse picture, its detail and the haze's density. A deformable convolution joins them.
"""

from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from twinshot.baseline.comparators.backbone import DEFAULT_BACKBONE, Backbone
from twinshot.baseline.comparators.deformable import DeformableConvolution
from twinshot.baseline.comparators.network import PatchNetwork
from twinshot.baseline.restorer import padded

_DECODER = ((512, 256), (256, 128), (128, 256), (64, 128), (32, 16))  # Each block's added and resulting channels.
_DENSITY_WIDTHS = (8, 16, 32, 64, 64, 64)
_DETAIL_WIDTH, _DETAIL_OUTPUTS, _DENSITY_OUTPUTS = 16, 13, 3


def _deformable(inputs: int, outputs: int, side: int) -> nn.Module:
    return nn.Sequential(nn.BatchNorm2d(inputs), nn.ReLU(), DeformableConvolution(inputs, outputs, side))


def _normalised(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs))


class _Upsampling(nn.Module):
    def __init__(self, inputs: int, added: int, outputs: int) -> None:
        super().__init__()
        self.grow, self.merge = _deformable(inputs, added, 3), _deformable(inputs + added, outputs, 1)

    def forward(self, state: Tensor) -> Tensor:
        return functional.interpolate(self.merge(torch.cat([state, self.grow(state)], 1)), scale_factor=2)


class _Coarse(nn.Module):
    def __init__(self, backbone: str) -> None:
        super().__init__()
        self.backbone = Backbone(backbone, (8, 16, 32))
        eighth, sixteenth, deepest = self.backbone.widths
        self.skips = nn.ModuleList(nn.InstanceNorm2d(width, affine=True) for width in (sixteenth, eighth))
        before = (deepest, *(outputs for _, outputs in _DECODER[:-1]))
        self.blocks = nn.ModuleList(
            _Upsampling(inputs + skipped, *widths)
            for inputs, skipped, widths in zip(before, (0, sixteenth, eighth, 0, 0), _DECODER, strict=True)
        )

    def forward(self, picture: Tensor) -> Tensor:
        *maps, state = self.backbone(picture)
        for number, block in enumerate(self.blocks):
            state = block(state)
            if maps:
                state = torch.cat([state, self.skips[number](maps.pop())], 1)
        return state


class _WideActivation(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential(_normalised(width, 4 * width), nn.ReLU(), _normalised(4 * width, width))

    def forward(self, state: Tensor) -> Tensor:
        return state + 0.2 * self.body(state)


def _detail_branch() -> nn.Module:
    width, folded = _DETAIL_WIDTH, 16 * _DETAIL_WIDTH
    return nn.Sequential(
        _normalised(3, width),
        nn.PixelUnshuffle(4),
        _normalised(folded, width),
        *(_WideActivation(width) for _ in range(3)),
        nn.Conv2d(width, folded, 3, padding=1),
        nn.PixelShuffle(4),
        nn.BatchNorm2d(width),
        nn.Conv2d(width, _DETAIL_OUTPUTS, 3, padding=1),
    )


class _Density(nn.Module):
    """A U-Net as in pix2pix, of six levels."""

    def __init__(self) -> None:
        super().__init__()
        first, *_, deepest = _DENSITY_WIDTHS
        self.down = nn.ModuleList([nn.Conv2d(3, first, 4, 2, 1)])
        for inputs, outputs in pairwise(_DENSITY_WIDTHS):
            norm = nn.BatchNorm2d(outputs) if len(self.down) < len(_DENSITY_WIDTHS) - 1 else nn.Identity()
            self.down.append(nn.Sequential(nn.LeakyReLU(0.2), nn.Conv2d(inputs, outputs, 4, 2, 1), norm))
        skipped = _DENSITY_WIDTHS[-2::-1]
        self.up = nn.ModuleList(
            nn.Sequential(nn.ReLU(), nn.ConvTranspose2d(inputs, outputs, 4, 2, 1), nn.BatchNorm2d(outputs))
            for inputs, outputs in zip((deepest, *(2 * width for width in skipped)), (*skipped, 2 * first), strict=True)
        )
        self.last = nn.Conv2d(2 * first, _DENSITY_OUTPUTS, 3, padding=1)

    def forward(self, state: Tensor) -> Tensor:
        skips = []
        for block in self.down:
            skips.append(state := block(state))
        skips.pop()
        for block in self.up:
            state = torch.cat([block(state), skips.pop()], 1) if skips else block(state)
        return self.last(state)


class _Network(nn.Module):
    channels_last = True

    def __init__(self, backbone: str) -> None:
        super().__init__()
        self.coarse, self.detail, self.density = _Coarse(backbone), _detail_branch(), _Density()
        self.last = _deformable(_DECODER[-1][1] + _DETAIL_OUTPUTS + _DENSITY_OUTPUTS, 3, 3)

    @property
    def slow_weights(self) -> list[nn.Parameter]:
        offsets = (part.shifts for part in self.modules() if isinstance(part, DeformableConvolution))
        return [weight for part in (self.coarse.backbone, *offsets) for weight in part.parameters()]

    def forward(self, picture: Tensor) -> Tensor:
        whole = padded(picture, 64)
        joined = torch.cat([self.coarse(whole), self.detail(whole - 0.5), self.density(whole - 0.5)], 1)
        return (0.5 + self.last(joined) / 4)[..., : picture.shape[2], : picture.shape[3]]


class Trident(PatchNetwork):
    """`backbone` is the name of a network in timm. The published one is dpn92."""

    network: _Network

    def __init__(self, backbone: str = DEFAULT_BACKBONE) -> None:
        super().__init__("trident", _Network(backbone))

    def load_pretrained(self, folder: Path | None) -> None:
        """Give the backbone its ImageNet weights."""
        self.network.coarse.backbone.load_pretrained(folder)

    def errors(self, degraded: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
        """L1 of the pixels and of their spectrum, and the BReLU loss, which is for values outside 0 to 1."""
        result = self(degraded)
        difference, outside = result - target, result - result.clamp(0, 1)
        spectrum = torch.view_as_real(torch.fft.rfft2(difference, norm="ortho"))
        loss = difference.abs().mean() + spectrum.abs().mean() + outside.abs().log1p().mean()
        return loss, difference.square().mean()
