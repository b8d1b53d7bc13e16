"""The variants of SSIM in use, which score one pair up to 0.17 apart. Every output names the one that it used.

The Codabench scorer carries a copy of this file, so it imports only the standard library.
"""

import math
from dataclasses import dataclass

K1, K2 = 0.01, 0.03
PSNR_CAP_DB = 100.0
"""What identical pictures score, since JSON and averages have no use for infinity."""

LUMA_WEIGHTS, LUMA_BLACK = (65.481 / 255, 128.553 / 255, 24.966 / 255), 16 / 255
"""Studio-range Y of ITU-R BT.601, for values from 0 to 1."""


@dataclass(frozen=True)
class SsimPreset:
    """One variant of SSIM."""

    description: str
    window: tuple[float, ...]
    """The weights along one side."""
    margin: int
    """Pixels at the edge on which no window is centred. A window that reaches outside sees the picture mirrored."""
    data_range: float = 1
    """As a multiple of the pixel type's range."""
    covariance_scale: float = 1
    luma: bool = False

    @property
    def constants(self) -> tuple[float, float]:
        """C1 and C2, for values from 0 to 1 and population covariances."""
        return (K1 * self.data_range) ** 2, (K2 * self.data_range) ** 2 / self.covariance_scale


def _gaussian(radius: int) -> tuple[float, ...]:
    bell = [math.exp(-0.5 * (x / 1.5) ** 2) for x in range(-radius, radius + 1)]
    return tuple(weight / sum(bell) for weight in bell)


SSIM_PRESETS = {
    "wang": SsimPreset("11×11 Gaussian window, over RGB", _gaussian(5), 5),
    "skimage": SsimPreset("7×7 uniform window, sample covariance, over RGB", (1 / 7,) * 7, 3, covariance_scale=49 / 48),
    "luma": SsimPreset("11×11 Gaussian window, on BT.601 studio-range Y", _gaussian(5), 5, luma=True),
    "udc2020": SsimPreset("13×13 Gaussian window, data range 2, over RGB", _gaussian(6), 5, data_range=2),
}
