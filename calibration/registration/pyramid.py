"""A frame prepared for registration."""

import cv2
import numpy as np

from twinshot.calibration.geometry import scaling
from twinshot.calibration.registration.bands import band_pass


class Pyramid:
    """A uint16 grey picture at halving sizes, each made when first asked for. Level 0 is reduced by `reduction`."""

    def __init__(self, grey: np.ndarray, reduction: float = 1) -> None:
        height, width = grey.shape
        if reduction != 1:
            grey = cv2.resize(grey, (round(width / reduction), round(height / reduction)), interpolation=cv2.INTER_AREA)
        self.size, self.shape = (width, height), grey.shape
        self._to_frame = scaling(width / grey.shape[1], height / grey.shape[0])
        self._greys = [grey]
        self._bands: dict[int, np.ndarray] = {}

    def band(self, level: int) -> np.ndarray:
        """The fine detail of a level, as uint16 about `ZERO`."""
        while len(self._greys) <= level:
            self._greys.append(cv2.pyrDown(self._greys[-1]))
        if level not in self._bands:
            self._bands[level] = band_pass(self._greys[level])
        return self._bands[level]

    def pixels_to_reach(self, level: int) -> int:
        """About how many `band` has yet to go through."""
        return 0 if level in self._bands else self._greys[min(level, len(self._greys) - 1)].size

    def to_frame(self, level: int) -> np.ndarray:
        """The homography from a level's pixels to the picture's own."""
        return self._to_frame @ np.diag([2.0**level, 2.0**level, 1])
