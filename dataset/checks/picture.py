"""The quality of the frames themselves: chart, clipping, focus, and haze where there should be none."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from twinshot.calibration.geometry import project, scaling
from twinshot.calibration.haze import TILE
from twinshot.calibration.sharpness import edge_blur_px
from twinshot.core.degradations.profile import Degradation
from twinshot.dataset.checks.aligned import AlignedPair
from twinshot.dataset.checks.check import Check, CheckResult
from twinshot.dataset.checks.places import box_around, boxes_in_frame
from twinshot.dataset.findings import Finding, Severity

_CORNERS = 'chart {id} --corners "X,Y X,Y X,Y X,Y"'
_BLOWN = (253,) * 3, (255,) * 3
_CROP_SIDE = 600


def check_chart(pair: AlignedPair) -> CheckResult:
    """Whether the chart is missing or poor. For developed pictures, the audit asks whether the others have one."""
    boxes = tuple(box_around(project(pair.registration.homography, each)) for each in pair.calibration.outlines)
    return CheckResult([replace(finding, boxes=boxes) for finding in _chart_findings(pair)])


def _chart_findings(pair: AlignedPair) -> Iterator[Finding]:
    report, limits = pair.calibration.report, pair.recipe.checks
    wanted = pair.recipe.colour.balance == "chart" or (pair.target.is_raw and pair.recipe.chart.expected)
    instead = {
        "as-shot": " Both frames have the target's as-shot balance.",
        "daylight": " The file records no white balance, so daylight was assumed.",
        "unchanged": " Its colours are unchanged.",
    }.get(report.balance, "")
    if report.layout is None and (wanted or pair.pair.chart_corners):
        corners, is_masked = pair.pair.chart_corners, bool(pair.calibration.outlines)
        if corners:
            what = f"No chart was found at the corners given{', but one elsewhere is masked' * is_masked}."
        else:
            what = (
                "A chart of unknown layout is masked, but not read."
                if is_masked
                else "No chart was found in the target."
            )
        remedy = "If there is one of 24 patches, give the centres of its corner patches."
        cause = "unread" if is_masked else "missing"
        yield Finding("chart", "warning", f"{what}{instead} {remedy}", 0, "charts", 1, cause=cause, decision=_CORNERS)
    elif wanted and (len(report.faults) > limits.chart_faults or report.delta_e is None):
        faults = ", ".join(f"{name} {fault}" for name, fault in report.faults.items()) or "all too dark"
        message = f"The chart is poor ({faults}).{instead} Light it evenly, and keep it uncovered."
        yield Finding("chart", "warning", message, len(report.faults), "patches", limits.chart_faults)
    elif (
        pair.target.is_raw
        and report.balance == "chart"
        and report.delta_e is not None
        and report.delta_e > limits.chart_delta_e
    ):
        remedy = f"Turn it away from glare, and keep {pair.recipe.profile.noun} off it."
        message = f"The chart's colours are off by ΔE00 {report.delta_e:.1f}. {remedy}"
        yield Finding("chart", "warning", message, report.delta_e, "ΔE00", limits.chart_delta_e)


def check_clipping(pair: AlignedPair) -> CheckResult:
    """Whether much of a frame is blown out."""
    profile, limit = pair.recipe.profile, pair.recipe.checks.clipping_share
    masks = [cv2.inRange(pixels, *map(np.array, _BLOWN)) for pixels in pair.overlay.pixels]
    shares = [cv2.countNonZero(mask) / mask.size for mask in masks]
    # Flare and reflections blow out the input on purpose.
    index = 0 if {"glare", "overlay"} & set(profile.effects) else int(shares[1] > shares[0])
    share, measured = shares[index], {"clipped_share": max(shares)}
    if share <= limit:
        return CheckResult(measurements=measured)
    why = f"; {profile.noun} is brighter than most scenes" if profile.is_veil else ""
    message = f"{share:.0%} of the {('target', 'input')[index]} is blown out. Expose less{why}."
    boxes = boxes_in_frame(masks[index] > 0, pair.overlay.to_frame)
    finding = Finding("clipping", "warning", message, 100 * share, "% of frame", 100 * limit, boxes=boxes)
    return CheckResult([finding], measured)


def check_focus(pair: AlignedPair) -> CheckResult:
    """Whether the target is out of focus."""
    if (own := edge_blur_px([target for target, _ in pair.windows])) is None:
        return CheckResult()
    beside, limit = -(pair.input_blur_px or 0), pair.defocus_limit_px
    blur = max(own * pair.previews[0].step, beside)
    measured = {"target_blur_px": blur}
    if blur <= limit:
        return CheckResult(measurements=measured)
    # A small picture is often a crop, and may lie outside the depth of field of a well focused frame.
    is_sure = beside > limit / 2 or max(pair.target.size) >= _CROP_SIDE
    remedy = "Refocus and reshoot." if is_sure else "In a crop of a larger frame, that may be intended."
    message = f"The target's sharpest edges are blurred by σ {blur:.1f} px. {remedy}"
    return CheckResult([Finding("defocus", "warning" if is_sure else "note", message, blur, "px", limit)], measured)


def check_veil(pair: AlignedPair) -> CheckResult:
    """Whether the target has haze in it too."""
    clearer, limits, profile = pair.overlay.fit.clearer(), pair.recipe.checks, pair.recipe.profile
    black = pair.target_black_level
    findings = []
    if (share := float(clearer.mean())) > limits.veil_share and not pair.is_target_softer:
        message = f"In {share:.0%} of the frame the input is clearer than the target. {_let_it_clear(profile)}"
        boxes = boxes_in_frame(clearer, pair.overlay.to_frame @ scaling(TILE))
        figures = 100 * share, "% of frame", 100 * limits.veil_share
        findings = [Finding("veiled_target", "warning", message, *figures, boxes=boxes)]
    elif black > limits.black_level:
        findings = [lifted_blacks(black, limits.black_level, profile, "warning")]
    return CheckResult(findings, {"target_black_level": black})


def lifted_blacks(black: float, limit: float, profile: Degradation, severity: Severity) -> Finding:
    """The finding for a target whose darkest parts are `black` times as bright as its middle tones."""
    remedy = _let_it_clear(profile) if severity == "warning" else "A scene without dark things looks the same."
    message = f"The target's darkest parts are {black:.0%} as bright as its middle tones, as under a veil. {remedy}"
    return Finding("veiled_target", severity, message, 100 * black, "% of middle tones", 100 * limit)


def _let_it_clear(profile: Degradation) -> str:
    return f"Wait until {profile.noun} has cleared, and reshoot the clear frame."


CHART = Check(check_chart, thresholds=("chart_faults", "chart_delta_e"))
CLIPPING = Check(check_clipping, (), ("clipping_share",), ("clipped_share",))
# A displayed picture may be soft; a rig's focus is measured on its patterns.
DEFOCUS = Check(check_focus, ("live scene",), ("defocus_px",), ("target_blur_px",))
VEILED_TARGET = Check(check_veil, ("veil",), ("veil_share", "black_level"), ("target_black_level",))
