"""The reference model: a small U-Net over the grid of cells."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from twinshot.baseline.cells import BAND_PAIRS, BANDS, compose, summarise
from twinshot.core.errors import TwinshotError
from twinshot.core.files import replacing

_WIDTHS = (24, 40, 64, 80)
_IDENTITY = {"twinshot_format": "1"}
_INPUT_TERMS = 2 + len(BAND_PAIRS)


def _block(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, 1), nn.SiLU(), nn.Conv2d(outputs, outputs, 3, 1, 1), nn.SiLU()
    )


class ReferenceModel(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        steps = list(pairwise(_WIDTHS))
        self.first = _block(4 * 3 + 2, _WIDTHS[0])
        self.down = nn.ModuleList(_block(fine, coarse, 2) for fine, coarse in steps)
        self.overall = nn.Conv2d(_WIDTHS[-1], _WIDTHS[-1], 1)
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in reversed(steps))
        self.up = nn.ModuleList(nn.Conv2d(fine, fine, 3, 1, 1) for fine, _ in reversed(steps))
        self.last = nn.Conv2d(_WIDTHS[0], (1 + BANDS) * 3, 1)
        # Untrained, it returns its input.
        for parameter in self.last.parameters():
            nn.init.zeros_(parameter)

    def forward(self, cells: Tensor, position: Tensor) -> tuple[Tensor, Tensor]:
        """New means and gains, for a batch of `summarise`d cells and their `positions`."""
        means, darkest, across, down, rest = cells[:, :5].unbind(1)
        contrast = (torch.log(power + 1e-6) / 4 + 2 for power in (across + down, rest))
        features = torch.cat([4 * means - 2, 4 * darkest - 2, *contrast, position], 1)
        skips = [self.first(features.contiguous(memory_format=torch.channels_last))]
        for block in self.down:
            skips.append(block(skips[-1]))
        state = skips.pop()
        state = state + self.overall(state.mean((2, 3), keepdim=True))
        for narrow, up in zip(self.narrow, self.up, strict=True):
            skip = skips.pop()
            state = skip + functional.interpolate(narrow(state), skip.shape[2:], mode="bilinear")
            state = state + functional.silu(up(state))
        shift, across, down, rest = self.last(state).unflatten(1, (1 + BANDS, 3)).unbind(1)
        gain = torch.exp(rest.clamp(-6, 5))
        return means * gain.sqrt() + shift / 2, torch.stack([gain * (1 + across), gain * (1 + down), gain], 1)

    @torch.no_grad()
    def restore(self, degraded: np.ndarray) -> np.ndarray:
        """Pixels in, pixels of the same size and depth out."""
        cells = torch.from_numpy(summarise(degraded))
        position = positions(*cells.shape[2:])
        means, gains = self(torch.stack([cells, cells.flip(-1)]), torch.stack([position, position]))
        means, gains = ((both[0] + both[1].flip(-1)).contiguous().numpy() / 2 for both in (means, gains))
        return compose(degraded, cells[0].numpy(), means, gains)


def positions(rows: int, columns: int) -> Tensor:
    """Height in the frame, for haze, and distance from the middle column, for a panel's shading."""
    return torch.stack(torch.meshgrid(torch.linspace(-1, 1, rows), torch.linspace(-1, 1, columns) ** 2, indexing="ij"))


def squared_errors(cells: Tensor, means: Tensor, gains: Tensor) -> Tensor:
    """The restored picture's mean squared error in each cell and channel."""
    target_means, *with_bands, detail_power = cells[:, _INPUT_TERMS:].unbind(1)
    error = (means - target_means) ** 2 + detail_power - 2 * (gains * torch.stack(with_bands, 1)).sum(1)
    for term, (a, b) in enumerate(BAND_PAIRS, 2):
        error = error + (1 if a == b else 2) * gains[:, a] * gains[:, b] * cells[:, term]
    return error.clamp(min=0)


def save_model(model: ReferenceModel, path: Path) -> None:
    with replacing(path) as file:
        file.write(
            safetensors.torch.save({name: value.contiguous() for name, value in model.state_dict().items()}, _IDENTITY)
        )


def load_model(path: Path) -> ReferenceModel:
    """From a weights file, or the folder of a baseline with one track."""
    if path.is_dir():
        found = sorted(path.glob("*.safetensors")) or sorted(path.glob("baseline/*.safetensors"))
        if len(found) != 1:
            raise TwinshotError(
                f"{path} holds {len(found)} weights files. Give the one that scores.json names for your track."
            )
        path = found[0]
    model = ReferenceModel()
    try:
        with safetensors.safe_open(path, "pt") as file:
            if file.metadata() != _IDENTITY:
                raise TwinshotError(
                    f"{path} holds weights of another format than this twinshot reads. Upgrade twinshot."
                )
        model.load_state_dict(safetensors.torch.load_file(path))
    except (OSError, RuntimeError, safetensors.SafetensorError) as error:
        raise TwinshotError(
            f"{path} is missing or damaged. Give the weights in a release's baseline folder."
        ) from error
    return model.eval()
