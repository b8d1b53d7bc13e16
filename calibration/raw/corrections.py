"""Dark frames, flat frames and hot-pixel repair, on the mosaic and alike for every frame of a pair."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from twinshot.calibration.frame import Frame
from twinshot.calibration.raw.bayer import BayerFrame
from twinshot.core.errors import TwinshotError, UnreadableError
from twinshot.core.images import is_raw
from twinshot.core.recipe import SensorRecipe
from twinshot.core.workers import strips

_PHASES = [np.s_[y::2, x::2] for y in (0, 1) for x in (0, 1)]
_RING = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)
_FLAT_SMOOTHING = 4.0  # In sites of one colour: keeps vignetting and dust, and drops the flat's own noise.
_HOT_EXCESS = 0.02  # Of the sensor's range.


class SensorCorrections:
    """Everything is kept as the sensor lies, so one set of frames serves upright and turned pictures."""

    def __init__(self, recipe: SensorRecipe) -> None:
        self._recipe = recipe
        self._dark = _mean_signal(recipe.dark) if recipe.dark else None
        self._flat_gain = _flat_gain(recipe.flat) if recipe.flat else None
        self._hot = _hot_sites(self._dark) if recipe.hot_pixels and self._dark is not None else None

    def apply(self, paths: Sequence[Path], frames: list[Frame]) -> list[Frame]:
        """Correct in place. Without a dark frame, hot pixels are found in the first of `frames`."""
        if self._recipe == SensorRecipe():
            return frames
        sensors = [_bayer(path, frame) for path, frame in zip(paths, frames, strict=True)]
        hot = self._hot
        if self._recipe.hot_pixels and hot is None:
            hot = _hot_sites(_signal(sensors[0]))
        return [self._corrected(path, frame, hot) for path, frame in zip(paths, sensors, strict=True)]

    def _corrected(self, path: Path, frame: BayerFrame, hot: np.ndarray | None) -> Frame:
        sites, black = frame.as_the_sensor_lies()
        if any(known is not None and known.shape != sites.shape for known in (self._dark, self._flat_gain, hot)):
            remedy = "Use calibration frames from the same camera and picture size."
            raise UnreadableError(path, "its sensor size is not that of the frames it is corrected with", remedy)
        for rows in strips(len(sites)) if self._dark is not None or self._flat_gain is not None else ():
            part = np.s_[rows.start : rows.stop]
            pedestal = np.tile(black, (len(rows) // 2, sites.shape[1] // 2))
            signal = sites[part] - pedestal
            if self._dark is not None:
                signal -= self._dark[part] * (frame.white - pedestal)
            if self._flat_gain is not None:
                signal *= self._flat_gain[part]
            # What was clipped stays clipped, or blown highlights would take on a colour.
            sites[part] = np.where(
                sites[part] >= frame.white, frame.white, (signal + pedestal + 0.5).clip(0, frame.white)
            )
        if hot is not None:
            y, x = np.nonzero(hot)
            around = [sites[y + dy, x + dx] for dy, dx in ((-2, 0), (2, 0), (0, -2), (0, 2))]
            sites[y, x] = np.median(around, axis=0)
        return frame


def _bayer(path: Path, frame: Frame | None) -> BayerFrame:
    if not isinstance(frame, BayerFrame):
        raise UnreadableError(path, "it is not a Bayer RAW", "Leave dark, flat and hot_pixels out of the recipe.")
    return frame


def _signal(frame: BayerFrame) -> np.ndarray:
    """From 0 at black to 1 at white."""
    sites, black = frame.as_the_sensor_lies()
    signal = sites.astype(np.float32)
    for phase, level in zip(_PHASES, black.ravel(), strict=True):
        signal[phase] = (signal[phase] - level) / (frame.white - level)
    return signal


def _read(path: Path) -> Frame | None:
    from twinshot.calibration.raw.reader import read_raw

    return read_raw(path) if is_raw(path) else None


def _mean_signal(names: Sequence[str]) -> np.ndarray:
    total = None
    for path in map(Path, names):
        signal = _signal(_bayer(path, _read(path)))
        if total is not None and total.shape != signal.shape:
            raise TwinshotError(f"{path} differs in size from {names[0]}. Use frames from one camera.")
        total = signal if total is None else total + signal
    assert total is not None
    return total / len(names)


def _flat_gain(names: Sequence[str]) -> np.ndarray:
    """1 where the flat is brightest, for each colour apart, so that the flat's own colour does not matter."""
    gain = _mean_signal(names)
    for phase in _PHASES:
        smooth = cv2.GaussianBlur(cv2.medianBlur(np.ascontiguousarray(gain[phase]), 3), (0, 0), _FLAT_SMOOTHING)
        if smooth.min() < 0.005 or smooth.max() > 0.98:
            raise TwinshotError(f"{names[0]} is clipped or black in places. Expose flat frames to about half of white.")
        gain[phase] = smooth.max() / smooth
    return gain


def _hot_sites(signal: np.ndarray) -> np.ndarray:
    """Sites far above all others of their colour nearby, with no glow around them as a real point of light has."""
    ceiling, around = np.empty_like(signal), np.empty_like(signal)
    for phase in _PHASES:
        sites = np.ascontiguousarray(signal[phase])
        ceiling[phase], around[phase] = cv2.dilate(sites, _RING), cv2.filter2D(sites, -1, _RING / 8)
    excess = signal - ceiling
    hot = (excess > _HOT_EXCESS + 0.5 * ceiling) & (cv2.filter2D(signal - around, -1, _RING / 8) < 0.05 * excess)
    hot[:2], hot[-2:], hot[:, :2], hot[:, -2:] = False, False, False, False
    return hot
