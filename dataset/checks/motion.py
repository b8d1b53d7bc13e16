"""Things that moved, appeared or vanished between the frames.

Where something changed, the input's texture no longer follows the target's. Dense haze has that effect too, but it
has the colour of the haze around it, and it thickens gradually. A change is a lost area that fails either test.
"""

from collections.abc import Callable, Iterator

import cv2
import numpy as np

from twinshot.calibration.haze import TileFit, detail
from twinshot.calibration.miniature import Overlay
from twinshot.dataset.checks.aligned import AlignedPair
from twinshot.dataset.checks.check import Check, CheckResult
from twinshot.dataset.findings import Finding

_WINDOW = 11
_LOST_BELOW = 0.45  # Correlation.
_MIN_THICKNESS = 13
_MIN_AREA = 0.002  # Of the frame, for the lost core of an object.
_HAZE_CHROMA = 0.2  # How far haze strays from the colour of the haze around it, as a log ratio.
_HAZE_BRIGHTNESS = 1.0
_CLEAR_BESIDE = 0.35  # The transmission next to an area above which haze cannot have hidden it.


def check_motion(pair: AlignedPair) -> CheckResult:
    """Whether something is in one frame and not in the other."""
    mask = _changed_objects(pair.overlay, pair.recipe.profile.is_veil)
    share, limit = float(mask.mean()), pair.recipe.checks.motion_share
    if share <= limit:
        return CheckResult(measurements={"motion_share": share})
    message = (
        f"Something moved or appeared in {share:.1%} of the frame. "
        "Keep it out of losses and scores with the pair's motion mask, or reshoot."
    )
    finding = Finding("motion", "warning", message, 100 * share, "% of frame", 100 * limit)
    return CheckResult([finding], {"motion_share": share}, {"motion": mask})


def _changed_objects(overlay: Overlay, has_haze: bool) -> np.ndarray:
    a, b = (detail(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)) for image in (overlay.target, overlay.input))
    target_power, input_power, covariance = (_local(product) for product in (a * a, b * b, a * b))
    correlation = covariance / np.sqrt(np.maximum(target_power * input_power, 0) + 1e-16)
    slope = covariance / (target_power + 1e-9)
    inside = _morph(cv2.erode, overlay.common, _WINDOW)
    if not (matched := inside & (correlation > 0.7)).any():
        return np.zeros_like(inside)
    # Only texture that would have shown above the input's noise can be called lost.
    noise = np.percentile((input_power * (1 - correlation**2))[inside][::7], 25)
    clear_slope = np.percentile(slope[matched][::7], 90)
    textured = (target_power * clear_slope**2 > 30 * noise) | (input_power > 30 * noise)
    lost = inside & textured & (correlation < _LOST_BELOW)
    lost = _morph(cv2.dilate, _morph(cv2.erode, lost, 5), 5)

    mask = np.zeros(lost.shape, np.uint8)
    seen_through = (correlation > 0.7) & (slope > _CLEAR_BESIDE * clear_slope)
    for area in _areas(lost):
        ring = _morph(cv2.dilate, area, 21) & ~_morph(cv2.dilate, area, 13) & inside & textured
        if not has_haze or (ring.any() and seen_through[ring].mean() > 0.6):
            mask |= area
    if has_haze:
        for area in _areas(_morph(cv2.dilate, _morph(cv2.erode, lost & _unlike_haze(overlay), 5), 5)):
            mask |= area
    # The window that measures correlation eats into an object's edges.
    return _morph(cv2.dilate, mask, _WINDOW + 2)


def _unlike_haze(overlay: Overlay) -> np.ndarray:
    """Where the input's colour is neither that of the haze around, nor between that and the target's."""
    airlight = cv2.resize(_airlight(overlay.fit), overlay.input.shape[1::-1])
    target, seen = (cv2.blur(image, (5, 5)) for image in (overlay.target, overlay.input))
    unlike = np.ones(overlay.common.shape, bool)
    for transmission in (0, 0.25, 0.5):
        ratio = cv2.log((seen + 0.004) / (cv2.addWeighted(target, transmission, airlight, 1 - transmission, 0) + 0.004))
        brightness, *chroma = cv2.split(cv2.transform(ratio, np.array([[1, 1, 1], [3, 0, -3], [-2, 4, -2]]) / 3))
        unlike &= (cv2.magnitude(*chroma) > _HAZE_CHROMA) | (np.abs(brightness) > _HAZE_BRIGHTNESS)
    return unlike


def _airlight(fit: TileFit) -> np.ndarray:
    """On the tiles: the veil over its opacity, averaged widely, since a single tile may hold the object itself."""
    slope = fit.smooth_slope()[..., None]
    opacity = (1 - slope / (np.percentile(slope, 97) + 1e-6)).clip(0.01, 1).astype(np.float32)
    veil = np.maximum(fit.input_mean - slope * fit.target_mean, 0).astype(np.float32)
    weight = opacity * (0.1 + (fit.correlation[..., None] > _LOST_BELOW)).astype(np.float32)
    top, bottom = (cv2.GaussianBlur(np.repeat(weight, 3, axis=2) * part, (0, 0), 4) for part in (veil, opacity))
    return top / bottom


def _areas(mask: np.ndarray) -> Iterator[np.ndarray]:
    """The solid connected parts, with their holes filled."""
    outlines, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    for outline in outlines:
        if cv2.contourArea(outline) > _MIN_AREA * mask.size:
            area = cv2.drawContours(np.zeros(mask.shape, np.uint8), [outline], -1, (1,), cv2.FILLED).astype(bool)
            # Haze behind a pole or a branch changes its edges, but only in a thin band.
            if _morph(cv2.erode, area, _MIN_THICKNESS).any():
                yield area


def _local(image: np.ndarray) -> np.ndarray:
    return cv2.blur(image, (_WINDOW, _WINDOW))


def _morph(operation: Callable[..., np.ndarray], mask: np.ndarray, side: int) -> np.ndarray:
    return operation(mask.astype(np.uint8), np.ones((side, side), np.uint8)).astype(bool)


MOTION = Check(check_motion, ("input", "live scene"), ("motion_share",), ("motion_share",))
