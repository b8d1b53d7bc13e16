"""How a frame differs from a clear frame of the same view. These figures sort frames, and are no findings."""

import cv2
import numpy as np

from twinshot.calibration.registration.register import register
from twinshot.dataset.checks.aligned import AlignedPair, CalibratedTarget
from twinshot.dataset.checks.examination import Examination
from twinshot.dataset.checks.identity import textured_share
from twinshot.dataset.sources.card import SAME_POSE

_WHITEOUT = 0.2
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


def _patches(tiles: np.ndarray) -> float:
    """The share of tiles that are set, without those that stand alone or in thin lines."""
    return float(cv2.morphologyEx(tiles.astype(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8)).mean())
