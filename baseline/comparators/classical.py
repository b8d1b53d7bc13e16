"""Methods without a network. They take no steps, so a budget makes no difference to them."""

import cv2
import numpy as np
import torch
from torch import Tensor

from twinshot.baseline.deconvolution import KERNEL_SIDE, deconvolve, wiener_kernel
from twinshot.baseline.pairs import TrainingSet
from twinshot.baseline.restorer import Restorer
from twinshot.baseline.tiles import Crop, CropRestorer, to_planes, with_margin
from twinshot.core.images import shrink

# He, Sun and Tang (2011), for pictures of about 600×400.
_WORKING_SIDE = 600
_PATCH = 15
_HAZE_REMOVED = 0.95
_LEAST_TRANSMISSION = 0.1
_HAZIEST_SHARE = 0.001
_GUIDE_RADIUS, _GUIDE_EPSILON = 30, 1e-3


class DarkChannelPrior(Restorer):
    """Clear outdoor patches are nearly black in some channel, so what that channel holds is haze."""

    def crop_restorer(self, degraded: np.ndarray) -> CropRestorer:
        """Estimate the airlight and the transmission from the whole picture."""
        small = to_planes(shrink(degraded, _WORKING_SIDE))
        colours = small.reshape(3, -1)
        haziest = np.argsort(_dark_channel(small), axis=None)[-max(int(_HAZIEST_SHARE * colours.shape[1]), 1) :]
        airlight = colours[:, haziest[colours[:, haziest].sum(axis=0).argmax()]].clip(1e-3)[:, None, None]
        rough = 1 - _HAZE_REMOVED * _dark_channel(small / airlight)
        slope, offset = (cv2.resize(term, degraded.shape[1::-1]) for term in _guided_filter(small.mean(axis=0), rough))

        def part(crop: Crop) -> np.ndarray:
            planes = to_planes(degraded[crop])
            transmission = (slope[crop] * planes.mean(axis=0) + offset[crop]).clip(_LEAST_TRANSMISSION, 1)
            return (planes - airlight) / transmission + airlight

        return part


def _dark_channel(planes: np.ndarray) -> np.ndarray:
    return cv2.erode(planes.min(axis=0), np.ones((_PATCH, _PATCH), np.uint8))


def _guided_filter(guide: np.ndarray, rough: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The slope and the offset that give `rough` from `guide` in each neighbourhood."""

    def mean(values: np.ndarray) -> np.ndarray:
        return cv2.blur(values, (2 * _GUIDE_RADIUS + 1,) * 2)

    slope = (mean(guide * rough) - mean(guide) * mean(rough)) / (mean(guide**2) - mean(guide) ** 2 + _GUIDE_EPSILON)
    return mean(slope), mean(mean(rough) - slope * mean(guide))


class Wiener(Restorer):
    """A gain and a Wiener filter for each channel."""

    gains: Tensor
    kernels: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("gains", torch.ones(3))
        self.register_buffer("kernels", torch.zeros(3, KERNEL_SIDE, KERNEL_SIDE))

    def fit(self, pairs: TrainingSet) -> None:
        """Measure the gains and the filters on a sample of the pairs."""
        planes = [(to_planes(degraded), to_planes(target)) for degraded, target in pairs.sample()]
        for channel in range(3):
            seen, wanted = np.mean([[whole[channel].mean() for whole in pair] for pair in planes], axis=0)
            self.gains[channel] = gain = float(wanted / max(seen, 1e-4))
            kernel = wiener_kernel((gain * degraded[channel], target[channel]) for degraded, target in planes)
            self.kernels[channel] = torch.from_numpy(kernel)

    def crop_restorer(self, degraded: np.ndarray) -> CropRestorer:
        """Filter each part with a margin, so that parts join exactly."""
        kernels = (self.gains[:, None, None] * self.kernels).cpu().numpy()

        def part(crop: Crop) -> np.ndarray:
            outer, inner = with_margin(crop, KERNEL_SIDE // 2, degraded.shape)
            return np.stack(list(map(deconvolve, to_planes(degraded[outer]), kernels)))[:, *inner]

        return part
