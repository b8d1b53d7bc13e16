"""Pictures as a coarse grid of cells, which is all that the reference model sees or predicts.

A picture is its smooth cell means plus three bands of detail: across, down, and the rest. The model predicts new means
and a gain for each band. Its output is linear in those, so the squared error at full resolution follows from a few
sums per cell, and a training step costs the same for 20 megapixels as for one.
"""

from dataclasses import dataclass

import cv2
import numpy as np

BANDS = 3
BAND_PAIRS = ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2))
_GRID = 100  # Cells along the long side.
_SAMPLES = 8  # Along each side of a cell.
_SECOND_DIFFERENCE = np.array([[-0.25, 0.5, -0.25]], np.float32)


@dataclass(frozen=True, eq=False)
class _Sampled:
    means: np.ndarray
    values: np.ndarray
    bands: list[np.ndarray]

    def cell_means(self, samples: np.ndarray) -> np.ndarray:
        return cv2.resize(samples, self.means.shape[1::-1], interpolation=cv2.INTER_AREA)


def _sample(pixels: np.ndarray) -> _Sampled:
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
    return _Sampled(means, values, [across, down, values - cv2.resize(means, values.shape[1::-1]) - across - down])


def summarise(degraded: np.ndarray, target: np.ndarray | None = None) -> np.ndarray:
    """(terms, 3, rows, columns) float32, for pixels scaled from 0 to 1.

    The terms are the input's mean and minimum, and the products of its bands (`BAND_PAIRS`). With a target there
    follow its mean, the products of its detail with each band, and its detail squared.
    """
    seen = _sample(degraded)
    step = len(seen.values) // len(seen.means)
    darkest = cv2.erode(seen.values, np.ones((step, step), np.uint8))[step // 2 :: step, step // 2 :: step]
    terms = [seen.means, darkest, *(seen.cell_means(seen.bands[a] * seen.bands[b]) for a, b in BAND_PAIRS)]
    if target is not None:
        wanted = _sample(target)
        detail = wanted.bands[0] + wanted.bands[1] + wanted.bands[2]
        terms += [wanted.means, *(seen.cell_means(detail * band) for band in (*seen.bands, detail))]
    return np.ascontiguousarray(np.stack(terms).transpose(0, 3, 1, 2))


def compose(degraded: np.ndarray, means: np.ndarray, new_means: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """The restored pixels, from (3, rows, columns) means and (`BANDS`, 3, rows, columns) gains."""
    size, peak = degraded.shape[1::-1], np.iinfo(degraded.dtype).max
    restored = np.empty_like(degraded)
    for channel in range(3):
        plane, (across, down, rest) = degraded[..., channel].astype(np.float32), gains[:, channel]
        result = (plane - cv2.resize(means[channel] * peak, size)) * cv2.resize(rest, size)
        result += cv2.resize(new_means[channel] * peak + 0.5, size)
        for gain, kernel in ((across, _SECOND_DIFFERENCE), (down, _SECOND_DIFFERENCE.T)):
            result += cv2.resize(gain - rest, size) * cv2.filter2D(plane, -1, kernel, borderType=cv2.BORDER_REPLICATE)
        restored[..., channel] = result.clip(0, peak, out=result)
    return restored
