"""The monitor's geometry, from photographs of a chequerboard and of its inverse.

Their difference over their sum is free of shading and veil. A corner is the point about which that looks the same
turned half round, which no blur with a symmetric point-spread function can move.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from twinshot.calibration.frame import Frame
from twinshot.calibration.geometry import project, scaling
from twinshot.calibration.monitor.lens import Lens, fit_lens
from twinshot.calibration.monitor.light import grey, levels_at
from twinshot.calibration.monitor.screen import Screen
from twinshot.calibration.sharpness import edge_blur_px
from twinshot.core.images import halve, shrink

_SEARCH_SIDE = 800
_REACH = 0.4  # Of a cell.
_MAX_RESIDUAL = 0.02  # Of a cell.
_MIN_SIGMA_PX = 1.5
_SHARPEST_PX = 1.3  # What a perfect edge measures at half size.
_SAMPLED = 0.15  # Of a cell, each way from its centre.


@dataclass(frozen=True)
class BoardMeasurement:
    """What the chequerboard says of the rig. Lengths are in the camera's pixels."""

    lens: Lens
    residual_px: float
    brightness: float
    """The level of white in the middle of the screen."""
    blur_px: float | None
    cell_px: float
    """In the middle of the screen."""
    code_white: list[float]
    """The level of white at each bit of the code."""


def measure_board(screen: Screen, board: Frame, inverse: Frame) -> BoardMeasurement | None:
    """`None` unless the whole board is seen."""
    first, second = grey(board), grey(inverse)
    corners = _rough_corners(screen, first - second, first + second)
    if corners is None:
        return None
    cell_px = float(np.mean(np.linalg.norm(np.diff(corners[2:-2, 8:-8], axis=1), axis=2)))
    sigma = max(cell_px / 25, _MIN_SIGMA_PX)
    total = cv2.GaussianBlur(first + second, (0, 0), sigma)
    floor = 0.02 * float(total[::16, ::16].max())
    contrast = cv2.GaussianBlur(first - second, (0, 0), sigma) / np.maximum(total, floor)
    found = np.array(
        [_centre_of_symmetry(contrast, corner, round(_REACH * cell_px)) for corner in corners.reshape(-1, 2)]
    )
    if not np.isfinite(found).all():
        return None
    lens, residual_px = fit_lens(screen.corners.reshape(-1, 2), found, board.size)
    if residual_px > _MAX_RESIDUAL * cell_px:
        return None

    def white_at(screen_points: np.ndarray, reach: float) -> np.ndarray:
        return np.sum(
            [levels_at(frame, lens.see(screen_points), reach * cell_px) for frame in (board, inverse)], axis=0
        )

    middle = screen.corners[2:-2:2, 8:-8:2]
    code_white = white_at(screen.code_cells, _SAMPLED).mean(axis=2).ravel().tolist()
    blur_px = _blur_px(first - second, lens.see(middle[::2, ::2]).reshape(-1, 2), cell_px)
    return BoardMeasurement(lens, residual_px, float(white_at(middle, 0.5).mean()), blur_px, cell_px, code_white)


def read_code(screen: Screen, sighting: BoardMeasurement, frame: Frame) -> np.ndarray | None:
    """The bits in the frame's margin; `None` if they are faint, or mixed with those of another picture."""
    cells = levels_at(frame, sighting.lens.see(screen.code_cells), _SAMPLED * sighting.cell_px)
    contrast = (cells[..., 1] - cells[..., 0]) / np.maximum(np.reshape(sighting.code_white, (2, -1)), 1e-6)
    typical = np.percentile(np.abs(contrast), 85, axis=1, keepdims=True)
    is_clear = (typical > 0.1).all() and (np.abs(contrast) > 0.65 * typical).all()
    return contrast[0] > 0 if is_clear and np.array_equal(*(contrast > 0)) else None


def _rough_corners(screen: Screen, difference: np.ndarray, total: np.ndarray) -> np.ndarray | None:
    """In the order of `screen.corners`, however the camera is turned."""
    width = difference.shape[1]
    difference, total = (shrink(cv2.GaussianBlur(image, (3, 3), 0), _SEARCH_SIDE) for image in (difference, total))
    contrast = cv2.GaussianBlur(difference, (0, 0), 1) / np.maximum(total, 0.05 * total.max() + 1e-9)
    # OpenCV misses corners between soft edges, so these are hardened.
    picture = (128 + 127 * (3 * contrast / (np.percentile(np.abs(contrast), 80) + 1e-6)).clip(-1, 1)).astype(np.uint8)
    rows, columns = screen.corners.shape[:2]
    is_found, points = cv2.findChessboardCornersSB(picture, (columns, rows), flags=cv2.CALIB_CB_EXHAUSTIVE)
    if not is_found:
        return None
    corners = points.reshape(rows, columns, 2).astype(float)
    (ax, ay), (dx, dy) = corners[0, -1] - corners[0, 0], corners[-1, 0] - corners[0, 0]
    corners = corners[::-1] if ax * dy - ay * dx < 0 else corners
    x, y = corners[:2, :2].mean(axis=(0, 1)).round().astype(int)
    corners = corners if contrast[y, x] > 0 else corners[::-1, ::-1]
    return project(scaling(width / contrast.shape[1]), corners)


def _centre_of_symmetry(contrast: np.ndarray, guess: np.ndarray, reach: int) -> np.ndarray:
    """Windows are centred on whole or half pixels, so that nothing is interpolated."""
    for _ in range(6):
        twice = np.round(2 * guess).astype(int)
        (left, top), (right, bottom) = twice // 2 - reach, twice - twice // 2 + reach + 1
        window = contrast[max(top, 0) : bottom, max(left, 0) : right]
        if window.shape != (bottom - top, right - left):
            return np.full(2, np.nan)
        odd, even = (window - window[::-1, ::-1]) / 2, (window + window[::-1, ::-1]) / 2
        y, x = np.indices(window.shape) - (np.array(window.shape) - 1)[:, None, None] / 2
        weight = (1 - (x * x + y * y) / reach**2).clip(0).ravel()
        # Shading that the sum has not cancelled makes one side steeper, which is no shift.
        terms = [*(cv2.Sobel(even, -1, dx, 1 - dx, ksize=1, scale=-0.5) for dx in (1, 0)), x, y, x * even, y * even]
        design = np.stack([term.ravel() * weight for term in terms], axis=1)
        guess = twice / 2 + np.linalg.lstsq(design, odd.ravel() * weight, rcond=None)[0][:2]
        if np.abs(guess - twice / 2).max() < 0.3:
            break
    return guess


def _blur_px(difference: np.ndarray, corners: np.ndarray, cell_px: float) -> float | None:
    """Measured at half size, where a mosaic has no pattern."""
    reach = 2 * max(round(cell_px / 2), 12)
    windows = (difference[y - reach : y + reach, x - reach : x + reach] for x, y in corners.astype(int))
    blur = edge_blur_px([halve(window) for window in windows if window.shape == (2 * reach, 2 * reach)])
    return None if blur is None else float(np.sqrt(max((2 * blur) ** 2 - _SHARPEST_PX**2, 0)))
