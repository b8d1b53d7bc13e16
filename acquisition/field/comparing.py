"""How a frame differs from its target, in the figures that sort frames and that the protocols judge by."""

import math

import cv2
import numpy as np

from twinshot.calibration.registration.register import register
from twinshot.dataset.checks.aligned import AlignedPair, CalibratedTarget
from twinshot.dataset.checks.examination import Examination
from twinshot.dataset.checks.identity import textured_share
from twinshot.dataset.findings import Finding
from twinshot.dataset.sources.card import SAME_POSE

_WHITEOUT = 0.2
_TOLERANCE_EV = 0.3  # Shutter times come in thirds of a stop, and their marked values are rounded.
_CONTRAST_CHANGE = 0.12  # In a tile's log contrast. Noise and interpolation change it less.
_TEXTURE, _NOISE = 0.01, 3e-4  # The least detail of a tile: of its brightness, and of white.
_BRIGHTNESS_CHANGE = 0.08  # In a tile's log brightness, beyond the change of the whole frame.


def is_whiteout(examination: Examination) -> bool:
    """Whether a frame shows so little that it can only be solid haze."""
    return textured_share(examination.miniature) < _WHITEOUT


def has_same_pose(aligned: AlignedPair) -> bool:
    """Whether the tripod stayed where it was."""
    return aligned.registration.shift_px < SAME_POSE * max(aligned.target.size)


def shows_same_view(target: CalibratedTarget, examination: Examination) -> bool:
    """For a frame that the checks could not compare, because it has another size or is not RAW."""
    ours, theirs = target.miniature.pixels, examination.miniature.pixels
    is_turned = (ours.shape[0] > ours.shape[1]) != (theirs.shape[0] > theirs.shape[1])
    return not is_turned and register(ours, cv2.resize(theirs, ours.shape[1::-1])) is not None


def clarity(aligned: AlignedPair) -> float:
    """The input's log contrast over the target's, as a mean over the frame."""
    fit = aligned.overlay.fit
    return float(fit.log_contrast[fit.valid].mean()) if fit.valid.any() else 0.0


def hazier_share(aligned: AlignedPair) -> float:
    """The share of the frame where the input has lost contrast, less the share where it has gained some.

    A small cloud hardly moves the frame's mean. Leaves in the wind lose and gain alike.
    """
    fit = aligned.overlay.fit
    # Where a tile holds only noise, its contrast follows the exposure.
    target, degraded = (
        fit.valid & (np.sqrt(power.sum(axis=2)) > _TEXTURE * mean.sum(axis=2) + _NOISE)
        for power, mean in ((fit.target_power, fit.target_mean), (fit.input_power, fit.input_mean))
    )
    lost = _patches(target & (fit.log_contrast < -_CONTRAST_CHANGE))
    gained = _patches(degraded & (fit.log_contrast > _CONTRAST_CHANGE))
    return lost - gained


def changed_share(aligned: AlignedPair) -> float:
    """The share of the frame whose brightness has changed. It shows haze before a sky or a bare wall."""
    fit = aligned.overlay.fit
    change = fit.log_brightness - np.median(fit.log_brightness)
    return _patches(np.abs(change) > _BRIGHTNESS_CHANGE)


def light_share(examination: Examination, exposure_ratio: float) -> float | None:
    """The light that reached the sensor over the target's, where neither is clipped. `None` if it cannot be told.

    `exposure_ratio` is the frame's exposure over the target's.
    """
    if (aligned := examination.aligned) is None or not (fit := aligned.overlay.fit).valid.any():
        return None
    # Green is the least changed by the colour matrix, which may push a tinted panel's blue below zero.
    degraded, target = (float(mean[fit.valid, 1].sum()) for mean in (fit.input_mean, fit.target_mean))
    return degraded / target / exposure_ratio if degraded > 0 and target > 0 else None


def is_near(ratio: float, wanted: float) -> bool:
    """Whether two ratios of exposures are as close as a camera's steps allow."""
    return abs(math.log2(ratio / wanted)) <= _TOLERANCE_EV


def light_changes(examination: Examination, exposure_ratio: float) -> tuple[list[Finding], dict[str, float]]:
    """The frame's findings, with one more if its brightness does not follow its exposure, and the figure `light_ev`.

    `exposure_ratio` is the frame's exposure over the target's.
    """
    findings = list(examination.result.findings)
    if (share := light_share(examination, exposure_ratio)) is None:
        return findings, {}
    change_ev = math.log2(share)
    if not is_near(share, 1) and not any(f.check == "light_drift" and f.severity != "note" for f in findings):
        message = (
            f"The light changed by {change_ev:+.2f} EV. Avoid lamps that flicker, and shoot again in steady light."
        )
        findings.insert(0, Finding("light_drift", "warning", message, change_ev, "EV", _TOLERANCE_EV))
    return findings, {"light_ev": change_ev}


def _patches(tiles: np.ndarray) -> float:
    """The share of tiles that are set, without those that stand alone or in thin lines."""
    return float(cv2.morphologyEx(tiles.astype(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8)).mean())
