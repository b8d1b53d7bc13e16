"""The local features by which two views of one place are recognised."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from twinshot.calibration.geometry import project
from twinshot.calibration.miniature import Miniature
from twinshot.core.images import to_grey

_KEYPOINTS = 900
_SIDE = 420  # Of a square with the picture's area.
_CHART_WIDENING = 0.15
_SIGNATURE = (24, 24)

# SIFT's 4 × 4 × 8 bins as they fall in a mirrored picture.
MIRRORED = np.arange(128).reshape(4, 4, 8)[::-1, :, -np.arange(8)].ravel()


@dataclass(frozen=True, eq=False)
class Features:
    """A picture's keypoints and their descriptors."""

    size: np.ndarray
    """Width and height of the picture in which `points` lie."""
    points: np.ndarray
    """(count, 2) float32."""
    descriptors: np.ndarray
    """(count, 128) uint8 RootSIFT, of length about 512."""

    def unit_descriptors(self) -> np.ndarray:
        """(count, 128) float32, each of length about 1."""
        return self.descriptors * np.float32(1 / 512)

    def select(self, which: np.ndarray) -> "Features":
        """The features at these indices, or where this mask is true."""
        return Features(self.size, self.points[which], self.descriptors[which])


def describe(pixels: np.ndarray, ignored: Sequence[np.ndarray] = ()) -> Features:
    """Of 8-bit pixels. `ignored` are the (4, 2) outlines of charts, which would be found again in every scene."""
    grey = to_grey(pixels)
    scale = _SIDE / np.sqrt(grey.size)
    grey = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
    # Equal contrast everywhere spreads the features over the frame, and makes them the same in any light.
    smooth = grey.astype(np.float32)
    local = smooth - cv2.blur(smooth, (41, 41))
    floor = np.float32(0.3 * np.abs(local).mean() + 0.3)
    even = cv2.convertScaleAbs(np.clip(local / (cv2.blur(np.abs(local), (41, 41)) + floor) * 40 + 128, 0, 255))
    mask = np.ones(grey.shape, np.uint8)
    for outline in ignored:
        cv2.fillConvexPoly(mask, (outline * scale).round().astype(np.int32), (0,))
    keypoints, descriptors = cv2.SIFT.create(_KEYPOINTS).detectAndCompute(even, mask)
    points = np.array([keypoint.pt for keypoint in keypoints], np.float32).reshape(-1, 2)
    if descriptors is None:
        return Features(np.array(grey.shape[::-1]), points, np.zeros((0, 128), np.uint8))
    root = np.sqrt(descriptors / (descriptors.sum(axis=1, keepdims=True) + 1e-6))
    # OpenCV's threads decide the order in which keypoints come.
    order = np.lexsort((descriptors @ np.arange(128), *points.T))
    return Features(np.array(grey.shape[::-1]), points[order], cv2.convertScaleAbs(root, alpha=512)[order])


def scene_features(miniature: Miniature, charts: Sequence[np.ndarray]) -> Features:
    """Of a target's miniature. `charts` are (4, 2) outlines in the frame's pixels."""
    to_miniature = np.linalg.inv(miniature.to_frame)
    # A chart's edge makes features a little way outside it too.
    widened = [outline + _CHART_WIDENING * (outline - outline.mean(axis=0)) for outline in charts]
    return describe(miniature.pixels, [project(to_miniature, outline) for outline in widened])


def signature(pixels: np.ndarray) -> np.ndarray:
    """A tiny grey copy, which recompression and resizing leave as it is."""
    return cv2.resize(to_grey(pixels), _SIGNATURE, interpolation=cv2.INTER_AREA)
