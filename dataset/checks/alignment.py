"""How far apart the frames lie, and what that costs."""

import math
from collections.abc import Iterator

import numpy as np

from twinshot.calibration.geometry import lattice, project, translation
from twinshot.calibration.resample import resample
from twinshot.core.metrics import psnr
from twinshot.core.transfer import encode
from twinshot.dataset.checks.aligned import AlignedPair
from twinshot.dataset.checks.check import Check, CheckResult
from twinshot.dataset.findings import Finding

_SAMPLE, _BORDER = 48, 12
# A panel's blur biases the registration of smooth pictures, and the rig checks its own geometry.
_RIG_PX, _RIG_UNCERTAINTIES = 0.3, 6


def needs_moving(pair: AlignedPair) -> bool:
    """RAW pairs are always registered. Developed ones are, where they are surely beyond the tolerance.

    A monitor rig's are aligned by its geometry, which blur cannot bias as it can a registration.
    """
    return not pair.is_rectified and (pair.target.is_raw or _is_beyond_tolerance(pair))


def _is_beyond_tolerance(pair: AlignedPair) -> bool:
    found = pair.registration
    return found.shift_px > max(pair.recipe.checks.tolerance_px * pair.scale, 3 * found.uncertainty_px)


def check_alignment(pair: AlignedPair) -> CheckResult:
    """Measure the shift, and warn of a knocked tripod or of developed frames beyond the tolerance."""
    if not pair.registration.is_measured:
        return CheckResult()
    ceiling = _psnr_ceiling_db(pair)
    found = pair.registration
    measured = {"shift_px": found.shift_px / pair.scale, "shift_uncertainty_px": found.uncertainty_px / pair.scale}
    return CheckResult(list(_findings(pair, ceiling)), measured | {"psnr_ceiling_db": ceiling})


def _findings(pair: AlignedPair, ceiling: float) -> Iterator[Finding]:
    shift, limits = pair.registration.shift_px / pair.scale, pair.recipe.checks
    if pair.target.is_raw and shift > (knock := limits.knock_share * max(pair.target.size) / pair.scale):
        message = (
            f"The camera moved by {shift:.0f} px between the frames. A build registers and crops the pair; "
            "look at near objects for parallax, and reshoot if there is any."
        )
        yield Finding("misaligned", "warning", message, shift, "px", knock)
    elif pair.is_rectified:
        if shift > (limit := max(limits.tolerance_px, _RIG_PX, _RIG_UNCERTAINTIES * pair.registration.uncertainty_px)):
            message = (
                f"The frames seem {shift:.2f} px apart after rectifying. "
                "To shoot it again, add --redo PICTURE to its `twinshot capture monitor` command."
            )
            yield Finding("misaligned", "warning", message, shift, "px", limit)
    elif needs_moving(pair) and not pair.target.is_raw:
        message = (
            f"The frames lie {shift:.2f} px apart, which holds even a perfect restoration to {ceiling:.1f} dB. "
            "A build registers and crops the pair."
        )
        yield Finding("misaligned", "warning", message, shift, "px", limits.tolerance_px)


def _psnr_ceiling_db(pair: AlignedPair) -> float:
    """What the target scores against itself when displaced as the input is, on samples from all over the frame."""
    frame = pair.target
    border = min(_BORDER, min(frame.size) // 4)
    side = min(_SAMPLE, min(frame.size) - 2 * border)
    span = side + 2 * border
    still, moved = [], []
    for left, top in (lattice((frame.width - span, frame.height - span), 6) + 0.5).astype(int).tolist():
        centre = np.array([left, top]) + span / 2
        offset = project(pair.registration.homography, centre) - centre
        offset *= min(1, (border - 3) / (math.hypot(*offset) + 1e-9))  # Further apart, the score hardly changes.
        planes = frame.window(pair.calibration.development, range(left, left + span), range(top, top + span))
        still.append(planes[:, border:-border, border:-border])
        moved.append(resample(planes, translation(*(border + offset)), side, range(side)))
    first, second = (encode(np.concatenate(parts, axis=1), 16, pair.recipe.image.encoding) for parts in (moved, still))
    return psnr(first, second)


MISALIGNED = Check(
    check_alignment,
    ("input",),
    ("tolerance_px", "knock_share"),
    ("shift_px", "shift_uncertainty_px", "psnr_ceiling_db"),
)
