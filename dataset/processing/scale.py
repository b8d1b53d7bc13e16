"""Pairs whose target is a whole number of times the size of the input.

The checks see the input enlarged to its target's size. A release has the input's own pixels.
"""

from collections.abc import Callable

import numpy as np

from twinshot.baseline.pairs import enlarge
from twinshot.calibration.frame import NATIVE, Frame, RgbFrame
from twinshot.calibration.geometry import Size


def with_pixels(frame: Frame, change: Callable[[np.ndarray], np.ndarray]) -> Frame:
    """The frame after `change` of its (height, width, 3) pixels. A mosaic is demosaiced first."""
    if not isinstance(frame, RgbFrame):
        frame = RgbFrame(frame.pixels(NATIVE, 16, "linear"), "linear", frame.exif, frame.as_shot)
    stored = np.ascontiguousarray(change(frame.stored))
    return RgbFrame(stored, frame.encoding, frame.exif, frame.as_shot if frame.is_raw else None)


def at_one_size(target: Frame, degraded: Frame, scale: int) -> tuple[Frame, Frame]:
    """The target cropped to a multiple of `scale` at its right and bottom, and the input enlarged to that size."""
    width, height = target.width // scale, target.height // scale
    return (
        _cropped(target, (width * scale, height * scale)),
        with_pixels(degraded, lambda pixels: enlarge(pixels[:height, :width], scale)),
    )


def _cropped(frame: Frame, size: Size) -> Frame:
    return frame if frame.size == size else with_pixels(frame, lambda pixels: pixels[: size[1], : size[0]])
