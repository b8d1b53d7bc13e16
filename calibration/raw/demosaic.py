"""Bayer mosaic to linear RGB in one pass over the rows: levels, balance, demosaic, matrix.

Green is estimated from colour differences in four directions, each weighted by how smooth the differences are that
way (after Pekkucuksen and Altunbasak, "Gradient based threshold free color filter array interpolation", 2010). Red
and blue follow as differences from green. The interpolation works on square roots of the light, in which colour
differences vary less across the edges of saturated objects.

Every stage works on whole rows and computes every column, wanted or not, so that its loop vectorises. Rows live in
rings of eight, indexed by row number modulo eight.
"""

import numpy as np

from twinshot.core.jit import kernel

_PAD = 8  # Mirrored columns on each side; even, so that padding keeps the colour order.
_F = np.float32
_PEDESTAL = _F(0.02)  # Added under the root, so that noise about black is interpolated almost linearly.


@kernel
def _mirror(index: int, length: int) -> int:
    return -index if index < 0 else min(index, 2 * length - 2 - index)


@kernel
def _root(balanced: np.float32) -> np.float32:
    """Clipping every channel at one level is what keeps blown highlights neutral."""
    return np.sqrt(max(min(balanced, _F(1)) + _PEDESTAL, _F(0)))


@kernel
def _load(
    mosaic: np.ndarray, y: int, left: int, width: int, black: np.ndarray, scale: np.ndarray, out: np.ndarray
) -> None:
    row = mosaic[_mirror(y, len(mosaic))]
    inside, inner, inner_black, inner_scale = row[left:], out[_PAD:], black[_PAD:], scale[_PAD:]
    for x in range(width):
        inner[x] = _root((_F(inside[x]) - inner_black[x]) * inner_scale[x])
    for step in range(2 * _PAD):
        x = step if step < _PAD else width + step
        out[x] = _root((_F(row[_mirror(left + x - _PAD, len(row))]) - black[x]) * scale[x])


@kernel
def _differences(level: np.ndarray, y: int, sign: np.ndarray, across: np.ndarray, down: np.ndarray) -> None:
    """Green minus the other colour, estimated along the row and along the column."""
    up2, up1, here, down1, down2 = level[y - 2 & 7], level[y - 1 & 7], level[y & 7], level[y + 1 & 7], level[y + 2 & 7]
    for x in range(len(here) - 4):
        twice = _F(2) * here[x + 2]
        quarter = _F(0.25) * sign[x + 2]
        across[x + 2] = quarter * (_F(2) * (here[x + 1] + here[x + 3]) - twice - here[x] - here[x + 4])
        down[x + 2] = quarter * (_F(2) * (up1[x + 2] + down1[x + 2]) - twice - up2[x + 2] - down2[x + 2])


@kernel
def _roughness(before: np.ndarray, after: np.ndarray, out: np.ndarray) -> None:
    """The change from `before` to `after`, summed over three columns."""
    for x in range(min(len(after), len(out) - 1) - 2):
        out[x + 1] = abs(after[x] - before[x]) + abs(after[x + 1] - before[x + 1]) + abs(after[x + 2] - before[x + 2])


@kernel
def _weight(roughness: np.ndarray, y: int, out: np.ndarray) -> None:
    above, here, below = roughness[y - 1 & 7], roughness[y & 7], roughness[y + 1 & 7]
    for x in range(len(out)):
        total = above[x] + here[x] + below[x] + _F(1e-4)
        out[x] = _F(1) / (total * total)


@kernel
def _own_difference(
    across: np.ndarray, down: np.ndarray, w_across: np.ndarray, w_down: np.ndarray, y: int, out: np.ndarray
) -> None:
    """At red and blue sites: green minus the site's own colour."""
    row, sideways, w_up, w_below = across[y & 7], w_across[y & 7], w_down[y - 1 & 7], w_down[y + 1 & 7]
    up2, up1, here, down1, down2 = down[y - 2 & 7], down[y - 1 & 7], down[y & 7], down[y + 1 & 7], down[y + 2 & 7]
    centre, near, far = _F(0.56), _F(0.36), _F(0.08)
    for x in range(len(out) - 4):
        west, east, north, south = sideways[x + 1], sideways[x + 3], w_up[x + 2], w_below[x + 2]
        out[x + 2] = (
            west * (centre * row[x + 2] + near * row[x + 1] + far * row[x])
            + east * (centre * row[x + 2] + near * row[x + 3] + far * row[x + 4])
            + north * (centre * here[x + 2] + near * up1[x + 2] + far * up2[x + 2])
            + south * (centre * here[x + 2] + near * down1[x + 2] + far * down2[x + 2])
        ) / (west + east + north + south)


@kernel
def _opposite_difference(own: np.ndarray, y: int, out: np.ndarray) -> None:
    """At red sites green minus blue, and the reverse, from the diagonal neighbours."""
    above, below = own[y - 1 & 7], own[y + 1 & 7]
    for x in range(len(out) - 2):
        falling, rising = abs(above[x] - below[x + 2]) + _F(1e-3), abs(above[x + 2] - below[x]) + _F(1e-3)
        out[x + 1] = (rising * (above[x] + below[x + 2]) + falling * (above[x + 2] + below[x])) / (
            _F(2) * (falling + rising)
        )


