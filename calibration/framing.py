"""Which part of a pair is released, and the pixels of each frame within it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from twinshot.calibration.frame import Development, Frame
from twinshot.calibration.geometry import Size, corners, project, rescaled, scaling, translation
from twinshot.calibration.resample import resample
from twinshot.core.transfer import Encoding, encode, pixel_type
from twinshot.core.workers import parallel_each, strips

_FILTER_REACH = 2  # Pixels that interpolation reads beyond the nearest two.
_Box = tuple[int, int, int, int]


@dataclass(frozen=True, eq=False)
class Framing:
    """The released picture's size, and where its pixels lie in both frames."""

    size: Size
    to_input: np.ndarray
    """From released pixels to the input's."""
    to_target: np.ndarray
    reduction: float

    @property
    def is_registered(self) -> bool:
        """Whether the target is moved onto the input."""
        return not np.array_equal(self.to_input, self.to_target)

    def reduced(self, scale: int) -> "Framing":
        """The same area, for frames that are `scale` times smaller."""
        size = self.size[0] // scale, self.size[1] // scale
        to_input, to_target = (rescaled(each, 1 / scale).round(9) for each in (self.to_input, self.to_target))
        return Framing(size, to_input, to_target, self.reduction)


def choose_framing(
    frame_size: Size,
    target_to_input: np.ndarray | None,
    size: Size | None = None,
    avoid: Sequence[np.ndarray] = (),
    *,
    within: tuple[int, int, int, int] | None = None,
    enlarge: bool = False,
    multiple: int = 1,
) -> Framing:
    """The area that both frames show, beside the (n, 2) outlines in `avoid`, cropped and reduced to `size`.

    Without `target_to_input` the frames are taken as aligned. `within` is a box of left, top, width and height. All
    are in the input's pixels. An area smaller than `size` takes only its shape, unless `enlarge` is set. The size
    and the first corner are multiples of `multiple`.
    """
    left, top, (right, bottom) = 0, 0, frame_size
    if target_to_input is not None:
        outer = corners(frame_size)
        x, y = project(target_to_input, outer - _FILTER_REACH * np.sign(outer - outer.mean(axis=0))).T
        left, right = max(math.ceil(max(x[0], x[3])), 0), min(math.floor(min(x[1], x[2])) + 1, right)
        top, bottom = max(math.ceil(max(y[0], y[1])), 0), min(math.floor(min(y[2], y[3])) + 1, bottom)
    if within:
        left, right = max(left, within[0]), min(right, within[0] + within[2])
        top, bottom = max(top, within[1]), min(bottom, within[1] + within[3])
    for outline in avoid:
        left, top, right, bottom = _largest_beside((left, top, right, bottom), outline)
    left, top = left + -left % multiple, top + -top % multiple
    width, height = (right - left) // multiple * multiple, (bottom - top) // multiple * multiple
    size = (size if enlarge else fitted(size, (width, height))) if size else (width, height)
    size = size[0] // multiple * multiple, size[1] // multiple * multiple
    reduction = min(width / size[0], height / size[1]) if min(size) > 0 else 1
    margin = [
        (whole - reduction * side) // (2 * multiple) * multiple
        for whole, side in zip((width, height), size, strict=True)
    ]
    to_input = translation(left + max(margin[0], 0), top + max(margin[1], 0)) @ scaling(reduction)
    to_target = to_input if target_to_input is None else np.linalg.inv(target_to_input) @ to_input
    return Framing(size, to_input, to_target, reduction)


def fitted(size: Size, limit: Size) -> Size:
    """`size`, or the largest size of its shape that is within `limit`."""
    scale = min(limit[0] / size[0], limit[1] / size[1], 1)
    return round(size[0] * scale), round(size[1] * scale)


def cover(picture: np.ndarray, size: Size) -> np.ndarray:
    """The middle of a picture, scaled to fill `size`. One that fills it already keeps its pixels."""
    height, width = picture.shape[:2]
    scale = max(size[0] / width, size[1] / height)
    kept = round(size[0] / scale), round(size[1] / scale)
    middle = picture[(height - kept[1]) // 2 :, (width - kept[0]) // 2 :][: kept[1], : kept[0]]
    return cv2.resize(middle, size, interpolation=cv2.INTER_AREA if scale <= 1 else cv2.INTER_CUBIC)


def _largest_beside(box: _Box, points: np.ndarray) -> _Box:
    left, top, right, bottom = box
    (x0, y0), (x1, y1) = (
        np.floor(points.min(axis=0)).astype(int).tolist(),
        np.ceil(points.max(axis=0)).astype(int).tolist(),
    )
    sides = [
        (left, top, right, min(y0, bottom)),
        (left, max(y1 + 1, top), right, bottom),
        (left, top, min(x0, right), bottom),
        (max(x1 + 1, left), top, right, bottom),
    ]
    return max(sides, key=lambda side: max(side[2] - side[0], 0) * max(side[3] - side[1], 0))


def render(
    frame: Frame, development: Development, to_frame: np.ndarray, framing: Framing, bits: int, encoding: Encoding
) -> np.ndarray:
    """Released pixels. A plain crop is copied; anything else is resampled once, in linear light."""
    width, height = framing.size
    pixels = np.empty((height, width, 3), pixel_type(bits))
    left, top = to_frame[:2, 2].round().astype(int).tolist()
    planes = None if np.array_equal(to_frame, translation(left, top)) else frame.planes(development)

    def fill(rows: range) -> None:
        if planes is None:
            window = range(left, left + width), range(top + rows.start, top + rows.stop)
            pixels[rows.start : rows.stop] = frame.window_pixels(development, *window, bits, encoding)
        else:
            encode(
                resample(planes, to_frame, width, rows, framing.reduction),
                bits,
                encoding,
                pixels[rows.start : rows.stop],
            )

    parallel_each(fill, strips(height))
    return pixels
