"""Small aligned copies of two frames, on which their light and content are compared."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from twinshot.calibration.frame import Development, Frame
from twinshot.calibration.geometry import scaling, shift_px
from twinshot.calibration.haze import TileFit, to_linear

LONG_SIDE = 480
_SHORTEST_SIDE = 48
_STILL_PX = 0.05


@dataclass(frozen=True, eq=False)
class Miniature:
    """A frame reduced to about 480 px on its long side."""

    pixels: np.ndarray
    """8-bit sRGB."""
    to_frame: np.ndarray
    """3×3, from its pixels to the frame's."""

    @staticmethod
    def of(frame: Frame, development: Development) -> "Miniature":
        """Of a frame, as `development` shows it."""
        step = frame.step_for(LONG_SIDE)
        preview = frame.preview(development, step)
        scale = max(min(LONG_SIDE / max(preview.shape), 1), _SHORTEST_SIDE / min(preview.shape[:2]))
        size = round(preview.shape[1] * scale), round(preview.shape[0] * scale)
        to_preview = scaling(preview.shape[1] / size[0], preview.shape[0] / size[1])
        return Miniature(cv2.resize(preview, size, interpolation=cv2.INTER_AREA), scaling(step) @ to_preview)


class Overlay:
    """A target's miniature laid over an input's, by the `homography` between their frames.

    `pixels` holds the target's and the input's 8-bit sRGB, `target` and `input` are the same in float32 linear light,
    and `common` is true where both frames exist.
    """

    def __init__(self, target: Miniature, degraded: Miniature, homography: np.ndarray) -> None:
        warp, size = np.linalg.inv(degraded.to_frame) @ homography @ target.to_frame, degraded.pixels.shape[1::-1]
        self.to_frame = degraded.to_frame
        if target.pixels.shape == degraded.pixels.shape and shift_px(warp, size) < _STILL_PX:
            moved, self.common = target.pixels, np.ones(size[::-1], bool)
        else:
            moved = cv2.warpPerspective(target.pixels, warp, size, None, cv2.INTER_CUBIC, cv2.BORDER_REPLICATE)
            everywhere = np.ones(target.pixels.shape[:2], np.uint8)
            self.common = cv2.warpPerspective(everywhere, warp, size, flags=cv2.INTER_NEAREST).astype(bool)
        self.pixels = moved, degraded.pixels
        self.target, self.input = map(to_linear, self.pixels)

    @cached_property
    def fit(self) -> TileFit:
        """The haze model, fitted to each tile."""
        return TileFit.of(self.target, self.input, self.common)
