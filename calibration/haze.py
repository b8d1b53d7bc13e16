"""The haze model, input = gain × (transmission × target + (1 − transmission) × airlight), fitted tile by tile.

In each tile the input is a straight function of the target. Its slope is gain × transmission, and its intercept is
the veil, gain × airlight × (1 − transmission). A change of light moves the slope alone; haze moves both.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from twinshot.core.transfer import recoding_table

TILE = 12
_TO_LINEAR = (recoding_table(8, "srgb", 16, "linear") / 65535).astype(np.float32)
_CLIPPED = 0.97
_MIN_CORRELATION = 0.9
_MIN_TILES, _ENOUGH_TILES = 30, 500
_HAZE_FREE = 0.2  # The most log contrast that a tile may have lost.
_MIN_HAZE_FREE_TILES = 6
_UNEVEN = 0.15  # The least spread of the log slope.


def to_linear(pixels: np.ndarray) -> np.ndarray:
    """8-bit sRGB to float32 linear light."""
    return cv2.LUT(pixels, _TO_LINEAR)


def detail(linear: np.ndarray) -> np.ndarray:
    """Texture between about 3 and 15 px: coarser than noise and interpolation, finer than haze."""
    smooth = cv2.GaussianBlur(linear, (5, 5), 1.0)
    return smooth - cv2.blur(smooth, (7, 7))


def tile_means(image: np.ndarray) -> np.ndarray:
    """The mean of each whole tile of a float32 picture."""
    rows, columns = len(image) // TILE, image.shape[1] // TILE
    return cv2.resize(image[: rows * TILE, : columns * TILE], (columns, rows), interpolation=cv2.INTER_AREA)


@dataclass(frozen=True, eq=False)
class TileFit:
    """Each array is (rows, columns, 3), but `valid` (rows, columns)."""

    target_mean: np.ndarray
    input_mean: np.ndarray
    target_power: np.ndarray
    input_power: np.ndarray
    covariance: np.ndarray
    valid: np.ndarray
    """In both frames, and clipped in neither."""

    @staticmethod
    def of(target: np.ndarray, degraded: np.ndarray, common: np.ndarray) -> "TileFit":
        """For aligned float32 linear RGB pictures, and a mask of where both exist."""
        a, b = detail(target), detail(degraded)
        sound = cv2.inRange(cv2.max(target, degraded), np.full(3, -1.0), np.full(3, _CLIPPED)).astype(bool) & common
        valid = tile_means(cv2.erode(sound.astype(np.float32), np.ones((5, 5), np.uint8))) > 0.999
        return TileFit(*map(tile_means, (target, degraded, a * a, b * b, a * b)), valid)  # type: ignore[call-arg]

    @cached_property
    def slope(self) -> np.ndarray:
        """Gain × transmission."""
        return self.covariance / (self.target_power + 1e-12)

    @property
    def veil(self) -> np.ndarray:
        """The light that the input has where the target is black."""
        return self.input_mean - self.slope * self.target_mean

    @cached_property
    def light_ratio(self) -> np.ndarray:
        """(3,): the input's mean light over the target's, in the valid tiles."""
        return (self.input_mean[self.valid].mean(axis=0) + 1e-6) / (self.target_mean[self.valid].mean(axis=0) + 1e-6)

    @cached_property
    def correlation(self) -> np.ndarray:
        """(rows, columns): of the two frames' texture, from −1 to 1."""
        return self.covariance.sum(axis=2) / np.sqrt(
            self.target_power.sum(axis=2) * self.input_power.sum(axis=2) + 1e-24
        )

    @cached_property
    def log_brightness(self) -> np.ndarray:
        """(rows, columns): the input's over the target's."""
        return np.log((self.input_mean.sum(axis=2) + 1e-4) / (self.target_mean.sum(axis=2) + 1e-4))

    @cached_property
    def log_contrast(self) -> np.ndarray:
        """(rows, columns): the input's over the target's. Haze lowers it, and a change of exposure does not."""

        def contrast(power: np.ndarray, mean: np.ndarray) -> np.ndarray:
            return np.sqrt(power.sum(axis=2)) / (mean.sum(axis=2) + 1e-4) + 0.004

        return np.log(contrast(self.input_power, self.input_mean) / contrast(self.target_power, self.target_mean))

    def clearer(self) -> np.ndarray:
        """(rows, columns): where the input plainly shows the same things with more contrast than the target."""
        return self.valid & (self.correlation > 0.8) & (self.log_contrast > 0.25)

    def smooth_slope(self) -> np.ndarray:
        """(rows, columns), over all channels, with tiles that have no texture filled in from around them."""
        power = self.target_power.sum(axis=2) * self.valid
        scale = 1 / (power + 0.3 * np.median(power) + 1e-12)
        top, bottom = (
            cv2.GaussianBlur(part, (0, 0), 0.7) + 0.02 * cv2.GaussianBlur(part, (0, 0), 3) + 1e-4 * part.mean()
            for part in (self.covariance.sum(axis=2) * self.valid * scale, power * scale)
        )
        return top / (bottom + 1e-12)


