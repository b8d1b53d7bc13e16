"""The model of weights in format 1, which releases hold. It restores, and is no longer trained.

A U-Net over the cells predicts new means, and gains for three bands of detail: across, down, and the rest.
"""

from itertools import pairwise

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from twinshot.baseline.reference.networks import enlarged, positions
from twinshot.baseline.restorer import Restorer
from twinshot.baseline.tiles import CropRestorer, to_planes

_WIDTHS = (24, 40, 64, 80)
_GRID = 100
_SAMPLES = 8
_SECOND_DIFFERENCE = np.array([[-0.25, 0.5, -0.25]], np.float32)


def _block(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, 1), nn.SiLU(), nn.Conv2d(outputs, outputs, 3, 1, 1), nn.SiLU()
    )


class Format1Model(Restorer):
    """The reference model of twinshot's first releases."""

    def __init__(self) -> None:
        super().__init__()
        steps = list(pairwise(_WIDTHS))
        self.first = _block(4 * 3 + 2, _WIDTHS[0])
        self.down = nn.ModuleList(_block(fine, coarse, 2) for fine, coarse in steps)
        self.overall = nn.Conv2d(_WIDTHS[-1], _WIDTHS[-1], 1)
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in reversed(steps))
        self.up = nn.ModuleList(nn.Conv2d(fine, fine, 3, 1, 1) for fine, _ in reversed(steps))
        self.last = nn.Conv2d(_WIDTHS[0], 4 * 3, 1)

    def forward(self, cells: Tensor, position: Tensor) -> Tensor:
        """The new means and the three gains."""
        means, darkest, across, down, rest = cells.unbind(1)
        contrast = (torch.log(power + 1e-6) / 4 + 2 for power in (across + down, rest))
        skips = [self.first(torch.cat([4 * means - 2, 4 * darkest - 2, *contrast, position], 1))]
        for block in self.down:
            skips.append(block(skips[-1]))
        state = skips.pop()
        state = state + self.overall(state.mean((2, 3), keepdim=True))
        for narrow, up in zip(self.narrow, self.up, strict=True):
            skip = skips.pop()
            state = skip + enlarged(narrow(state), skip)
            state = state + functional.silu(up(state))
        shift, across, down, rest = self.last(state).unflatten(1, (4, 3)).unbind(1)
        gain = torch.exp(rest.clamp(-6, 5))
        return torch.stack([means * gain.sqrt() + shift / 2, gain * (1 + across), gain * (1 + down), gain], 1)

    @torch.no_grad()
    def crop_restorer(self, degraded: np.ndarray) -> CropRestorer:
        """Restore the whole picture at once."""
        cells = torch.from_numpy(_summarise(degraded))
        position = positions(*cells.shape[2:]).expand(2, -1, -1, -1)
        straight, mirrored = self(torch.stack([cells, cells.flip(-1)]).to(self.device), position.to(self.device)).cpu()
        predicted = ((straight + mirrored.flip(-1)) / 2).transpose(0, 1).contiguous().numpy()
        planes, size = to_planes(degraded), degraded.shape[1::-1]
        for plane, old, (new, across, down, rest) in zip(planes, cells[0].numpy(), predicted, strict=True):
            result = (plane - cv2.resize(old, size)) * cv2.resize(rest, size) + cv2.resize(new, size)
            for gain, kernel in ((across, _SECOND_DIFFERENCE), (down, _SECOND_DIFFERENCE.T)):
                band = cv2.filter2D(plane, -1, kernel, borderType=cv2.BORDER_REPLICATE)
                result += cv2.resize(gain - rest, size) * band
            plane[:] = result
        return lambda crop: planes[:, *crop]


def _summarise(pixels: np.ndarray) -> np.ndarray:
    """(5, 3, rows, columns): each cell's mean, its minimum, and the power of each band."""
    height, width = pixels.shape[:2]
    cell = max(max(width, height) / _GRID, 4)
    grid, per_cell = (max(round(width / cell), 2), max(round(height / cell), 2)), min(int(cell), _SAMPLES)
    scale = np.float32(1 / np.iinfo(pixels.dtype).max)
    x, y = (
        ((np.arange(cells * per_cell) + 0.5) * side / (cells * per_cell)).astype(int)
        for cells, side in zip(grid, (width, height), strict=True)
    )

    def at(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        return pixels.take(rows, axis=0, mode="clip").take(columns, axis=1, mode="clip") * scale

    values = at(y, x)
    across = values / 2 - (at(y, x - 1) + at(y, x + 1)) / 4
    down = values / 2 - (at(y - 1, x) + at(y + 1, x)) / 4
    means = cv2.resize(values, grid, interpolation=cv2.INTER_AREA)
    rest = values - cv2.resize(means, values.shape[1::-1]) - across - down
    darkest = cv2.erode(values, np.ones((per_cell, per_cell), np.uint8))
    powers = (cv2.resize(band * band, grid, interpolation=cv2.INTER_AREA) for band in (across, down, rest))
    terms = [means, darkest[per_cell // 2 :: per_cell, per_cell // 2 :: per_cell], *powers]
    return np.ascontiguousarray(np.stack(terms).transpose(0, 3, 1, 2))
