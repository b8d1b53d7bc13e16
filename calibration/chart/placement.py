"""Which patches a lattice's points are: the placement, turn and layout whose colours fit best.

The fit is the share of the reference colours' variance that any affine map of the observed ones explains (Pillai's
trace over three). Casts, haze, exposure and an uncorrected camera's colours are all such maps, near enough.
"""

from functools import cache

import cv2
import numpy as np

from twinshot.calibration.chart.layouts import COLUMNS, CORNER_PATCHES, GRID, LAYOUTS, ROWS, Layout, published
from twinshot.core.jit import kernel
from twinshot.core.transfer import linear_to_srgb

_PATCHES = COLUMNS * ROWS
_WORTH_CLIMBING = 0.36
_REACH = COLUMNS - 1


@cache
def encoded_reference(layout: Layout) -> np.ndarray:
    """(24, 3), roughly as an sRGB photograph shows the chart."""
    return linear_to_srgb(published(layout).linear.clip(0) + 0.01)


def whitened(colours: np.ndarray) -> np.ndarray:
    """(count, 3) colours with their mean removed, as three orthonormal columns."""
    return np.ascontiguousarray(np.linalg.qr(colours - colours.mean(axis=0))[0])


@cache
def _whitened_references() -> np.ndarray:
    return np.stack([whitened(encoded_reference(layout)) for layout in LAYOUTS])


def best_placement(image: np.ndarray, lattices: np.ndarray) -> tuple[float, Layout, np.ndarray] | None:
    """The fit, the layout, and the homography from chart coordinates to the pixels of a contiguous 8-bit picture."""
    pose = np.zeros(8)
    fit, layout = _search(image, np.ascontiguousarray(lattices), _whitened_references(), pose)
    if fit < _WORTH_CLIMBING:
        return None
    return fit, LAYOUTS[layout], np.append(pose, 1).reshape(3, 3) @ [[1, 0, -2.5], [0, 1, -1.5], [0, 0, 1]]


def through_corners(corner_centres: np.ndarray) -> np.ndarray:
    """The homography from chart coordinates that puts the corner patches at these (4, 2) points."""
    return cv2.getPerspectiveTransform(GRID[CORNER_PATCHES].astype(np.float32), corner_centres.astype(np.float32))


@kernel
def _sample(image: np.ndarray, x: float, y: float, out: np.ndarray, row: int) -> None:
    x, y = min(max(x, 0.0), image.shape[1] - 1.001), min(max(y, 0.0), image.shape[0] - 1.001)
    left, top = int(x), int(y)
    x, y = x - left, y - top
    for channel in range(3):
        upper = (1 - x) * image[top, left, channel] + x * image[top, left + 1, channel]
        lower = (1 - x) * image[top + 1, left, channel] + x * image[top + 1, left + 1, channel]
        out[row, channel] = (1 - y) * upper + y * lower


@kernel
def colour_fit(colours: np.ndarray, reference: np.ndarray) -> float:
    """From 0 to 1, for (count, 3) 8-bit `colours` and a `whitened` reference. Row i is of patch i % len(reference)."""
    count = len(colours)
    r = g = b = rr = rg = rb = gg = gb = bb = 0.0
    for row in range(count):
        red, green, blue = colours[row, 0], colours[row, 1], colours[row, 2]
        r, g, b = r + red, g + green, b + blue
        rr, gg, bb = rr + red * red, gg + green * green, bb + blue * blue
        rg, rb, gb = rg + red * green, rb + red * blue, gb + green * blue
    rr, gg, bb = rr - r * r / count, gg - g * g / count, bb - b * b / count
    rg, rb, gb = rg - r * g / count, rb - r * b / count, gb - g * b / count
    # Without this, the faint colour noise of a grey texture would count as much as a chart's colours.
    ridge = 0.001 * (rr + gg + bb) + 0.3 * count
    rr, gg, bb = rr + ridge, gg + ridge, bb + ridge
    i_rr, i_gg, i_bb = gg * bb - gb * gb, rr * bb - rb * rb, rr * gg - rg * rg
    i_rg, i_rb, i_gb = rb * gb - rg * bb, rg * gb - rb * gg, rg * rb - rr * gb
    explained = 0.0
    for axis in range(3):
        r = g = b = 0.0
        for start in range(0, count, len(reference)):
            for patch in range(len(reference)):
                weight = reference[patch, axis]
                r += weight * colours[start + patch, 0]
                g += weight * colours[start + patch, 1]
                b += weight * colours[start + patch, 2]
        explained += i_rr * r * r + i_gg * g * g + i_bb * b * b + 2 * (i_rg * r * g + i_rb * r * b + i_gb * g * b)
    return explained * len(reference) / (3 * count * (rr * i_rr + rg * i_rg + rb * i_rb))


