"""Training the reference model. The same pairs, steps and seed give the same weights on one machine."""

import math
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor

from twinshot.baseline.model import ReferenceModel, positions, squared_errors
from twinshot.core.recipe import BaselineRecipe

_BATCH = 8
_CROP = 64
_LEARNING_RATE = 3e-3
_CURVE_POINTS = 50
# The power to which a change of exposure enters each term of a summary.
_DEGREES = torch.tensor([1, 1, 2, 2, 2, 2, 2, 2, 1, 2, 2, 2, 2])[:, None, None, None]


def train(
    summaries: Sequence[np.ndarray], recipe: BaselineRecipe, on_step: Callable[[int], None]
) -> tuple[ReferenceModel, list[tuple[int, float]]]:
    """The model, and its learning curve as steps and training PSNR."""
    rng = np.random.default_rng(recipe.seed)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(recipe.seed)
        model = ReferenceModel().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(model.parameters(), _LEARNING_RATE, betas=(0.9, 0.98), weight_decay=0.05, fused=True)
    pairs = [(torch.from_numpy(summary), positions(*summary.shape[2:])) for summary in summaries]
    crop = [min(_CROP, *(summary.shape[axis] for summary in summaries)) for axis in (2, 3)]
    curve, recent = [], []
    for step in range(1, recipe.steps + 1):
        done = step / recipe.steps
        optimiser.param_groups[0]["lr"] = _LEARNING_RATE * min(done / 0.05, 1, (1.01 - done) / 0.7)
        batch = [_varied(pairs[index], crop, rng) for index in rng.integers(len(pairs), size=_BATCH)]
        cells, position = (torch.stack(parts) for parts in zip(*batch, strict=True))
        errors = squared_errors(cells, *model(cells, position)).mean(1)
        # The root keeps cells that nothing could restore, such as solid haze, from ruling the loss.
        loss = (errors + 1e-5).sqrt().mean()
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimiser.step()
        recent.append(float(errors.detach().mean()))
        if len(recent) >= recipe.steps / _CURVE_POINTS:
            curve.append((step, -10 * math.log10(np.mean(recent) + 1e-10)))
            recent = []
        on_step(step)
    return model.eval(), curve


def _varied(pair: tuple[Tensor, Tensor], crop: list[int], rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """A crop, perhaps mirrored, with both frames under a slightly different exposure and colour."""
    cells, position = pair
    top, left = (int(rng.integers(side - length + 1)) for side, length in zip(cells.shape[2:], crop, strict=True))
    cells, position = (whole[..., top : top + crop[0], left : left + crop[1]] for whole in (cells, position))
    if rng.random() < 0.5:
        cells, position = cells.flip(-1), position.flip(-1)
    exposure = torch.from_numpy(np.exp(rng.normal(0, 0.1) + rng.normal(0, 0.03, (3, 1, 1)))).float()
    return cells * exposure**_DEGREES, position
