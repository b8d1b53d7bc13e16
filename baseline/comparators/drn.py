"""The shade-corrected dense residual network of Pan and Li (2020), first on the UDC T-OLED track.

A learned gain for each pixel of the frame evens out the panel's shading, so each patch must know its place.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from twinshot.baseline.comparators.network import PatchNetwork
from twinshot.baseline.pairs import TrainingSet
from twinshot.baseline.patches import PatchSampler, channels_first
from twinshot.baseline.restorer import Stage
from twinshot.baseline.tiles import CropRestorer
from twinshot.core.images import read_image, shrink, with_bits

_WIDTH, _GROWTH, _LAYERS, _BLOCKS, _GROUPS = 32, 16, 3, 2, 2
_LONGEST_SIDE = 2048  # Of the gains, as of the challenge's frames.
_GAINS = "network.log_gains"


class _DenseBlock(nn.Module):
    """Each layer sees the results of all before it."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Conv2d(_WIDTH + n * _GROWTH, _GROWTH, 3, padding=1) for n in range(_LAYERS))
        self.merge = nn.Conv2d(_WIDTH + _LAYERS * _GROWTH, _WIDTH, 1)

    def forward(self, state: Tensor) -> Tensor:
        gathered = state
        for layer in self.layers:
            gathered = torch.cat([gathered, functional.leaky_relu(layer(gathered), 0.2)], 1)
        return state + self.merge(gathered)


class _Network(nn.Module):
    """From three colours and the two planes of `_with_places`, the three colours."""

    channels_last = True

    def __init__(self) -> None:
        super().__init__()
        self.log_gains = nn.Parameter(torch.zeros(1, 3, 1, 1))
        self.first = nn.Conv2d(3, _WIDTH, 3, padding=1)
        self.groups = nn.ModuleList(
            nn.Sequential(*(_DenseBlock() for _ in range(_BLOCKS)), nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1))
            for _ in range(_GROUPS)
        )
        self.last = nn.Conv2d(_WIDTH, 3, 3, padding=1)

    def forward(self, planes: Tensor) -> Tensor:
        places = 2 * planes[:, 3:].permute(0, 2, 3, 1) - 1
        # All patches as one tall picture, so that the gains are not copied for each.
        found = functional.grid_sample(
            self.log_gains, places.flatten(0, 1)[None], padding_mode="border", align_corners=False
        )
        evened = planes[:, :3] * found[0].unflatten(1, places.shape[:2]).transpose(0, 1).exp()
        state = self.first((evened - 0.5).contiguous(memory_format=torch.channels_last))
        for group in self.groups:
            state = state + group(state)
        return evened + self.last(state).float() / 4


def _with_places(pixels: np.ndarray) -> np.ndarray:
    """(height, width, 5) uint16: the colours, and each pixel's x and y as a share of the frame."""
    result = np.empty((*pixels.shape[:2], 5), np.uint16)
    rows, columns = (((np.arange(side) + 0.5) * 65535 / side).round() for side in pixels.shape[:2])
    result[..., :3], result[..., 3], result[..., 4] = with_bits(pixels, 16), columns, rows[:, None]
    return result


class ShadeCorrectedDRN(PatchNetwork):
    """The gains have the size of the first training frame. They are stretched over a frame of another size."""

    network: _Network

    def __init__(self) -> None:
        super().__init__("drn", _Network())

    def _resize_gains(self, size: tuple[int, ...]) -> None:
        self.network.log_gains = nn.Parameter(functional.interpolate(self.network.log_gains.detach(), size))

    def shape_for(self, pairs: TrainingSet) -> None:
        """Make a gain for each pixel."""
        self._resize_gains(shrink(read_image(pairs.pairs[0].target), _LONGEST_SIDE).shape[:2])

    def load_state_dict(self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False) -> Any:
        """Load weights, with gains of any size."""
        if _GAINS in state_dict:
            self._resize_gains(tuple(state_dict[_GAINS].shape[2:]))
        return super().load_state_dict(state_dict, strict, assign)

    def stages(self, pairs: TrainingSet) -> list[Stage]:
        """One stage, on patches that carry their places."""
        patches = PatchSampler(pairs, lambda degraded: channels_first(_with_places(degraded)))
        return [self.stage("network", 1, self.network, patches, self.errors)]

    def crop_restorer(self, degraded: np.ndarray) -> CropRestorer:
        """Restore each part with the gains of its place."""
        return super().crop_restorer(_with_places(degraded))
