"""Whether a picture fits its partner better when it is turned or mirrored, and which of many pictures it fits."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from twinshot.calibration.registration.register import register
from twinshot.core.images import to_grey

_SKETCH_SIDE = 64
_LIKELY = 0.2  # The correlation of two sketches from which the pictures may show one view.
_MARGIN = 0.1
_TRIES = 5


class Orientation(NamedTuple):
    """What must be done to a picture: first the mirroring from left to right, then the turns."""

    is_mirrored: bool
    turns: int
    """Clockwise quarter turns."""

    def applied(self, pixels: np.ndarray) -> np.ndarray:
        """The picture in this orientation."""
        return np.ascontiguousarray(np.rot90(pixels[:, ::-1] if self.is_mirrored else pixels, -self.turns))


_OTHERS = [Orientation(is_mirrored, turns) for is_mirrored in (False, True) for turns in range(4)][1:]


def sketch(pixels: np.ndarray) -> np.ndarray:
    """A tiny square of an 8-bit picture's texture, equally strong everywhere and of length 1."""
    grey = cv2.resize(to_grey(pixels), (_SKETCH_SIDE, _SKETCH_SIDE), interpolation=cv2.INTER_AREA).astype(np.float32)
    detail = grey - cv2.blur(grey, (5, 5))
    even = detail / np.sqrt(cv2.blur(detail * detail, (7, 7)) + np.float32(0.5))
    return even / (np.linalg.norm(even) + np.float32(1e-6))


def better_orientation(target: np.ndarray, degraded: np.ndarray, *, thorough: bool) -> Orientation | None:
    """For two small 8-bit pictures, the orientation in which the input fits clearly better than it does now.

    Only a `thorough` search finds it if the frames are also far apart.
    """
    ours, theirs = sketch(target), sketch(degraded)
    likeness = {each: float(np.vdot(ours, each.applied(theirs))) for each in _OTHERS}
    least = -1 if thorough else max(_LIKELY, float(np.vdot(ours, theirs)) + _MARGIN)
    candidates = sorted((each for each in _OTHERS if likeness[each] > least), key=lambda each: -likeness[each])
    if not candidates:
        return None
    # A scene with some symmetry fits in part when it is mirrored, so the best of all is needed.
    fits = {each: _agreement(target, each.applied(degraded)) for each in candidates}
    best = max(fits, key=lambda each: fits[each])
    return best if fits[best] and fits[best] > _agreement(target, degraded) + _MARGIN else None


def likeliest(picture: np.ndarray, sketches: Sequence[np.ndarray]) -> list[int]:
    """The indices of the few sketches that are most like an 8-bit picture, the best first."""
    own = sketch(picture)
    return np.argsort([-np.vdot(own, each) for each in sketches], kind="stable")[:_TRIES].tolist()


def _agreement(target: np.ndarray, degraded: np.ndarray) -> float:
    """The mean correlation over the frame once the pictures are registered; 0 if they cannot be."""
    if (target.shape[0] - target.shape[1]) * (degraded.shape[0] - degraded.shape[1]) < 0:
        return 0
    found = register(target, cv2.resize(degraded, target.shape[1::-1], interpolation=cv2.INTER_AREA))
    return float(np.nan_to_num(found.residuals.correlation).mean()) if found else 0
