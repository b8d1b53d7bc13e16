"""Registering and checking two open frames. `qa`, `build` and the verdict in the field all come through here."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from twinshot.calibration.calibrator import Preview
from twinshot.calibration.frame import Frame
from twinshot.calibration.miniature import Miniature
from twinshot.calibration.registration.register import register
from twinshot.calibration.registration.result import Registration
from twinshot.core.pairs import Pair
from twinshot.core.recipe import Recipe
from twinshot.dataset.checks.aligned import AlignedPair, CalibratedTarget
from twinshot.dataset.checks.check import CheckResult
from twinshot.dataset.checks.identity import check_kind, check_orientation, explain_failure
from twinshot.dataset.checks.registry import Rule, run_checks
from twinshot.dataset.findings import has_error

_FAR = 0.04  # From this share of the long side, a shift may be a chance fit of a mirrored scene.


@dataclass(frozen=True, eq=False)
class Examination:
    """A pair after its checks."""

    result: CheckResult
    miniature: Miniature
    """The input's."""
    aligned: AlignedPair | None
    """`None` if the frames could not be laid over each other."""


def examine(
    pair: Pair,
    recipe: Recipe,
    target: CalibratedTarget,
    degraded: Frame,
    closing: Frame | None = None,
    *,
    is_rectified: bool = False,
    rule: Rule = list,
    scale: int = 1,
) -> Examination:
    """Register the input `degraded` to its target, and run the checks. An error that `rule` overrules stops nothing.

    `scale` says how many times the input has been enlarged.
    """
    comparable = target.frame.is_raw == degraded.is_raw
    miniature = Miniature.of(degraded, target.calibration.development if comparable else degraded.as_shot)
    if findings := list(check_kind(target.frame, degraded, recipe.profile)):
        is_upright = (target.frame.width > target.frame.height) == (degraded.width > degraded.height)
        turned = None if is_upright else check_orientation(target.miniature, miniature, thorough=True)
        return Examination(CheckResult([turned] if turned else findings), miniature, None)

    previews = target.preview, Preview.of(degraded, target.frame.as_shot, target.preview.step)
    found = register(_softened(previews[0].pixels, scale / target.preview.step), previews[1].pixels)
    # A rig's geometry and code vouch for a picture with too little detail to register.
    if not is_rectified:
        is_doubtful = not found or found.shift_px > _FAR * max(found.target_size)
        if turned := check_orientation(target.miniature, miniature, thorough=is_doubtful):
            findings, found = rule([turned]), None
        elif not found:
            findings = rule([explain_failure(target.miniature, miniature, target.features, recipe.profile)])
        if has_error(findings):
            return Examination(CheckResult(findings), miniature, None)
    registration = found.enlarged(target.preview.step) if found else Registration.assumed(degraded.size)
    seen = target.frame, degraded, closing, previews, (target.miniature, miniature)
    aligned = AlignedPair(pair, recipe, *seen, target.calibration, registration, is_rectified, scale)
    result = run_checks(aligned, rule)
    return Examination(replace(result, findings=[*findings, *result.findings]), miniature, aligned)


def _softened(pixels: np.ndarray, scale: float) -> np.ndarray:
    """Without the detail that a picture lacks if it was enlarged `scale` times."""
    return pixels if scale <= 2 else cv2.GaussianBlur(pixels, (0, 0), 0.5 * scale)
