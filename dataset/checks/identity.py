"""Whether two files are a pair at all: their sizes and orientations, and whether they differ."""

from collections.abc import Iterator

import cv2
import numpy as np

from twinshot.calibration.colour import LUMINANCE
from twinshot.calibration.frame import Frame
from twinshot.calibration.geometry import Size
from twinshot.calibration.haze import detail, tile_means, to_linear
from twinshot.calibration.miniature import Miniature
from twinshot.calibration.registration.orientation import better_orientation
from twinshot.core.degradations.profile import Degradation
from twinshot.core.images import MIN_SIDE, to_grey
from twinshot.core.metrics import PSNR_CAP_DB
from twinshot.dataset.checks.aligned import AlignedPair
from twinshot.dataset.checks.check import Check, CheckResult
from twinshot.dataset.findings import Finding
from twinshot.dataset.scenes.features import Features, describe
from twinshot.dataset.scenes.matching import coverage, match_views

_MIN_BLUR_PX = 0.35
_IDENTICAL = "The input and the target are the same picture. One is probably a placeholder: find the real one."


def whole_scale(large: Size, small: Size) -> int | None:
    """How many times as large one size is as another, which may have been rounded; `None` if not a whole number."""
    scale = round(max(large) / max(small))
    return scale if scale and all(abs(a - scale * b) < scale for a, b in zip(large, small, strict=True)) else None


def check_kind(target: Frame, degraded: Frame, profile: Degradation) -> Iterator[Finding]:
    """Whether two frames are too small, differ in size, or only one is RAW, so that they cannot be compared."""
    if target.size != degraded.size:
        yield _other_size(target.size, degraded.size, profile)
    elif min(target.size) < MIN_SIDE:
        message = f"The target is only {target.width}×{target.height}. Use pictures of at least {MIN_SIDE} px a side."
        yield Finding("size", "error", message, min(target.size), "px", MIN_SIDE)
    elif target.is_raw != degraded.is_raw:
        message = "One frame is RAW and the other developed, so they cannot share a development. Use both RAW files."
        yield Finding("settings", "error", message)


def _other_size(target: Size, degraded: Size, profile: Degradation) -> Finding:
    sizes = f"The input is {degraded[0]}×{degraded[1]} and the target {target[0]}×{target[1]}"
    if profile.has_scale and (scale := whole_scale(degraded, target)):
        message = f"{sizes}, but the target must be the larger. Exchange the two."
        return Finding("swapped", "error", message, scale, "×", 1, decision="swap {id}")
    if profile.has_scale:
        remedy = "Crop them so that the target is a whole number of times the input's size."
    elif whole_scale(target, degraded):
        remedy = "If the input is smaller on purpose, give --recipe super-resolution."
    else:
        remedy = "Develop both the same way, or crop them to the area they share; do not resize one to fit."
    difference = max(abs(a - b) for a, b in zip(target, degraded, strict=True))
    return Finding("size", "error", f"{sizes}. {remedy}", difference, "px", 0)


def check_orientation(target: Miniature, degraded: Miniature, *, thorough: bool) -> Finding | None:
    """Whether the input is turned or mirrored. Be `thorough` if the frames do not fit well as they are."""
    if not (found := better_orientation(target.pixels, degraded.pixels, thorough=thorough)):
        return None
    degrees = 90 * found.turns
    if not found.is_mirrored:
        message = f"The input is turned against its target. Turn it clockwise by {degrees}°."
        decision = f"turn {{id}} --degrees {degrees} --frame input"
        return Finding("misaligned", "error", message, degrees, "°", cause="turned", decision=decision)
    how = {0: "from left to right", 180: "from top to bottom"}.get(
        degrees, f"from left to right, then turn it clockwise by {degrees}°"
    )
    message = f"The input is a mirror image of its target. Flip it {how}, and save it again."
    return Finding("misaligned", "error", message, None, "px", cause="mirrored")


def explain_failure(target: Miniature, degraded: Miniature, features: Features, profile: Degradation) -> Finding:
    """Why a pair could not be registered. `features` are the target's."""
    if np.array_equal(target.pixels, degraded.pixels):
        return Finding("identical", "error", _IDENTICAL, PSNR_CAP_DB, "dB")
    if min(textured_share(target), textured_share(degraded)) < 0.1:
        message = (
            f"It could not be registered: a frame shows almost no detail. Reshoot it with {profile.for_more_detail}."
        )
        return Finding("misaligned", "error", message, None, "px", cause="blank")
    theirs = describe(degraded.pixels)
    if (match := match_views(features, theirs)) and coverage(features, theirs, match) > 0.08:
        message = (
            "It could not be registered: the frames show one place, but lie too far apart. Reshoot from a fixed tripod."
        )
        return Finding("misaligned", "error", message, None, "px", cause="apart")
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
    difference = (np.sqrt(overlay.target[::2, ::2]) - np.sqrt(overlay.input[::2, ::2])) @ LUMINANCE
    likeness_db = float(-10 * np.log10(np.square(difference[overlay.common[::2, ::2]]).mean() + 1e-10))
    if likeness_db <= limit or pair.scale > 1 or abs(pair.input_blur_px or 0) > _MIN_BLUR_PX * pair.previews[0].step:
        return CheckResult()
    # Noise vanishes in a miniature, and may be the whole degradation.
    target, degraded = (np.abs(cv2.Laplacian(to_grey(view.pixels), cv2.CV_16S)).mean() for view in pair.previews)
    if degraded >= 1.1 * target + 0.5:
        return CheckResult()
    return CheckResult([Finding("identical", "error", _IDENTICAL, likeness_db, "dB", limit)])


IDENTICAL = Check(check_identical, ("input",), ("identical_db",), is_gate=True)