@dataclass(frozen=True)
class Gain:
    """A change of the light between two frames."""

    rgb_ev: tuple[float, float, float]
    uncertainty_ev: float
    from_haze_free: bool
    """Whether parts of the frame were free of haze; if not, the airlight was assumed to be even."""


def gain_under_haze(fit: TileFit) -> Gain | None:
    """The surer of the two ways to tell a gain from haze; `None` if neither applies."""
    usable = fit.valid & (fit.correlation > _MIN_CORRELATION) & (fit.slope.min(axis=2) > 0)
    # Without haze, a gain cannot be told from an intended darkening. Blur lowers contrast too, but adds no veil.
    if not usable.any() or np.percentile(fit.log_contrast[fit.valid], 10) > -0.2:
        return None
    if np.ptp(np.percentile(fit.log_brightness[fit.valid], [10, 90])) < 0.2:
        return None
    # Under an even haze the slope is the same everywhere, and any part of it may be gain.
    if np.ptp(np.log(np.percentile(fit.slope[usable].mean(axis=1), [5, 95]))) < _UNEVEN:
        return None
    # Something brighter than the haze is dimmed by it and yet keeps its contrast.
    brightness = fit.input_mean.sum(axis=2)
    haze_free = usable & (np.abs(fit.log_contrast) < _HAZE_FREE) & (brightness < np.percentile(brightness, 60))
    has_haze_free = bool(haze_free.sum() >= _MIN_HAZE_FREE_TILES)
    gains = [_along_the_line(fit, usable, has_haze_free), _where_haze_free(fit, haze_free) if has_haze_free else None]
    return min(filter(None, gains), key=lambda gain: gain.uncertainty_ev, default=None)


def _where_haze_free(fit: TileFit, tiles: np.ndarray) -> Gain:
    """What little haze is left lowers the slope and raises the brightness; the gain lies between the two."""
    low, high = np.log2(fit.slope[tiles]), np.log2((fit.input_mean[tiles] + 1e-6) / (fit.target_mean[tiles] + 1e-6))
    middle = np.median((low + high) / 2, axis=0)
    scatter = np.median(np.abs((low + high) / 2 - middle))
    red, green, blue = middle.tolist()
    return Gain((red, green, blue), float(np.hypot(np.median(np.abs(high - low)) / 2, scatter)), True)


def _along_the_line(fit: TileFit, usable: np.ndarray, has_haze_free: bool) -> Gain | None:
    """Under an even airlight, veil falls along a line as slope rises. The gain is the slope where it reaches zero."""
    if usable.sum() < 2 * _MIN_TILES:
        return None
    step = int(usable.sum()) // _ENOUGH_TILES + 1
    slope, veil, column = (each[::step] for each in (fit.slope[usable], fit.veil[usable], np.nonzero(usable)[1]))
    overall = slope.mean(axis=1)
    clearer, left = overall >= np.median(overall), column < np.median(column)
    # The answer must not depend on which tiles are asked.
    subsets = (clearer, np.ones_like(clearer), clearer & left, clearer & ~left)
    estimates = [_intercepts(slope[subset], veil[subset]) for subset in subsets if subset.sum() >= _MIN_TILES / 2]
    if len(estimates) < 3 or not (np.array(estimates) > 0).all():
        return None
    evs, extrapolated = np.log2(estimates), max(1 - np.sort(overall)[-5] / estimates[0].mean(), 0)
    red, green, blue = evs[0].tolist()
    return Gain((red, green, blue), float(np.abs(evs - evs[0]).mean(axis=1).max() + 0.1 * extrapolated), has_haze_free)


def _intercepts(slope: np.ndarray, veil: np.ndarray) -> np.ndarray:
    """Per channel, the slope at which a robust line through the tiles has no veil; 0 if the line does not fall."""
    weight = np.ones_like(slope)
    for _ in range(6):
        total = weight.sum(axis=0)
        middle, level = (weight * slope).sum(axis=0) / total, (weight * veil).sum(axis=0) / total
        airlight = -(weight * (slope - middle) * (veil - level)).sum(axis=0) / (
            (weight * (slope - middle) ** 2).sum(axis=0) + 1e-12
        )
        miss = veil - level + airlight * (slope - middle)
        weight = 1 / (1 + (miss / (2 * np.median(np.abs(miss), axis=0) + 1e-9)) ** 2)
    return np.where(airlight > 1e-6, middle + level / np.maximum(airlight, 1e-6), 0)


def plain_gain(fit: TileFit) -> Gain | None:
    """Between two clear frames."""
    usable = fit.valid & (fit.target_mean.min(axis=2) > 0.005) & (fit.input_mean.min(axis=2) > 0.005)
    if usable.sum() < _MIN_TILES:
        return None
    evs = np.log2(fit.input_mean[usable] / fit.target_mean[usable])
    middle = np.median(evs, axis=0)
    red, green, blue = middle.tolist()
    return Gain((red, green, blue), float(np.median(np.abs(evs - middle))), True)
