"""The deep atrous guided filter of Sundar et al. (2020), second on the UDC challenge's P-OLED track.

A network of dilated convolutions restores the picture at half size. A trainable guided filter then finds the local
linear map from a guide to that result, and applies it to the guide at full size.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

_WIDTH, _GUIDE_WIDTH = 48, 16
_GROUP_DILATIONS, _BLOCKS_PER_GROUP = (1, 2, 4), 4


class _AdaptiveNorm(nn.Module):
    """A learned blend of the features with their instance normalisation."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.kept, self.normalised = nn.Parameter(torch.ones(())), nn.Parameter(torch.zeros(()))
        self.norm = nn.GroupNorm(width, width)

    def forward(self, state: Tensor) -> Tensor:
        return self.kept * state + self.normalised * self.norm(state)


def _layer(inputs: int, outputs: int, side: int = 3, dilation: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, side, padding=side // 2 * dilation, dilation=dilation, bias=False)
    return nn.Sequential(convolution, _AdaptiveNorm(outputs), nn.LeakyReLU(0.2))


def _gate(width: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(width, width // 8, 1), nn.ReLU(), nn.Conv2d(width // 8, outputs, 1), nn.Sigmoid())


class _Atrous(nn.Module):
    """Four dilations side by side, added to the input, with or without attention to channels and pixels."""

    def __init__(self, width: int, inner: int, dilation: int, *, attention: bool) -> None:
        super().__init__()
        self.branches = nn.ModuleList(_layer(width, inner // 2, dilation=dilation << power) for power in range(4))
        self.merge = nn.Sequential(nn.Conv2d(2 * inner, width, 3, padding=1, bias=False), _AdaptiveNorm(width))
        self.gates = nn.ModuleList([_gate(width, width), _gate(width, 1)] if attention else [])

    def forward(self, state: Tensor) -> Tensor:
        change = self.merge(torch.cat([branch(state) for branch in self.branches], 1))
        if self.gates:
            change = change * self.gates[0](change.mean((2, 3), keepdim=True))
            change = change * self.gates[1](change)
        return state + change


class _LowResolution(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Sequential(nn.PixelUnshuffle(2), _layer(12, _WIDTH))
        self.groups = nn.ModuleList(
            nn.Sequential(*(_Atrous(_WIDTH, _WIDTH, dilation, attention=True) for _ in range(_BLOCKS_PER_GROUP)))
            for dilation in _GROUP_DILATIONS
        )
        depths = len(self.groups) + 1
        self.weigh = nn.Conv2d(depths * _WIDTH, depths, 3, padding=1)
        self.last = nn.Sequential(_layer(_WIDTH, _WIDTH), nn.Conv2d(_WIDTH, 12, 1), nn.PixelShuffle(2))

    def forward(self, picture: Tensor) -> Tensor:
        states = [self.first(picture)]
        for group in self.groups:
            states.append(group(states[-1]))
        weights = self.weigh(torch.cat(states, 1)).split(1, 1)
        return picture + self.last(sum(weight * state for weight, state in zip(weights, states, strict=True)))


class DAGF(nn.Module):
    """A network at low resolution, whose result a guided filter brings to full size."""

    channels_last, batch_size, restore_in_patches = True, 2, True

    def __init__(self) -> None:
        super().__init__()
        self.low_resolution = _LowResolution()
        self.guide = _Atrous(3, _GUIDE_WIDTH, 1, attention=False)
        self.slope = nn.Sequential(_layer(6, 32, 1), _layer(32, 32, 1), nn.Conv2d(32, 3, 1))

    def forward(self, picture: Tensor) -> Tensor:
        """Restore (N, 3, H, W) RGB with white at 1."""

        def mean(values: Tensor) -> Tensor:
            return functional.avg_pool2d(values, 3, 1, 1, count_include_pad=False)

        whole = 2 * picture - 1
        small = functional.avg_pool2d(whole, 2)
        guide, wanted = self.guide(small), self.low_resolution(small)
        guide_mean, wanted_mean = mean(guide), mean(wanted)
        moments = mean(guide * wanted) - guide_mean * wanted_mean, mean(guide * guide) - guide_mean**2
        slope = 1 + self.slope(torch.cat(moments, 1)).float()
        slope, offset = (
            functional.interpolate(term, whole.shape[2:], mode="bilinear")
            for term in (slope, wanted_mean - slope * guide_mean)
        )
        return (slope * self.guide(whole) + offset + 1) / 2
