"""Things that moved, appeared or vanished between the frames.

A warning needs positive evidence: structure in one frame that the other lacks and that the degradation cannot explain,
or structure that is found again elsewhere. Weaker evidence is a note.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from twinshot.calibration.miniature import Overlay
from twinshot.core.degradations.profile import Effect
from twinshot.dataset.checks.aligned import AlignedPair
from twinshot.dataset.checks.changes import Changes
from twinshot.dataset.checks.check import Check, CheckResult
from twinshot.dataset.checks.places import boxes_in_frame
from twinshot.dataset.findings import Finding

_WEAK, _TRACE = 0.5, 0.15  # The evidence for a note, and that which still belongs to an object.
_SEARCHES = 3
_PATCH_PX = 24
_SWAY_PX = 4
_FOUND = 0.7  # Correlation.


@dataclass(frozen=True, eq=False)
class _Area:
    cells: np.ndarray
    is_sure: bool


def check_motion(pair: AlignedPair) -> CheckResult:
    """Whether something is in one frame and not in the other."""
    overlay, profile, limit = pair.overlay, pair.recipe.profile, pair.recipe.checks.motion_share
    is_blurred = "blur" in profile.effects or pair.is_target_softer
    blur_px = (pair.input_blur_px or 0) / overlay.to_frame[0, 0] if is_blurred else 0
    mask, is_sure = find_motion(overlay, profile.effects, blur_px, limit)
    share = float(mask.mean())
    measured = {"motion_share": share if is_sure else 0.0}
    if not share:
        return CheckResult(measurements=measured)
    message = (
        f"Something moved, appeared or vanished in {share:.1%} of the frame. "
        "Keep it out of losses and scores with the pair's motion mask, or reshoot."
        if is_sure
        else f"Something may have moved in {share:.1%} of the frame, but {profile.noun}, wind or parallax can look "
        "the same. If it did move, confirm that, and the pair gets a motion mask."
    )
    finding = Finding(
        "motion",
        "warning" if is_sure else "note",
        message,
        100 * share,
        "% of frame",
        100 * limit,
        decision="" if is_sure else "confirm {id} --check motion",
        boxes=boxes_in_frame(mask, overlay.to_frame),
    )
    return CheckResult([finding], measured, {"motion": mask})


def find_motion(overlay: Overlay, effects: Collection[Effect], blur_px: float, least: float) -> tuple[np.ndarray, bool]:
    """A boolean mask on the overlay, and whether the evidence is strong. `least` is the share that it must exceed."""
    changes = Changes(overlay, effects, blur_px)
    # A drop can hide as much as a small object does.
    areas = list(_areas(changes, effects, 2 * least if "drops" in effects else 0))
    cells = np.zeros(changes.grid[::-1], np.uint8)
    mask, is_sure = np.zeros(overlay.common.shape, bool), any(area.is_sure for area in areas)
    for area in areas:
        cells |= area.cells * (area.is_sure or not is_sure)
    if not cells.any():
        return mask, False
    is_sure = is_sure and cells.mean() > least / 2
    # Evidence is averaged over a few cells, which weakens it at an object's edges.
    cells = cv2.dilate(cells, cv2.getStructuringElement(cv2.MORPH_RECT, (3, 3)))
    if cells.mean() <= least:
        return mask, False
    enlarged = cells.repeat(changes.cell_px, axis=0).repeat(changes.cell_px, axis=1)
    mask[: len(enlarged), : enlarged.shape[1]] = enlarged
    return mask, bool(is_sure)


def _areas(changes: Changes, effects: Collection[Effect], least: float) -> Iterator[_Area]:
    """Each place with at least weak evidence, the strongest first."""
    new, rest = changes.new_edges(), np.maximum(changes.lost_edges(), changes.other_colour())
    # A reflection and a shadow have edges of their own, which count only if they are found again.
    seen = np.maximum(new, rest)
    counted = rest if "overlay" in effects or "shadow" in effects else seen
    joined = cv2.morphologyEx((seen > _TRACE).astype(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    _, labels = cv2.connectedComponents(joined)
    places = [labels == label for label in np.unique(labels[seen > _WEAK])]
    for rank, place in enumerate(sorted(places, key=lambda place: -seen[place].max())):
        strength = counted[place].max()
        moved_px = _found_again(changes, new * place) if rank < _SEARCHES and new[place].max() > _WEAK else None
        if moved_px is None and strength <= _WEAK:
            continue
        evidence = (seen if moved_px else counted) * place
        # Strong evidence spreads further beyond its object.
        cells = _filled(evidence > min(max(_TRACE, 0.15 * evidence.max()), 1))
        is_sure = strength >= 1 if moved_px is None else moved_px > _SWAY_PX
        yield _Area(cells, bool(is_sure and cells.mean() > least))


def _filled(place: np.ndarray) -> np.ndarray:
    """A plain object shows only its outline, and perhaps not all of it."""
    cells = place.astype(np.uint8)
    closed = cv2.max(cv2.morphologyEx(cells, cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8), borderValue=(0,)), cells)
    outlines, _ = cv2.findContours(closed, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(cells, outlines, -1, (1,), cv2.FILLED)


def _found_again(changes: Changes, evidence: np.ndarray) -> float | None:
    """How many pixels away the target shows what the input has where `evidence` is greatest; `None` if nowhere."""
    target, degraded = changes.details
    centre = (np.array(cv2.minMaxLoc(cv2.blur(evidence, (5, 5)))[3]) + 0.5) * changes.cell_px
    left, top = np.clip(centre - _PATCH_PX / 2, 0, np.array(target.shape[::-1]) - _PATCH_PX).astype(int).tolist()

    def patch(picture: np.ndarray, x: int, y: int) -> np.ndarray:
        return picture[y : y + _PATCH_PX, x : x + _PATCH_PX]

    likeness = cv2.matchTemplate(target, patch(degraded, left, top), cv2.TM_CCOEFF_NORMED)
    _, best, _, (x, y) = cv2.minMaxLoc(likeness)
    # A single edge, or a pattern that repeats, matches in many places.
    if best < _FOUND or cv2.circle(likeness, (x, y), _SWAY_PX, (0,), cv2.FILLED).max() > 0.8 * best:
        return None
    distance = float(np.hypot(x - left, y - top))
    is_still_there = cv2.matchTemplate(patch(target, x, y), patch(degraded, x, y), cv2.TM_CCOEFF_NORMED)[0, 0] > _FOUND
    return None if is_still_there else distance


MOTION = Check(check_motion, ("input", "live scene"), ("motion_share",), ("motion_share",))
