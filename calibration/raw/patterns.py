"""Demosaicing colour filters that neither our Bayer kernel nor LibRaw knows, such as a phone's Quad Bayer."""

import cv2
import numpy as np

from twinshot.core.transfer import WHITE
from twinshot.core.workers import parallel_each, strips

_ROUNDS = 2  # More make false colours at edges.
_PEDESTAL = 0.02  # Added under the root, so that noise about black is interpolated almost linearly.
_X_TRANS_GREENS = 20


def needs_own_demosaic(pattern: np.ndarray) -> bool:
    """Whether a DNG's colour filter is one that LibRaw would take for another."""
    is_x_trans = pattern.shape == (6, 6) and np.count_nonzero(pattern == 1) == _X_TRANS_GREENS
    return pattern.shape not in ((2, 2), (8, 2)) and not is_x_trans


def demosaic_any(mosaic: np.ndarray, pattern: np.ndarray, black: float, white: float, gains: np.ndarray) -> np.ndarray:
    """(height, width, 3) uint16 camera colours with white at 65535, from a mosaic whose first sites are `pattern`.

    Each colour is filled in as a smooth difference from the mean of the three, which carries the detail. Those
    differences are taken between square roots of the light, balanced by `gains`, where they vary least.
    """
    height, width = mosaic.shape
    pixels, gains = np.empty((height, width, 3), np.uint16), gains.astype(np.float32)
    sigma = max(pattern.shape) / 3
    side = 2 * int(np.ceil(2.5 * sigma)) + 1
    margin = _ROUNDS * side // 2

    def blurred(values: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(values, (side, side), sigma)

    def fill(rows: range) -> None:
        top, bottom = max(rows.start - margin, 0), min(rows.stop + margin, height)
        colours = pattern[np.ix_(np.arange(top, bottom) % len(pattern), np.arange(width) % pattern.shape[1])]
        light = np.minimum((mosaic[top:bottom] - np.float32(black)) / np.float32(white - black), 1) * gains[colours]
        roots = np.sqrt(np.maximum(light + _PEDESTAL, 0))
        masks = [(colours == colour).astype(np.float32) for colour in range(3)]
        shares = [1 / np.maximum(blurred(mask), 1e-9) for mask in masks]
        mean = np.zeros_like(roots)
        for _ in range(_ROUNDS):
            offsets = [blurred((roots - mean) * mask) * share for mask, share in zip(masks, shares, strict=True)]
            common = sum(offsets) / 3
            offsets = [offset - common for offset in offsets]
            mean = roots - sum(offset * mask for offset, mask in zip(offsets, masks, strict=True))
        filled = np.dstack([mean + offset for offset in offsets])[rows.start - top : rows.stop - top]
        native = (filled * np.abs(filled) - _PEDESTAL) / gains
        pixels[rows.start : rows.stop] = native.clip(0, 1) * WHITE + 0.5

    parallel_each(fill, strips(height, 256))
    return pixels
