"""The local evidence for a registration: how far, and how well, each tile of the input matches the target.

Haze adds a smooth veil and scales contrast by a smooth factor. A band-pass removes the veil, and each tile solves for
its own gain beside its shift, so neither disturbs the result.
"""

from dataclasses import dataclass

import numpy as np

from twinshot.calibration.geometry import project
from twinshot.calibration.registration.bands import ZERO
from twinshot.calibration.resample import resample
from twinshot.core.jit import kernel
from twinshot.core.workers import parallel_map, strips

_TYPICAL_OFFSET_PX = 0.2
_MARGIN = 4  # Pixels at a frame's edge, whose band-pass has seen a mirrored border.
_F = np.float32


@dataclass(frozen=True, eq=False)
class Tiles:
    """One entry for each tile of a (rows, columns) grid over the target, in the pixels of one pyramid level."""

    centres: np.ndarray
    """(rows, columns, 2), in the target."""
    found: np.ndarray
    """(rows, columns, 2): where each centre was found in the input."""
    information: np.ndarray
    """(rows, columns, 3): xx, xy and yy of the inverse covariance of `found`."""
    correlation: np.ndarray
    """From −1 to 1, with the tile where the homography put it; 0 where either frame is flat."""
    inside: np.ndarray
    """Whether the tile lies in both frames."""

    def credible_offsets(self, homography: np.ndarray) -> np.ndarray:
        """From where `homography` puts each tile to where it was found, shrunk in directions where that is noise."""
        certainty = self.information[..., [[0, 1], [1, 2]]] * _TYPICAL_OFFSET_PX**2
        offsets = (self.found - project(homography, self.centres))[..., None]
        return np.linalg.solve(certainty + np.eye(2), certainty @ offsets)[..., 0]


def measure_tiles(target: np.ndarray, moving: np.ndarray, homography: np.ndarray, side: int) -> Tiles:
    """Compare two bands, with `homography` from the target's pixels to those of `moving`."""
    height, width = target.shape
    rows, columns = (height - 2 * _MARGIN) // side, (width - 2 * _MARGIN) // side
    top, left = (height - rows * side) // 2, (width - columns * side) // 2

    def measure(band: range) -> np.ndarray:
        lines = range(top + band.start * side, top + band.stop * side)
        results = np.zeros((len(band), columns, 6))
        _solve_tiles(target, resample(moving[None], homography, width, lines)[0], left, lines.start, side, results)
        return results

    results = np.concatenate(list(parallel_map(measure, strips(rows, max(500_000 // (side * width), 1)))))
    grid = np.stack(np.meshgrid(np.arange(columns + 1) * side + left, np.arange(rows + 1) * side + top), axis=-1) - 0.5
    mapped = project(homography, grid)
    within = ((mapped >= 2) & (mapped <= np.array(moving.shape[::-1]) - 3)).all(axis=-1)
    inside = within[:-1, :-1] & within[:-1, 1:] & within[1:, :-1] & within[1:, 1:]
    results *= inside[..., None]
    centres = grid[:-1, :-1] + side / 2
    return Tiles(centres, project(homography, centres + results[..., :2]), results[..., 2:5], results[..., 5], inside)


@kernel
def _solve_tiles(target: np.ndarray, moved: np.ndarray, left: int, top: int, side: int, results: np.ndarray) -> None:
    """Fit moved = gain × (target − shift · gradient) in each tile: shift (2), information (3), correlation."""
    span = results.shape[1] * side
    terms = np.empty((4, span), np.float32)
    columns = np.empty((10, span), np.float32)
    sums = np.empty(10)
    near, far = _F(2 / 3), _F(1 / 12)
    for row in range(results.shape[0]):
        columns[:] = 0
        for line in range(row * side, (row + 1) * side):
            y = top + line
            here, other = target[y, left - 2 :], moved[line, left:]
            up2, up1, down1, down2 = (
                target[y - 2, left:],
                target[y - 1, left:],
                target[y + 1, left:],
                target[y + 2, left:],
            )
            for x in range(span):
                terms[0, x] = _F(here[x + 2]) - _F(ZERO)
                terms[1, x] = near * (_F(here[x + 3]) - _F(here[x + 1])) - far * (_F(here[x + 4]) - _F(here[x]))
            for x in range(span):
                terms[2, x] = near * (_F(down1[x]) - _F(up1[x])) - far * (_F(down2[x]) - _F(up2[x]))
            for x in range(span):
                terms[3, x] = _F(other[x]) - _F(ZERO)
            product = 0
            for first in range(4):
                for second in range(first, 4):
                    a, b, total = terms[first], terms[second], columns[product]
                    for x in range(span):
                        total[x] += a[x] * b[x]
                    product += 1
        for column in range(results.shape[1]):
            for product in range(10):
                part, whole = columns[product, column * side :], _F(0)
                for x in range(side):
                    whole += part[x]
                sums[product] = whole
            _solve_tile(sums, side * side, results[row, column])


@kernel
def _solve_tile(sums: np.ndarray, pixels: int, result: np.ndarray) -> None:
    tt, tx, ty, tm, xx, xy, xm, yy, ym, mm = sums
    if tt < 4 * pixels or mm < 4 * pixels:
        return
    correlation = result[5] = tm / np.sqrt(tt * mm)
    if correlation < 0.1:
        return
    # What the gradients explain once the gain has explained all it can.
    xx, xy, yy = xx - tx * tx / tt, xy - tx * ty / tt, yy - ty * ty / tt
    xm, ym = xm - tx * tm / tt, ym - ty * tm / tt
    damping = 1e-3 * (xx + yy) + 1e-6
    determinant = (xx + damping) * (yy + damping) - xy * xy
    along_x = ((yy + damping) * xm - xy * ym) / determinant
    along_y = ((xx + damping) * ym - xy * xm) / determinant
    gain = (tm - along_x * tx - along_y * ty) / tt
    if gain <= 0:
        return
    unexplained = max(mm - tm * tm / tt - along_x * xm - along_y * ym, 1e-4 * mm)
    # Band-passed noise is correlated: about one pixel in eight counts as independent.
    weight = gain * gain * pixels / (8 * unexplained)
    result[0], result[1] = -along_x / gain, -along_y / gain
    result[2], result[3], result[4] = weight * xx, weight * xy, weight * yy
