"""How far apart the frames lie, and what moved between them."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from twinshot.calibration.geometry import lattice, project, translation
from twinshot.calibration.haze import detail
from twinshot.calibration.miniature import Overlay
from twinshot.calibration.resample import resample
from twinshot.core.metrics import psnr
from twinshot.core.transfer import encode
from twinshot.dataset.checks.subject import Subject
from twinshot.dataset.findings import Finding

_SAMPLE, _BORDER = 48, 12
_MIN_OBJECT_SHARE = 0.001


def needs_moving(subject: Subject) -> bool:
    """RAW pairs are always registered. Developed ones are, where they are surely beyond the tolerance."""
    shift = subject.registration.shift_px
    return subject.target.is_raw or shift > max(
        subject.recipe.checks.tolerance_px, 3 * subject.registration.uncertainty_px
    )


def check_alignment(subject: Subject) -> Iterator[Finding]:
    shift, limits = subject.registration.shift_px, subject.recipe.checks
    subject.measures.shift_px, subject.measures.shift_uncertainty_px = shift, subject.registration.uncertainty_px
    ceiling = subject.measures.psnr_ceiling_db = _psnr_ceiling_db(subject)
    if subject.target.is_raw and shift > (knock := limits.knock_share * max(subject.target.size)):
        message = (
            f"The camera moved by {shift:.0f} px between the frames. `build` registers and crops the pair; "
            "look at near objects for parallax, and reshoot if there is any."
        )
        yield Finding("misaligned", "warning", message, shift, "px", knock)
    elif not subject.target.is_raw and needs_moving(subject):
        message = (
            f"The frames lie {shift:.2f} px apart, which holds even a perfect restoration to {ceiling:.1f} dB. "
            "`build` registers and crops the pair."
        )
        yield Finding("misaligned", "warning", message, shift, "px", limits.tolerance_px)


def _psnr_ceiling_db(subject: Subject) -> float:
    """What the target scores against itself when displaced as the input is, on samples from all over the frame."""
    frame = subject.target
    border = min(_BORDER, min(frame.size) // 4)
    side = min(_SAMPLE, min(frame.size) - 2 * border)
    span = side + 2 * border
    still, moved = [], []
    for left, top in (lattice((frame.width - span, frame.height - span), 6) + 0.5).astype(int).tolist():
        centre = np.array([left, top]) + span / 2
        offset = project(subject.registration.homography, centre) - centre
        offset *= min(1, (border - 3) / (math.hypot(*offset) + 1e-9))  # Further apart, the score hardly changes.
        planes = frame.window(subject.calibration.development, range(left, left + span), range(top, top + span))
        still.append(planes[:, border:-border, border:-border])
        moved.append(resample(planes, translation(*(border + offset)), side, range(side)))
    first, second = (
        encode(np.concatenate(parts, axis=1), 16, subject.recipe.image.encoding) for parts in (moved, still)
    )
    return psnr(first, second)


def check_motion(subject: Subject) -> Iterator[Finding]:
    if subject.recipe.degradation == "blur":
        return  # Motion is the degradation.
    mask = _changed_objects(subject.overlay)
    share, limit = float(mask.mean()), subject.recipe.checks.motion_share
    subject.measures.motion_share, subject.motion_mask = share, mask if share else None
    if share > limit:
        message = (
            f"Something moved or appeared in {share:.1%} of the frame. "
            "Keep it out of losses and scores with the pair's motion mask, or reshoot."
        )
        yield Finding("motion", "warning", message, 100 * share, "% of frame", 100 * limit)


def _changed_objects(overlay: Overlay) -> np.ndarray:
    """Where the input has edges that the target's, weakened by any amount of haze, cannot explain."""

    def local(image: np.ndarray) -> np.ndarray:
        return cv2.blur(image, (7, 7))

    def total(image: np.ndarray) -> np.ndarray:
        return cv2.transform(image, np.ones((1, 3)))

    a, b = detail(overlay.target), detail(overlay.input)
    power = local(b * b)
    unexplained = total(power - np.maximum(local(a * b), 0) ** 2 / (local(a * a) + 1e-12))
    contrast = np.sqrt(np.maximum(unexplained, 0)) / (total(local(overlay.input)) + 0.01)
    inside = cv2.erode(overlay.common.astype(np.uint8), np.ones((11, 11), np.uint8)).astype(bool)
    floor = max(0.008, 3 * float(np.median(contrast[::4, ::4])))
    edges = ((contrast > floor) & (unexplained > 0.45 * total(power)) & inside).astype(np.uint8)
    edges = cv2.morphologyEx(edges, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    outlines, _ = cv2.findContours(
        cv2.dilate(edges, np.ones((7, 7), np.uint8)), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    mask = np.zeros_like(edges)
    for outline in outlines:
        left, top, width, height = cv2.boundingRect(outline)
        # A plain object shows only by its edges, so they are filled in.
        if edges[top : top + height, left : left + width].sum() > _MIN_OBJECT_SHARE * edges.size:
            cv2.fillConvexPoly(mask, cv2.convexHull(outline), (1,))
    return mask.astype(bool)
