"""The sharp edges of two aligned pictures, compared pixel by pixel.

No degradation turns an edge: it weakens it, or reverses its contrast as haze behind a pole does. So the edges of an
unchanged scene run in the same direction in both pictures, and those of different things do so only by chance.
"""

from typing import NamedTuple

import cv2
import numpy as np

from twinshot.core.jit import kernel

_F = np.float32
_OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [1, -1, 0], [0.5, 0.5, -1]], _F) / 8  # Sobel's weights add up to 8.
_FLAT = 0.01


class Edges(NamedTuple):
    """Each is a float32 picture. A power is a squared gradient of the finest detail, in 8-bit levels per pixel."""

    target_power: np.ndarray
    input_power: np.ndarray
    shared_power: np.ndarray
    """The product of the two gradients."""
    same_sign: np.ndarray
    """The cosine of the angle between the gradients."""
    same_direction: np.ndarray
    """The cosine of twice that angle: 1 for parallel edges, even if one is reversed, and 0 on average by chance."""
    input_slope: np.ndarray
    """The power of the input's whole gradient nearby. Beside it, a soft edge has almost no fine detail."""


def compare_edges(target: np.ndarray, degraded: np.ndarray) -> Edges:
    """For two float32 RGB pictures of one size, with values from 0 to 255."""
    fine = [
        np.stack(cv2.split(cv2.transform(each - cv2.blur(each, (3, 3)), _OPPONENTS))) for each in (target, degraded)
    ]
    products = np.zeros((5, *target.shape[:2]), _F)
    _multiply_gradients(fine[0], fine[1], products)
    grey = cv2.cvtColor(degraded, cv2.COLOR_RGB2GRAY)
    across, down = (cv2.Sobel(grey, -1, x, 1 - x, scale=1 / 8) for x in (1, 0))
    return Edges._make((*products, cv2.blur(across * across + down * down, (5, 5))))


@kernel
def _multiply_gradients(first: np.ndarray, second: np.ndarray, out: np.ndarray) -> None:
    width = first.shape[2] - 2
    gradients, sums = np.empty((4, width), np.float32), np.empty((7, width), np.float32)
    ax, ay, bx, by = gradients[0], gradients[1], gradients[2], gradients[3]
    for y in range(1, first.shape[1] - 1):
        sums[:] = 0
        for channel in range(3):
            _sobel(first[channel], y, ax, ay)
            _sobel(second[channel], y, bx, by)
            for x in range(width):
                sums[0, x] += ax[x] * ax[x]
                sums[1, x] += ay[x] * ay[x]
                sums[2, x] += ax[x] * ay[x]
            for x in range(width):
                sums[3, x] += bx[x] * bx[x]
                sums[4, x] += by[x] * by[x]
                sums[5, x] += bx[x] * by[x]
            for x in range(width):
                sums[6, x] += ax[x] * bx[x] + ay[x] * by[x]
        for x in range(width):
            out[0, y, x + 1] = sums[0, x] + sums[1, x]
            out[1, y, x + 1] = sums[3, x] + sums[4, x]
            out[2, y, x + 1] = sums[6, x]
        for x in range(width):
            scale = _F(1) / ((sums[0, x] + sums[1, x] + _F(_FLAT)) * (sums[3, x] + sums[4, x] + _F(1e-6)))
            parallel = (sums[0, x] - sums[1, x]) * (sums[3, x] - sums[4, x]) + _F(4) * sums[2, x] * sums[5, x]
            out[3, y, x + 1] = sums[6, x] * np.sqrt(scale)
            out[4, y, x + 1] = parallel * scale


@kernel
def _sobel(plane: np.ndarray, y: int, across: np.ndarray, down: np.ndarray) -> None:
    above, here, below = plane[y - 1], plane[y], plane[y + 1]
    for x in range(len(across)):
        across[x] = above[x + 2] - above[x] + _F(2) * (here[x + 2] - here[x]) + below[x + 2] - below[x]
    for x in range(len(down)):
        down[x] = below[x] - above[x] + _F(2) * (below[x + 1] - above[x + 1]) + below[x + 2] - above[x + 2]
