"""Whether two files are a pair at all: their sizes, whether they differ, and which is which."""

from collections.abc import Iterator

import numpy as np

from twinshot.calibration.colour import LUMINANCE
from twinshot.calibration.frame import Frame
from twinshot.calibration.haze import detail, tile_means, to_linear
from twinshot.calibration.miniature import Miniature
from twinshot.core.images import to_grey
from twinshot.core.metrics import psnr
from twinshot.dataset.checks.subject import Subject
from twinshot.dataset.findings import Finding
from twinshot.dataset.scenes.features import Features, describe
from twinshot.dataset.scenes.matching import coverage, match_views

_SAME_PSNR_DB = 42  # Between miniatures: above what any degradation leaves, below what recompression does.
_SWAPPED_GAIN = 1.12


def check_kind(target: Frame, degraded: Frame) -> Iterator[Finding]:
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
        return _identical(100.0)
    if min(_textured_share(target), _textured_share(degraded)) < 0.1:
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


def _textured_share(miniature: Miniature) -> float:
    grey = to_linear(miniature.pixels[..., 1])
    return float((np.sqrt(tile_means(detail(grey) ** 2)) > 0.01 * tile_means(grey) + 3e-4).mean())


def check_roles(subject: Subject) -> Iterator[Finding]:
    fit, blur = subject.overlay.fit, subject.input_blur_px
    difference = (np.sqrt(subject.overlay.target) - np.sqrt(subject.overlay.input)) @ LUMINANCE
    likeness = -10 * np.log10(np.square(difference[subject.overlay.common]).mean() + 1e-10)
    if likeness > _SAME_PSNR_DB and abs(blur or 0) < 0.35 * subject.previews[0].step:
        # Noise vanishes in a miniature, so the pictures themselves have the last word.
        degraded, target = (preview.pixels for preview in subject.previews[::-1])
        if (subject.recipe.degradation == "haze" and subject.target.is_raw) or psnr(
            to_grey(degraded), to_grey(target)
        ) > 30:
            yield _identical(float(likeness))
            return
    usable = fit.valid & (fit.target_power.sum(axis=2) + fit.input_power.sum(axis=2) > 1e-9)
    if not usable.any():
        return
    contrast = float(np.exp(fit.log_contrast[usable].mean()))
    gain = contrast * float(np.exp(fit.log_brightness[usable].mean()))
    remedy = "so it looks like the clean frame. Exchange the two."
    if (
        contrast > _SWAPPED_GAIN
        and np.median(fit.correlation[usable]) > 0.5
        and (gain > 0.9 or subject.recipe.degradation == "haze")
    ):
        yield Finding(
            "swapped",
            "error",
            f"The input has {contrast:.1f} times the target's contrast, {remedy}",
            contrast,
            "×",
            _SWAPPED_GAIN,
        )
    elif subject.recipe.degradation == "low-light" and gain > 1.5:
        yield Finding(
            "swapped", "error", f"The input is {gain:.1f} times as bright as the target, {remedy}", gain, "×", 1.5
        )
    elif subject.recipe.degradation in ("blur", "panel") and blur is not None and blur < -0.7:
        yield Finding(
            "swapped", "error", f"The input is sharper than the target by {-blur:.1f} px, {remedy}", -blur, "px", 0.7
        )


def _identical(psnr_db: float) -> Finding:
    message = "The input and the target are the same picture. One is probably a placeholder: find the real one."
    return Finding("identical", "error", message, psnr_db, "dB", _SAME_PSNR_DB)
