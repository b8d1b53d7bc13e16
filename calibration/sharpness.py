"""How sharp a picture is, by itself and beside its partner."""

import math
from itertools import pairwise

import cv2
import numpy as np

from twinshot.calibration.geometry import lattice, project, translation
from twinshot.calibration.haze import to_linear
from twinshot.calibration.resample import resample
from twinshot.core.images import to_grey

_WINDOW = 96
_PROBE_SIGMA = 1.5
_BAND_SIGMAS = (0.7, 1.4, 2.8, 5.6)


def matching_windows(
    target: np.ndarray, degraded: np.ndarray, homography: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Aligned float32 linear grey squares from all over two 8-bit pictures, at the pictures' own resolution."""
    size = np.array(degraded.shape[1::-1])
    side = int(min(_WINDOW, *(size - 16)))
    to_target, windows = np.linalg.inv(homography), []
    for left, top in (lattice((size[0] - side, size[1] - side), 5)).round().astype(int).tolist():
        source = project(to_target, np.array([[0, 0], [side, 0], [0, side], [side, side]]) + np.array([left, top]))
        (x0, y0), (x1, y1) = (
            (source.min(axis=0) - 3).astype(int).tolist(),
            (source.max(axis=0) + 4).astype(int).tolist(),
        )
        if min(x0, y0) < 0 or x1 > target.shape[1] or y1 > target.shape[0]:
            continue
        plane = (to_linear(to_grey(target[y0:y1, x0:x1])) * 65535).astype(np.uint16)[None]
        moved = resample(plane, translation(-x0, -y0) @ to_target @ translation(left, top), side, range(side))[0]
        windows.append(
            (moved * np.float32(1 / 65535), to_linear(to_grey(degraded[top : top + side, left : left + side])))
        )
    return windows


def edge_blur_px(windows: list[np.ndarray]) -> float | None:
    """The Gaussian σ of the sharpest edges, from how much a known further blur weakens them (Zhuo and Sim, 2011)."""
    found = []
    for window in windows:
        # The first blur keeps noise from passing for a sharp edge.
        first = cv2.GaussianBlur(window, (0, 0), 0.8)
        before, after = (
            _gradient(image)[6:-6, 6:-6] for image in (first, cv2.GaussianBlur(first, (0, 0), _PROBE_SIGMA))
        )
        peaks = (before > 0.6 * before.max()) & (before >= cv2.dilate(before, np.ones((3, 3), np.uint8)))
        if after.max() > 0.015 * window.mean() + 1e-4:
            ratio = np.median(before[peaks] / (cv2.dilate(after, np.ones((3, 3), np.uint8))[peaks] + 1e-9))
            found.append(_PROBE_SIGMA**2 / max(ratio**2 - 1, 0.02) - 0.8**2)
    return float(np.sqrt(max(np.percentile(found, 25), 0))) if len(found) >= 3 else None


def _bands(image: np.ndarray) -> np.ndarray:
    blurred = [cv2.GaussianBlur(image, (0, 0), _BAND_SIGMAS[0])]
    # Each blur continues from the last, and needs a shorter kernel than one from the start.
    for before, after in pairwise(_BAND_SIGMAS):
        sigma = math.sqrt(after**2 - before**2)
        blurred.append(cv2.GaussianBlur(blurred[-1], (2 * math.ceil(2.8 * sigma) + 1,) * 2, sigma))
    return -np.diff(blurred, axis=0)


def _gradient_power(image: np.ndarray) -> float:
    return sum(cv2.norm(cv2.Sobel(image, cv2.CV_32F, x, 1 - x, ksize=1, scale=0.5), cv2.NORM_L2SQR) for x in (0, 1))


def _gradient(image: np.ndarray) -> np.ndarray:
    return cv2.magnitude(*(cv2.Sobel(image, cv2.CV_32F, x, 1 - x, ksize=1, scale=0.5) for x in (0, 1)))


def relative_blur_px(windows: list[tuple[np.ndarray, np.ndarray]]) -> float | None:
    """The Gaussian σ by which the second pictures are softer than the first; negative if they are sharper.

    It compares how much of the first's fine and coarse detail the second keeps, so haze, which weakens both alike,
    and noise, which follows neither, do not count.
    """
    variances = []
    for first, second in windows:
        a, b = _bands(first), _bands(second)
        power, kept = (np.einsum("ijk,ijk->i", a, other) for other in (a, b))
        if kept[2] > 0.7 * np.sqrt(power[2]) * cv2.norm(b[2]) and power[0] > 0:
            share = np.maximum(kept / power / (kept[2] / power[2]), 0.02)
            band = 0 if share[0] > 0.15 else 1
            fine, coarse = (_gradient_power(a[index]) / power[index] for index in (band, 2))
            variances.append(-2 * np.log(share[band]) / max(fine - coarse, 0.01))
    if not variances:
        return None
    variance = float(np.median(variances))
    return float(np.sign(variance) * np.sqrt(abs(variance)))
