"""A frame's light as measurements need it: strictly linear, with the noise below black kept, and white at 1."""

import cv2
import numpy as np

from twinshot.calibration.frame import Development, Frame, RgbFrame
from twinshot.calibration.raw.bayer import BayerFrame

_TENT = np.array([0.5, 1, 0.5], np.float32)
_THUMBNAIL_WIDTH = 128


def samples(frame: Frame) -> tuple[np.ndarray, float, float]:
    """The picture's stored values, (height, width) or (height, width, 3), and their black and white."""
    if isinstance(frame, BayerFrame):
        return frame.mosaic[frame.top :, frame.left :][: frame.height, : frame.width], frame.black.mean(), frame.white
    assert isinstance(frame, RgbFrame)
    return frame.stored, 0, np.iinfo(frame.stored.dtype).max


def levels(frame: Frame) -> np.ndarray:
    """The stored values as float32, with black at 0 and white at 1."""
    values, black, white = samples(frame)
    return (values - np.float32(black)) * np.float32(1 / (white - black))


def grey(frame: Frame) -> np.ndarray:
    """A mosaic keeps its pattern, which any blur of 1.5 px or an even box removes."""
    light = levels(frame)
    return light if light.ndim == 2 else light.mean(axis=2)


def thumbnail(frame: Frame) -> np.ndarray:
    """A grey picture about 128 pixels wide."""
    values, black, white = samples(frame)
    step = max(frame.width // _THUMBNAIL_WIDTH // 2, 1) * 2
    columns, rows = frame.width // step, frame.height // step
    small = cv2.resize(values[: rows * step, : columns * step], (columns, rows), interpolation=cv2.INTER_AREA)
    return (small.reshape(rows, columns, -1).mean(axis=2) - black) / (white - black)


def levels_at(frame: Frame, points: np.ndarray, reach_px: float) -> np.ndarray:
    """The mean grey around each of the (..., 2) points; 0 outside the frame."""
    (values, black, white), reach = samples(frame), max(round(reach_px), 1)
    boxes = (values[y - reach : y + reach, x - reach : x + reach] for x, y in points.reshape(-1, 2).round().astype(int))
    means = np.array([box.mean() if box.size else black for box in boxes])
    return ((means - black) / (white - black)).reshape(points.shape[:-1])


def channels_at(frame: Frame, point: np.ndarray, reach_px: float) -> np.ndarray:
    """The mean red, green and blue of the camera around one point; 0 outside the frame."""
    (values, black, white), reach = samples(frame), 2 * max(round(reach_px / 2), 1)
    left, top = (2 * np.round(point / 2).astype(int) - reach).clip(0)
    box = values[top : top + 2 * reach, left : left + 2 * reach]
    if min(box.shape[:2]) < 2:
        return np.zeros(3)
    if isinstance(frame, BayerFrame):
        pattern = np.roll(frame.pattern, (-frame.top, -frame.left), (0, 1))
        sites = np.array([[box[y::2, x::2].mean() for x in range(2)] for y in range(2)])
        means = np.array([sites[pattern == channel].mean() for channel in range(3)])
    else:
        means = box.mean(axis=(0, 1))
    return (means - black) / (white - black)


def colours(frame: Frame, development: Development) -> np.ndarray:
    """(height, width, 3) float32, unclipped. Every colour has the same filter, so that the matrix may mix them."""
    native = levels(frame)
    if isinstance(frame, BayerFrame):
        pattern, planes = np.roll(frame.pattern, (-frame.top, -frame.left), (0, 1)), np.zeros((3, *native.shape), "f")
        for (y, x), channel in np.ndenumerate(pattern):
            planes[channel, y::2, x::2] = native[y::2, x::2] / np.count_nonzero(pattern == channel)
        native = cv2.merge([cv2.sepFilter2D(plane, -1, _TENT, _TENT) for plane in planes])
    return cv2.transform(native, development.matrix * development.gains)