@kernel
def _pose_fit(image: np.ndarray, pose: np.ndarray, reference: np.ndarray, colours: np.ndarray) -> float:
    """Four samples in each patch, so that the fit peaks with the patches centred."""
    for row in range(4 * _PATCHES):
        quarter, patch = row // _PATCHES, row % _PATCHES
        i, j = patch % COLUMNS - 2.65 + 0.3 * (quarter & 1), patch // COLUMNS - 1.65 + 0.3 * (quarter >> 1)
        w = 1 / max(pose[6] * i + pose[7] * j + 1, 0.1)
        _sample(
            image, (pose[0] * i + pose[1] * j + pose[2]) * w, (pose[3] * i + pose[4] * j + pose[5]) * w, colours, row
        )
    return colour_fit(colours, reference)


@kernel
def _nudge(pose: np.ndarray, entry: int, pixels: float) -> None:
    """Change one entry of a pose by as much as moves the chart's edge by about `pixels`, keeping its centre."""
    if entry < 6:
        pose[entry] += pixels / (2.5, 1.5, 1.0)[entry % 3]
    else:
        tilt = pixels / 25
        pose[entry] += tilt
        pose[entry - 6] += tilt * pose[2]
        pose[entry - 3] += tilt * pose[5]


@kernel
def _climb(image: np.ndarray, pose: np.ndarray, reference: np.ndarray) -> float:
    colours = np.empty((4 * _PATCHES, 3))
    best = _pose_fit(image, pose, reference, colours)
    for pixels in (1.2, 1.2, 0.6, 0.6, 0.3):
        for entry in (2, 5, 0, 4, 1, 3, 6, 7):
            for step in (pixels, -pixels):
                _nudge(pose, entry, step)
                fit = _pose_fit(image, pose, reference, colours)
                if fit > best:
                    best = fit
                    break
                _nudge(pose, entry, -step)
    return best


@kernel
def _search(
    image: np.ndarray, lattices: np.ndarray, references: np.ndarray, best_pose: np.ndarray
) -> tuple[float, int]:
    """A pose is the first eight entries of the homography from chart coordinates, measured from the chart's middle."""
    side = 2 * _REACH + 1
    around, colours, pose = np.empty((side * side, 3)), np.empty((_PATCHES, 3)), np.empty(8)
    best, best_layout = 0.0, 0
    for lattice in lattices:
        ox, oy, ux, uy, vx, vy = (
            lattice[0, 0],
            lattice[0, 1],
            lattice[1, 0],
            lattice[1, 1],
            lattice[2, 0],
            lattice[2, 1],
        )
        leading, leading_layout = 0.0, 0
        for _ in range(4):
            ux, uy, vx, vy = vx, vy, -ux, -uy
            for row in range(side * side):
                i, j = row % side - _REACH, row // side - _REACH
                if abs(j) < ROWS:
                    _sample(image, ox + i * ux + j * vx, oy + i * uy + j * vy, around, row)
            for origin in range(_PATCHES):
                column, row = origin % COLUMNS, origin // COLUMNS
                for patch in range(_PATCHES):
                    at = (patch // COLUMNS - row + _REACH) * side + patch % COLUMNS - column + _REACH
                    for channel in range(3):
                        colours[patch, channel] = around[at, channel]
                for layout in range(len(references)):
                    fit = colour_fit(colours, references[layout])
                    if fit > leading:
                        leading, leading_layout = fit, layout
                        pose[0], pose[1], pose[2] = ux, vx, ox + (2.5 - column) * ux + (1.5 - row) * vx
                        pose[3], pose[4], pose[5] = uy, vy, oy + (2.5 - column) * uy + (1.5 - row) * vy
                        pose[6] = pose[7] = 0
        if leading > _WORTH_CLIMBING:
            leading = _climb(image, pose, references[leading_layout])
        if leading > best:
            best, best_layout = leading, leading_layout
            for entry in range(8):
                best_pose[entry] = pose[entry]
    return best, best_layout
