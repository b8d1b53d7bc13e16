"""Where a chart might be: places whose colours vary in all three directions of RGB at the scale of a patch.

Foliage, gravel and masonry vary mostly in brightness. The measure is a determinant, so a colour cast scales it
equally everywhere and changes no ranking.
"""

import cv2
import numpy as np

from twinshot.core.jit import kernel

_CELL = 4
_NOISE = 1.0  # In squared 8-bit levels.
_UNPACK = [0, 1, 2, 1, 3, 4, 2, 4, 5]


def likely_places(halved: np.ndarray, count: int) -> list[tuple[float, float, np.ndarray]]:
    """Up to `count` of (x, y, colour covariance), best first, for charts with patches 5 to 10 px apart.

    `halved` is the 8-bit picture at half the size to which those pixels and the coordinates refer.
    """
    cells = np.zeros((6, (len(halved) - 2) // _CELL, (halved.shape[1] - 2) // _CELL), np.float32)
    if not cells.size:
        return []
    _cell_covariances(halved.reshape(len(halved), -1), cells)
    cells[[0, 3, 5]] += _NOISE / 10  # Or a channel that is wholly black would leave nothing to rank.
    rr, rg, rb, gg, gb, bb = cells = np.stack([cv2.blur(plane, (3, 3)) for plane in cells])
    determinant = rr * (gg * bb - gb * gb) - rg * (rg * bb - gb * rb) + rb * (rg * gb - gg * rb)
    total = rr + gg + bb + np.float32(3 * _NOISE)
    score = determinant / (total * total)
    rows, columns = np.nonzero((score >= cv2.dilate(score, np.ones((5, 5), np.uint8))) & (score > 1e-3))
    best = np.argsort(-score[rows, columns], kind="stable")[:count]
    return [
        (2 * _CELL * (x + 0.5) + 2, 2 * _CELL * (y + 0.5) + 2, cells[_UNPACK, y, x].reshape(3, 3).astype(float))
        for x, y in zip(columns[best], rows[best], strict=True)
    ]


@kernel
def _cell_covariances(rows: np.ndarray, cells: np.ndarray) -> None:
    """Of the colour differences between pixels two apart, across and down."""
    width = cells.shape[2] * _CELL
    planes = np.empty((_CELL + 2, 3, width + 2), np.float32)
    sums = np.empty(width, np.float32)
    for cell_row in range(cells.shape[1]):
        for line in range(_CELL + 2):
            row = rows[cell_row * _CELL + line]
            for channel in range(3):
                plane, source = planes[line, channel], row[channel:]
                for x in range(width + 2):
                    plane[x] = source[3 * x]
        product = 0
        for first in range(3):
            for second in range(first, 3):
                sums[:] = 0
                for line in range(_CELL):
                    a, b = planes[line, first], planes[line, second]
                    a_below, b_below = planes[line + 2, first], planes[line + 2, second]
                    for x in range(width):
                        sums[x] += (a[x + 2] - a[x]) * (b[x + 2] - b[x]) + (a_below[x] - a[x]) * (b_below[x] - b[x])
                out = cells[product, cell_row]
                for x in range(len(out)):
                    out[x] = (sums[4 * x] + sums[4 * x + 1] + sums[4 * x + 2] + sums[4 * x + 3]) / np.float32(32)
                product += 1
