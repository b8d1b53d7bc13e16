"""The part of a degradation that is the same in every pair, as a panel's is. It is undone in closed form.

That takes a second or two, where a network would need minutes to find the same shading map and deconvolution.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from twinshot.baseline.deconvolution import KERNEL_SIDE, deconvolve, wiener_kernel
from twinshot.baseline.pairs import PixelPair
from twinshot.core.images import shrink
from twinshot.core.workers import parallel_map

_LEVEL = 0.4  # The networks work on pictures scaled so that the targets have this mean.
_SMALL = (96, 72)
_VEIL_SIGMAS = (0.015, 0.04, 0.09)  # Of the picture's width.
_TERMS = 4 + len(_VEIL_SIGMAS)
_SHADING_DEGREE = 4
_BAND_SAMPLES = 512
_BROAD_CELLS, _MIN_BROAD_SHARE = 12, 0.25
_MAX_LEFT_BY_SMOOTH_TERMS = 0.5  # Of what a gain alone leaves. Behind a panel it is about a tenth.
_MAX_UNEXPLAINED = 0.1  # Of the targets' variance. Real haze leaves far more.


class FixedCorrection(nn.Module):
    """Colour mixing, veil, shading, stripes and a Wiener filter, for each channel."""

    scale: Tensor
    """From the targets' values, with white at 1, to those that the networks work on."""
    applies: Tensor
    """If not, the degradation varies from pair to pair, and each channel only gets a gain."""
    mixing: Tensor
    """For each channel, the weights of `_terms`."""
    shading: Tensor
    bands: Tensor
    """For each channel, a gain for each row and one for each column."""
    kernels: Tensor
    error: Tensor
    """The root mean square of what is left to learn."""
    coarse_share: Tensor
    """Of that squared error, the part in the picture's coarse shape; 0 if the degradation has no broad part."""

    def __init__(self) -> None:
        super().__init__()
        for name, value in {
            "scale": torch.tensor(1.0),
            "applies": torch.tensor(False),
            "mixing": torch.eye(3, _TERMS),
            "shading": torch.ones(3, *_SMALL[::-1]),
            "bands": torch.ones(3, 2, _BAND_SAMPLES),
            "kernels": torch.zeros(3, KERNEL_SIDE, KERNEL_SIDE),
            "error": torch.tensor(0.1),
            "coarse_share": torch.tensor(0.5),
        }.items():
            self.register_buffer(name, value)

    def target_planes(self, target: np.ndarray) -> Iterator[np.ndarray]:
        """A target's channels as (height, width) float32, in the scale of `planes`."""
        return (_plane(target, channel, float(self.scale)) for channel in range(3))

    def planes(self, degraded: np.ndarray) -> Iterator[np.ndarray]:
        """The corrected channels. One at a time, they take a third of the memory."""
        if not self.applies:
            return (_plane(degraded, channel, float(self.mixing[channel, channel])) for channel in range(3))
        terms = _terms(degraded)
        return (self._sharpened(self._evened(degraded, terms, channel), channel) for channel in range(3))

    def _evened(self, degraded: np.ndarray, terms: np.ndarray, channel: int) -> np.ndarray:
        """Without veil, cast and shading."""
        size, weights = degraded.shape[1::-1], self.mixing[channel].cpu().numpy().copy()
        plane = _plane(degraded, channel, weights[channel])
        weights[channel] = 0
        plane += cv2.resize(terms[channel] @ weights, size)
        plane *= cv2.resize(self.shading[channel].cpu().numpy(), size)
        return plane

    def _sharpened(self, plane: np.ndarray, channel: int) -> np.ndarray:
        rows, columns = self.bands[channel].cpu().numpy()
        plane *= cv2.resize(rows[:, None], (1, plane.shape[0]))
        plane *= cv2.resize(columns[None], (plane.shape[1], 1))
        return deconvolve(plane, self.kernels[channel].cpu().numpy())

    def fit(self, pairs: Sequence[PixelPair]) -> None:
        """Fit every term by least squares, and measure the error that is left."""
        terms = np.stack(list(parallel_map(lambda pair: _terms(pair[0]), pairs)), 1)
        wanted = np.stack([_small(target) for _, target in pairs]).transpose(3, 0, 1, 2)
        self.scale.fill_(_LEVEL / max(float(wanted.mean()), 1e-3))
        wanted = wanted * float(self.scale)
        mixing, shading, unexplained = zip(*map(_fit_smooth, terms, wanted), strict=True)
        self.applies.fill_(bool(np.mean(unexplained) < _MAX_UNEXPLAINED * wanted.var(axis=(1, 2, 3)).mean()))
        seen = np.moveaxis(terms[0, ..., :3], -1, 0)
        gains = wanted.mean(axis=(1, 2, 3)) / seen.mean(axis=(1, 2, 3)).clip(1e-4)
        left_by_gains = np.square(gains[:, None, None, None] * seen - wanted).mean()
        # Where veil and shading explain little, they only fit the sample's own pictures, and harm others.
        if self.applies and np.mean(unexplained) < _MAX_LEFT_BY_SMOOTH_TERMS * left_by_gains:
            self.mixing.copy_(torch.from_numpy(np.stack(mixing)).float())
            self.shading.copy_(torch.from_numpy(np.stack(shading)).float())
        else:
            self.mixing.copy_(torch.eye(3, _TERMS) * torch.from_numpy(gains).float()[:, None])
            self.shading.fill_(1)
        if self.applies:
            for channel in range(3):
                self._fit_detail(pairs, terms, channel)
        whole, coarse, broad = np.mean(list(parallel_map(self._squared_errors, pairs[::2])), axis=0) + 1e-12
        self.error.fill_(np.sqrt(whole))
        # Noise, rain and lost resolution reach the coarse cells too, but only the fine network can remove them.
        self.coarse_share.fill_(coarse / whole if broad > _MIN_BROAD_SHARE * whole else 0)

    def _fit_detail(self, pairs: Sequence[PixelPair], terms: np.ndarray, channel: int) -> None:
        def planes(index: int) -> tuple[np.ndarray, np.ndarray]:
            degraded, target = pairs[index]
            return self._evened(degraded, terms[:, index], channel), _plane(target, channel, float(self.scale))

        both = list(parallel_map(planes, range(len(pairs))))
        self.kernels[channel] = torch.from_numpy(wiener_kernel(both))
        self.bands[channel] = torch.from_numpy(np.stack([_fit_bands(both, along) for along in (1, 0)])).float()

    def _squared_errors(self, pair: PixelPair) -> tuple[float, float, float]:
        whole = coarse = broad = 0.0
        for difference, wanted in zip(self.planes(pair[0]), self.target_planes(pair[1]), strict=True):
            difference -= wanted
            whole += cv2.norm(difference, cv2.NORM_L2SQR) / difference.size
            cells = shrink(difference, max(min(_SMALL[0], max(wanted.shape) // 8), 1))
            coarse += np.square(cells).mean()
            broad += np.square(shrink(cells, _BROAD_CELLS)).mean()
        return whole / 3, coarse / 3, broad / 3


def _plane(pixels: np.ndarray, channel: int, gain: float) -> np.ndarray:
    return pixels[..., channel] * np.float32(gain / np.iinfo(pixels.dtype).max)


def _small(pixels: np.ndarray) -> np.ndarray:
    reduced = shrink(pixels, 8 * _SMALL[0]) / np.float32(np.iinfo(pixels.dtype).max)
    return cv2.resize(reduced, _SMALL, interpolation=cv2.INTER_AREA)


def _terms(degraded: np.ndarray) -> np.ndarray:
    """(3, rows, columns, terms): what a channel is mixed from. The three colours, its own veils, and a constant."""
    small, (height, width) = _small(degraded), degraded.shape[:2]
    veils = [
        cv2.GaussianBlur(small, (0, 0), sigma * _SMALL[0], sigmaY=min(sigma * width / height, 1) * _SMALL[1])
        for sigma in _VEIL_SIGMAS
    ]
    ones = np.ones_like(small[..., 0])
    return np.stack([np.dstack([small, *(veil[..., channel] for veil in veils), ones]) for channel in range(3)])


def _fit_smooth(terms: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """One channel's weights and shading map, by turns, and the mean squared error that they leave."""
    y, x = np.meshgrid(np.linspace(-1, 1, _SMALL[1]), np.linspace(-1, 1, _SMALL[0]), indexing="ij")
    powers = np.dstack([x**a * y**b for a in range(_SHADING_DEGREE + 1) for b in range(_SHADING_DEGREE + 1 - a)])
    shading = np.ones_like(x)
    for _ in range(4):
        weights = _least_squares(terms * shading[..., None], wanted)
        mixed = terms @ weights
        shading = 1 + powers @ _least_squares(mixed[..., None] * powers, wanted - mixed)
    return weights, shading, float(np.square(mixed * shading - wanted).mean())


def _least_squares(terms: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """With a little ridge, since the colours of grey pictures, for one, cannot be told apart."""
    rows = terms.reshape(-1, terms.shape[-1])
    products = rows.T @ rows
    return np.linalg.solve(products + np.diag(1e-6 * products.diagonal() + 1e-12), rows.T @ wanted.ravel())


def _fit_bands(planes: Sequence[tuple[np.ndarray, np.ndarray]], along: int) -> np.ndarray:
    """Gains for stripes that run `along` an axis, trusted as far as two halves of the pairs agree on them."""
    sums = np.zeros((2, 2, _BAND_SAMPLES))
    for index, (seen, wanted) in enumerate(planes):
        # Against the sum of both, since a regression on the input alone would mistake its noise for a gain.
        for total, values in zip(sums[index % 2], (wanted - seen, (wanted + seen) / 2), strict=True):
            total += cv2.resize(values.mean(axis=along)[None], (_BAND_SAMPLES, 1), interpolation=cv2.INTER_AREA)[0]
    halves = sums[:, 0] / (sums[:, 1] + 1e-3)
    first, second = halves - halves.mean(axis=1, keepdims=True)
    mean = (first + second) / 2
    return 1 + mean * np.clip(first @ second / (mean @ mean + 1e-12), 0, 1)
