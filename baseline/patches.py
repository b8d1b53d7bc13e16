"""Batches of aligned patches at full resolution."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from twinshot.baseline.pairs import PairStream, PixelPair, TrainingSet
from twinshot.baseline.tiles import SAMPLED_PIXELS, squares

_PAIRS_HELD = (8, 64)  # At most a megapixel of each, so under a gigabyte.
_PIXELS_FIRST_READ = 64_000_000

TensorPair = tuple[Tensor, Tensor]
"""A part of a pair, each as (channels, height, width) in the type that takes the least memory."""


def as_floats(stored: Tensor) -> Tensor:
    """With white at 1."""
    return stored.float() if stored.is_floating_point() else stored.float() / torch.iinfo(stored.dtype).max


def random_patch(
    pair: TensorPair, height: int, width: int, rng: np.random.Generator, *, flips: bool = True
) -> TensorPair:
    """A patch from the same place in both, as floats. `height` and `width` are those of the input's patch."""
    top, left = rng.integers(np.subtract(pair[0].shape[1:], (height, width)) + 1)
    axes = [axis for axis in (1, 2) if flips and rng.random() < 0.5]
    scale = pair[1].shape[1] // pair[0].shape[1]
    degraded = pair[0][:, top : top + height, left : left + width]
    target = pair[1][:, scale * top : scale * (top + height), scale * left : scale * (left + width)]
    return as_floats(degraded).flip(axes), as_floats(target).flip(axes)


def channels_first(pixels: np.ndarray) -> Tensor:
    """(height, width, 3) pixels as a (3, height, width) tensor, without a copy."""
    return torch.from_numpy(pixels).permute(2, 0, 1)


class PatchSampler:
    """Draws batches of patches from the pairs that are in memory."""

    def __init__(self, pairs: TrainingSet, prepare: Callable[[np.ndarray], Tensor] = channels_first) -> None:
        """`prepare` turns an input's pixels into the planes that its patches are cut from."""

        def cut(pair: PixelPair, rng: np.random.Generator) -> list[TensorPair]:
            degraded, target = prepare(pair[0]), channels_first(pair[1])
            return [
                (degraded[:, rows, columns].clone(), target[:, rows, columns].clone())
                for rows, columns in squares(pair[1].shape, rng)
            ]

        held = int(np.clip(_PIXELS_FIRST_READ // pairs.pixels, *_PAIRS_HELD))
        self.stream = PairStream(pairs, cut, held, renew=pairs.pixels > SAMPLED_PIXELS)

    def batch(self, step: int, rng: np.random.Generator, count: int, side: int, device: torch.device) -> TensorPair:
        """Inputs and targets, each (count, channels, side, side); smaller if a picture is."""
        held = self.stream.at(step)
        parts = [held[index][rng.integers(len(held[index]))] for index in rng.integers(len(held), size=count)]
        height, width = (min(side, *(target.shape[axis] for _, target in parts)) for axis in (1, 2))
        patches = [random_patch(pair, height, width, rng) for pair in parts]
        degraded, target = (torch.stack(parts).to(device) for parts in zip(*patches, strict=True))
        return degraded, target