@kernel
def _fill(
    same: np.ndarray,
    other: np.ndarray,
    w_across: np.ndarray,
    w_down: np.ndarray,
    y: int,
    sign: np.ndarray,
    green: np.ndarray,
    out: np.ndarray,
) -> None:
    """Red or blue for a whole row. Its differences are in `same` for this row and in `other` for those beside it."""
    row, above, below = same[y & 7], other[y - 1 & 7], other[y + 1 & 7]
    sideways, w_up, w_below = w_across[y & 7], w_down[y - 1 & 7], w_down[y + 1 & 7]
    for x in range(len(out)):
        west, east, north, south = sideways[x + _PAD - 1], sideways[x + _PAD + 1], w_up[x + _PAD], w_below[x + _PAD]
        between = (
            west * row[x + _PAD - 1] + east * row[x + _PAD + 1] + north * above[x + _PAD] + south * below[x + _PAD]
        ) / (west + east + north + south)
        out[x] = green[x] - (between + max(sign[x + _PAD], _F(0)) * (row[x + _PAD] - between))


@kernel
def _mix(rgb: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    red, green, blue = weights[0] * _F(65535), weights[1] * _F(65535), weights[2] * _F(65535)
    for x in range(len(out)):
        value = red * rgb[0, x] + green * rgb[1, x] + blue * rgb[2, x] + _F(0.5)
        out[x] = np.int32(min(max(value, _F(0)), _F(65535)))


@kernel
def demosaic(
    mosaic: np.ndarray,
    pattern: np.ndarray,
    black: np.ndarray,
    scale: np.ndarray,
    matrix: np.ndarray,
    left: int,
    top: int,
    planes: np.ndarray,
) -> None:
    """Fill `planes` with the window of `mosaic` that begins at (`left`, `top`).

    `pattern` (0 red, 1 green, 2 blue), `black` and `scale` are 2×2, for the mosaic's first four sites. `matrix` is
    float32, from balanced camera colours to the output's.
    """
    height, width = planes.shape[1:]
    padded = width + 2 * _PAD
    sites = np.empty((3, 2, padded), np.float32)
    blacks, scales, signs = sites[0], sites[1], sites[2]
    for parity in range(2):
        for x in range(padded):
            column = (left + x) & 1
            blacks[parity, x], scales[parity, x] = black[parity, column], scale[parity, column]
            signs[parity, x] = -1 if pattern[parity, column] == 1 else 1
    rings = np.zeros((9, 8, padded), np.float32)
    level, across, down, rough_across, rough_down = rings[0], rings[1], rings[2], rings[3], rings[4]
    w_across, w_down, own, opposite = rings[5], rings[6], rings[7], rings[8]
    rgb = np.empty((3, width), np.float32)

    for y in range(top - 7, top + height + 7):
        _load(mosaic, y, left, width, blacks[y & 1], scales[y & 1], level[y & 7])
        _differences(level, y - 2, signs[y & 1], across[y - 2 & 7], down[y - 2 & 7])
        _roughness(across[y - 3 & 7], across[y - 3 & 7, 2:], rough_across[y - 3 & 7, 1:])
        _roughness(down[y - 4 & 7], down[y - 2 & 7], rough_down[y - 3 & 7])
        _weight(rough_across, y - 4, w_across[y - 4 & 7])
        _weight(rough_down, y - 4, w_down[y - 4 & 7])
        _own_difference(across, down, w_across, w_down, y - 5, own[y - 5 & 7])
        _opposite_difference(own, y - 6, opposite[y - 6 & 7])
        row = y - 7
        if row < top:
            continue
        sign, measured, difference, green = signs[row & 1], level[row & 7], own[row & 7], rgb[1]
        for x in range(width):
            green[x] = measured[x + _PAD] + max(sign[x + _PAD], _F(0)) * difference[x + _PAD]
        row_colour = pattern[row & 1, 0] + pattern[row & 1, 1] - 1
        _fill(own, opposite, w_across, w_down, row, sign, green, rgb[row_colour])
        _fill(opposite, own, w_across, w_down, row, sign, green, rgb[2 - row_colour])
        roots = rgb.reshape(-1)
        for x in range(len(roots)):
            roots[x] = roots[x] * abs(roots[x]) - _PEDESTAL
        for channel in range(3):
            _mix(rgb, matrix[channel], planes[channel, row - top])


@kernel
def bin_sites(
    mosaic: np.ndarray,
    pattern: np.ndarray,
    black: np.ndarray,
    scale: np.ndarray,
    matrix: np.ndarray,
    left: int,
    top: int,
    step: int,
    planes: np.ndarray,
) -> None:
    """As `demosaic`, with one output pixel for each block of `step` × `step` sites; `step` is even."""
    height, width = planes.shape[1:]
    cells = step // 2
    sums = np.empty((3, width * cells), np.float32)
    rgb = np.empty((3, width), np.float32)
    for y in range(height):
        sums[:] = 0
        for row in range(top + y * step, top + (y + 1) * step):
            for column in range(left, left + 2):
                channel, dark, gain = (
                    pattern[row & 1, column & 1],
                    black[row & 1, column & 1],
                    scale[row & 1, column & 1],
                )
                share = _F((0.5 if channel == 1 else 1.0) / cells**2)
                source, total = mosaic[row, column:], sums[channel]
                for x in range(width * cells):
                    total[x] += share * min((_F(source[2 * x]) - dark) * gain, _F(1))
        if cells > 1:
            for channel in range(3):
                for x in range(width):
                    block = _F(0)
                    for cell in range(x * cells, (x + 1) * cells):
                        block += sums[channel, cell]
                    rgb[channel, x] = block
        for channel in range(3):
            _mix(rgb if cells > 1 else sums, matrix[channel], planes[channel, y])
