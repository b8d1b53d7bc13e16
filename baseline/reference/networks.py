"""The reference's networks: a coarse U-Net for veil, colour and shading, and a fine one that deblurs and denoises."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from twinshot.baseline.devices import mixed_precision
from twinshot.baseline.reference.cells import CellStatistics, Correction
from twinshot.baseline.restorer import padded

MARGIN = 32
"""The fine network sees nothing beyond this many pixels, so tiles with this margin join exactly."""
_WIDTHS = (32, 48, 64, 96)
_FEATURES = 23
_HALF_WIDTH, _QUARTER_WIDTH = 32, 48


class Residual(nn.Module):
    """Two 3×3 convolutions, added to their input."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = (nn.Conv2d(width, width, 3, padding=1) for _ in range(2))

    def forward(self, state: Tensor) -> Tensor:
        """The shape, (N, width, H, W), stays the same."""
        return state + self.second(functional.silu(self.first(state)))


def zero_convolution(inputs: int, outputs: int, side: int) -> nn.Conv2d:
    """A last layer that begins at zero, so that an untrained network changes nothing."""
    layer = nn.Conv2d(inputs, outputs, side, padding=side // 2)
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def enlarged(small: Tensor, like: Tensor) -> Tensor:
    """A batch resized bilinearly to the height and width of `like`."""
    return functional.interpolate(small, like.shape[-2:], mode="bilinear")


def smoothed(batch: Tensor, side: int) -> Tensor:
    """A batch blurred over about `side` cells."""
    return enlarged(functional.avg_pool2d(batch, side, ceil_mode=True), batch)


def positions(rows: int, columns: int) -> Tensor:
    """Height in the frame, and distance from the middle column."""
    return torch.stack(torch.meshgrid(torch.linspace(-1, 1, rows), torch.linspace(-1, 1, columns) ** 2, indexing="ij"))


def places(rows: int, columns: int) -> Tensor:
    """Each cell's x and y, as (2, rows, columns). The frame's edges are at -1 and 1."""
    down, across = ((2 * torch.arange(side) + 1) / side - 1 for side in (rows, columns))
    return torch.stack(torch.meshgrid(across, down, indexing="xy"))


class Guide(NamedTuple):
    """What a pretrained encoder sees in the frame around a crop of cells."""

    features: Tensor
    """(height, width, channels), over the whole frame."""
    places: Tensor
    """The crop's part of `places`."""


class _GuideReader(nn.Module):
    """Narrows the features, and samples them at every second cell, for the way down and the way up."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.narrow = nn.Conv2d(channels, _WIDTHS[1], 1)
        self.down, self.up = (nn.Conv2d(_WIDTHS[1], _WIDTHS[1], 1) for _ in range(2))

    def forward(self, guides: Sequence[Guide]) -> tuple[Tensor, Tensor]:
        device, sampled = self.narrow.weight.device, []
        for features, at in guides:  # One at a time, since frames differ in shape.
            narrowed = self.narrow(features.to(device).float().permute(2, 0, 1)[None]).float()
            grid = functional.avg_pool2d(at[None], 2, ceil_mode=True).permute(0, 2, 3, 1).to(device)
            sampled.append(functional.grid_sample(narrowed, grid, padding_mode="border", align_corners=False))
        batch = torch.cat(sampled).contiguous(memory_format=torch.channels_last)
        return self.down(batch), self.up(batch)


class CoarseNetwork(nn.Module):
    """A U-Net over the grid of cells. With `guide_channels`, it also reads a `Guide` for each picture."""

    def __init__(self, guide_channels: int = 0) -> None:
        super().__init__()
        steps = list(pairwise(_WIDTHS))
        self.first = nn.Sequential(nn.Conv2d(_FEATURES, _WIDTHS[0], 3, padding=1), Residual(_WIDTHS[0]))
        self.down = nn.ModuleList(nn.Sequential(nn.Conv2d(a, b, 3, 2, 1), Residual(b)) for a, b in steps)
        self.overall = nn.Conv2d(_WIDTHS[-1], _WIDTHS[-1], 1)
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in reversed(steps))
        self.up = nn.ModuleList(nn.Conv2d(a, a, 3, padding=1) for a, _ in reversed(steps))
        self.last = zero_convolution(_WIDTHS[0], 5 * 3, 1)
        self.reader = _GuideReader(guide_channels) if guide_channels else None

    def forward(self, seen: CellStatistics, position: Tensor, reach: float, guides: Sequence[Guide] = ()) -> Correction:
        """For a batch. `reach`, from 0 to 1, scales the changes to the size of the errors that there are to remove."""
        mean = seen.mean.contiguous(memory_format=torch.channels_last)
        near, wide = smoothed(mean, 2), smoothed(mean, 6)
        with mixed_precision(self, mean.device):
            skips = [self.first(_features(seen, mean - wide, position))]
            early, late = self.reader(guides) if self.reader else (None, None)
            for halve, block in cast(Sequence[nn.Sequential], self.down):
                state = halve(skips[-1])
                skips.append(block(state + early if early is not None and len(skips) == 1 else state))
            state = skips.pop()
            state = state + self.overall(functional.silu(state).mean((2, 3), keepdim=True))
            for narrow, up in zip(self.narrow, self.up, strict=True):
                skip = skips.pop()
                state = skip + enlarged(narrow(state), skip)
                state = state + late if late is not None and len(skips) == 1 else state
                state = state + functional.silu(up(state))
            changes = self.last(state)
        changes = (changes.float() * reach).contiguous()
        shift, near_more, wide_more, fine_more, log_gain = changes.unflatten(1, (5, 3)).unbind(1)
        gain = log_gain.clamp(-6, 4).exp()
        contrast = (1 + near_more) * (mean - near) + (1 + wide_more) * (near - wide)
        return Correction(wide + shift / 2 + gain * contrast, gain * (1 + fine_more), gain)

    @torch.no_grad()
    def correct(self, summary: Tensor, reach: float, views: Sequence[Tensor] = ()) -> Tensor:
        """A whole picture's `Correction`, stacked: the mean of that for the picture and that for its mirror image.

        `views` are the features for those two, each the right way round.
        """
        at = places(*summary.shape[2:])
        guides = [Guide(*both) for both in zip(views, (at, at.flip(-1)), strict=False)]
        device = self.last.weight.device
        cells, position = torch.stack([summary, summary.flip(-1)], 1), positions(*summary.shape[2:])
        both = self(CellStatistics(*cells.to(device)), position.to(device).expand(2, -1, -1, -1), reach, guides)
        straight, mirrored = torch.stack(both, 1).cpu()
        return (straight + mirrored.flip(-1)) / 2


def _features(seen: CellStatistics, contrast: Tensor, position: Tensor) -> Tensor:
    """Each near unit size. Haze leaves only faint contrast and colour, so those are also given magnified."""

    def colour(values: Tensor) -> Tensor:
        return values - values.mean(1, keepdim=True)

    spread = (smoothed(contrast**2 + seen.rest_rest, 4).mean(1, keepdim=True) + 2e-5).sqrt()
    features = [
        4 * seen.mean - 2,
        4 * seen.darkest - 2,
        (seen.fine_fine + 1e-6).log() / 2 + 4.5,
        (seen.rest_rest + 1e-6).log() / 2 + 4,
        (contrast + 2 * colour(contrast)) / spread,
        0.7 * (40 * colour(seen.mean)).asinh(),
        4 * colour((seen.rest_rest + 1e-5).log()),
        position,
    ]
    return torch.cat(features, 1).contiguous(memory_format=torch.channels_last)


class FineNetwork(nn.Module):
    """It folds 2×2 pixels into channels, twice. Like a wavelet transform that loses nothing, and it is cheap."""

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Conv2d(3, _HALF_WIDTH, 6, 2, 2)
        self.down = nn.Conv2d(_HALF_WIDTH, _QUARTER_WIDTH, 2, 2)
        self.context = nn.Conv2d(4, _QUARTER_WIDTH, 3, padding=1)
        self.middle = nn.Sequential(Residual(_QUARTER_WIDTH), Residual(_QUARTER_WIDTH))
        self.up = nn.ConvTranspose2d(_QUARTER_WIDTH, _HALF_WIDTH, 2, 2)
        self.mix = nn.Conv2d(_HALF_WIDTH, _HALF_WIDTH, 1)
        self.last = zero_convolution(_HALF_WIDTH, 4 * 3, 3)

    def forward(self, draft: Tensor, unit: float) -> Tensor:
        """From a batch of three colours and the logarithm of the gain that they were given, the three colours.

        `unit` is the size of the errors to expect. Working in it keeps faint detail clear of bfloat16's rounding.
        """
        whole = padded(draft, 4)
        colours, small = whole[:, :3].contiguous(memory_format=torch.channels_last), functional.avg_pool2d(whole, 4)
        detail = (colours - enlarged(small[:, :3], colours)).div_(2 * unit)
        with mixed_precision(self, draft.device):
            half = self.first(detail)
            context = self.context(torch.cat([4 * small[:, :3] - 1.6, small[:, 3:]], 1))
            quarter = self.middle(self.down(functional.silu(half)) + context)
            half = half + self.mix(functional.silu(half + self.up(quarter)))
            change = functional.pixel_shuffle(self.last(half), 2)
        return colours.add(change.float(), alpha=unit)[..., : draft.shape[2], : draft.shape[3]]
