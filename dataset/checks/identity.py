"""Whether two files are a pair at all: their sizes, whether they differ, and which is which."""

from collections.abc import Iterator

import cv2
import numpy as np

from twinshot.calibration.colour import LUMINANCE
from twinshot.calibration.frame import Frame
from twinshot.calibration.haze import detail, tile_means, to_linear
from twinshot.calibration.miniature import Miniature
from twinshot.core.images import to_grey
from twinshot.core.metrics import PSNR_CAP_DB
from twinshot.dataset.checks.aligned import AlignedPair
from twinshot.dataset.checks.check import Check, CheckResult
from twinshot.dataset.findings import Finding
from twinshot.dataset.scenes.features import Features, describe
from twinshot.dataset.scenes.matching import coverage, match_views

_MIN_BLUR_PX = 0.35
_IDENTICAL = "The input and the target are the same picture. One is probably a placeholder: find the real one."


def check_kind(target: Frame, degraded: Frame) -> Iterator[Finding]:
    """Whether two frames differ in size, or only one is RAW, so that they cannot be compared."""
    if target.size != degraded.size:
        message = (
            f"The input is {degraded.width}×{degraded.height} and the target {target.width}×{target.height}. "
            "Develop both the same way, or crop them to the area they share; do not resize one to fit."
        )
        yield Finding(
            "size", "error", message, max(map(abs, np.subtract(target.size, degraded.size).tolist())), "px", 0
        )
    elif target.is_raw != degraded.is_raw:
        message = "One frame is RAW and the other developed, so they cannot share a development. Use both RAW files."
        yield Finding("settings", "error", message)


def explain_failure(target: Miniature, degraded: Miniature, features: Features) -> Finding:
    """Why a pair could not be registered. `features` are the target's."""
    if np.array_equal(target.pixels, degraded.pixels):
        return Finding("identical", "error", _IDENTICAL, PSNR_CAP_DB, "dB")
    if min(textured_share(target), textured_share(degraded)) < 0.1:
        message = (
            "It could not be registered: a frame shows almost no detail. Reshoot it with thinner haze or more light."
        )
        return Finding("misaligned", "error", message, None, "px")
    theirs = describe(degraded.pixels)
    if (match := match_views(features, theirs)) and coverage(features, theirs, match) > 0.08:
        message = (
            "It could not be registered: the frames show one place, but turned, mirrored or too far apart. "
            "Check their orientation, or reshoot from a fixed tripod."
        )
        return Finding("misaligned", "error", message, None, "px")
    message = (
        "The input and the target could not be registered, and show different scenes. Give the input its own target."
    )
    return Finding("mismatched", "error", message, len(match.first) if match else 0, "matched features")


def textured_share(miniature: Miniature) -> float:
    """The share of the picture that has any detail, from 0 to 1."""
    grey = to_linear(miniature.pixels[..., 1])
    return float((np.sqrt(tile_means(detail(grey) ** 2)) > 0.01 * tile_means(grey) + 3e-4).mean())


def check_identical(pair: AlignedPair) -> CheckResult:
    """Whether the input is the target again."""
    overlay, limit = pair.overlay, pair.recipe.checks.identical_db
    difference = (np.sqrt(overlay.target) - np.sqrt(overlay.input)) @ LUMINANCE
    likeness_db = float(-10 * np.log10(np.square(difference[overlay.common]).mean() + 1e-10))
    if likeness_db <= limit or abs(pair.input_blur_px or 0) > _MIN_BLUR_PX * pair.previews[0].step:
        return CheckResult()
    # Noise vanishes in a miniature, and may be the whole degradation.
    target, degraded = (np.abs(cv2.Laplacian(to_grey(view.pixels), cv2.CV_16S)).mean() for view in pair.previews)
    if degraded >= 1.1 * target + 0.5:
        return CheckResult()
    return CheckResult([Finding("identical", "error", _IDENTICAL, likeness_db, "dB", limit)])


def check_swapped(pair: AlignedPair) -> CheckResult:
    """Whether the input looks like the clean frame."""
    fit, blur, clues = pair.overlay.fit, pair.input_blur_px, pair.recipe.profile.clean_has_more
    usable = fit.valid & (fit.target_power.sum(axis=2) + fit.input_power.sum(axis=2) > 1e-9)
    if not usable.any():
        return CheckResult()
    contrast, brightness = (float(np.exp(logs[usable].mean())) for logs in (fit.log_contrast, fit.log_brightness))
    limit = pair.recipe.checks.swapped_ratio

    def swapped(evidence: str, value: float, unit: str, threshold: float) -> CheckResult:
        message = f"The input {evidence}, so it looks like the clean frame. Exchange the two."
        return CheckResult([Finding("swapped", "error", message, value, unit, threshold)])

    # A dark frame has more contrast than a bright one if its tone curve crushes the shadows, or through its noise.
    keeps_detail = contrast * brightness > 0.8
    if "contrast" in clues and contrast > limit and np.median(fit.correlation[usable]) > 0.5 and keeps_detail:
        return swapped(f"has {contrast:.1f} times the target's contrast", contrast, "×", limit)
    if "brightness" in clues and brightness > limit:
        return swapped(f"is {brightness:.1f} times as bright as the target", brightness, "×", limit)
    if "sharpness" in clues and blur is not None and -blur > 2 * _MIN_BLUR_PX:
        return swapped(f"is sharper than the target by {-blur:.1f} px", -blur, "px", 2 * _MIN_BLUR_PX)
    return CheckResult()


IDENTICAL = Check(check_identical, ("input",), ("identical_db",), is_gate=True)
# On a monitor rig, the pass says which frame is which.
SWAPPED = Check(check_swapped, ("input", "live scene"), ("swapped_ratio",), is_gate=True)
