"""The local features by which two views of one place are recognised."""

from dataclasses import dataclass

import cv2
import numpy as np

from twinshot.core.images import to_grey

_KEYPOINTS = 900
_SIDE = 420  # Of a square with the picture's area.
_SIGNATURE = (24, 24)

# SIFT's 4 × 4 × 8 bins as they fall in a mirrored picture.
MIRRORED = np.arange(128).reshape(4, 4, 8)[::-1, :, -np.arange(8)].ravel()


@dataclass(frozen=True, eq=False)
class Features:
    size: np.ndarray
    """Width and height of the picture in which `points` lie."""
    points: np.ndarray
    """(count, 2) float32."""
    descriptors: np.ndarray
    """(count, 128) uint8 RootSIFT, of length about 512."""

    def unit_descriptors(self) -> np.ndarray:
        return self.descriptors * np.float32(1 / 512)

    def select(self, which: np.ndarray) -> "Features":
        return Features(self.size, self.points[which], self.descriptors[which])


def describe(pixels: np.ndarray, ignored: np.ndarray | None = None) -> Features:
    """Of 8-bit pixels. `ignored` is the (4, 2) outline of a chart, which would be found again in every scene."""
    grey = to_grey(pixels)
    scale = _SIDE / np.sqrt(grey.size)
    grey = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
    # Equal contrast everywhere spreads the features over the frame, and makes them the same in any light.
    smooth = grey.astype(np.float32)
    local = smooth - cv2.blur(smooth, (41, 41))
    floor = np.float32(0.3 * np.abs(local).mean() + 0.3)
    even = cv2.convertScaleAbs(np.clip(local / (cv2.blur(np.abs(local), (41, 41)) + floor) * 40 + 128, 0, 255))
    mask = np.ones(grey.shape, np.uint8)
    if ignored is not None:
        cv2.fillConvexPoly(mask, (ignored * scale).round().astype(np.int32), (0,))
    keypoints, descriptors = cv2.SIFT.create(_KEYPOINTS).detectAndCompute(even, mask)
    points = np.array([keypoint.pt for keypoint in keypoints], np.float32).reshape(-1, 2)
    if descriptors is None:
        return Features(np.array(grey.shape[::-1]), points, np.zeros((0, 128), np.uint8))
    root = np.sqrt(descriptors / (descriptors.sum(axis=1, keepdims=True) + 1e-6))
    # OpenCV's threads decide the order in which keypoints come.
    order = np.lexsort((descriptors @ np.arange(128), *points.T))
    return Features(np.array(grey.shape[::-1]), points[order], cv2.convertScaleAbs(root, alpha=512)[order])


def signature(pixels: np.ndarray) -> np.ndarray:
    """A tiny grey copy, which recompression and resizing leave as it is."""
    return cv2.resize(to_grey(pixels), _SIGNATURE, interpolation=cv2.INTER_AREA)
