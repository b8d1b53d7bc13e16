"""The quality of the frames themselves: chart, clipping, focus, and haze where there should be none."""

from collections.abc import Iterator

import cv2
import numpy as np

from twinshot.calibration.sharpness import edge_blur_px
from twinshot.dataset.checks.aligned import AlignedPair
from twinshot.dataset.checks.check import Check, CheckResult
from twinshot.dataset.findings import Finding

_LET_IT_CLEAR = "Wait until the haze has cleared, and reshoot the clear frame."


def check_chart(pair: AlignedPair) -> CheckResult:
    """Whether the chart is missing or poor. For developed pictures, the audit asks whether the others have one."""
    return CheckResult(list(_chart_findings(pair)))


def _chart_findings(pair: AlignedPair) -> Iterator[Finding]:
    report, limits = pair.calibration.report, pair.recipe.checks
    wanted = pair.recipe.colour.balance == "chart" or (pair.target.is_raw and pair.recipe.chart.expected)
    instead = {
        "as-shot": " Both frames have the target's as-shot balance.",
        "unchanged": " Its colours are unchanged.",
    }.get(report.balance, "")
    if report.layout is None and (wanted or pair.pair.chart_corners):
        where = "at the corners given" if pair.pair.chart_corners else "in the target"
        message = f"No chart was found {where}.{instead} If there is one, give its corners in the column chart_corners."
        yield Finding("chart", "warning", message, 0, "charts", 1, cause="missing")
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
        message = (
            f"The chart's colours are off by ΔE00 {report.delta_e:.1f}. Turn it away from glare, and keep haze off it."
        )
        yield Finding("chart", "warning", message, report.delta_e, "ΔE00", limits.chart_delta_e)


def check_clipping(pair: AlignedPair) -> CheckResult:
    """Whether much of a frame is blown out."""
    shares = [float((miniature.pixels.min(axis=2) >= 253).mean()) for miniature in pair.miniatures]
    share, limit = max(shares), pair.recipe.checks.clipping_share
    role = "target" if shares[0] >= shares[1] else "input"
    message = f"{share:.0%} of the {role} is blown out. Expose less; haze is brighter than most scenes."
    finding = Finding("clipping", "warning", message, 100 * share, "% of frame", 100 * limit)
    return CheckResult([finding] if share > limit else [], {"clipped_share": share})


def check_focus(pair: AlignedPair) -> CheckResult:
    """Whether the target is out of focus."""
    if (own := edge_blur_px([target for target, _ in pair.windows])) is None:
        return CheckResult()
    blur, limit = max(own * pair.previews[0].step, -(pair.input_blur_px or 0)), pair.defocus_limit_px
    message = f"The target's sharpest edges are blurred by σ {blur:.1f} px. Refocus and reshoot."
    finding = Finding("defocus", "warning", message, blur, "px", limit)
    return CheckResult([finding] if blur > limit else [], {"target_blur_px": blur})


def check_veil(pair: AlignedPair) -> CheckResult:
    """Whether the target has haze in it too."""
    share, limits = pair.overlay.fit.clearer_share(), pair.recipe.checks
    # Any clear outdoor scene has something nearly black in it; under a veil nothing is.
    red, green, blue = cv2.split(pair.overlay.target[::2, ::2])
    black = float(np.percentile(cv2.min(cv2.min(red, green), blue), 1) / (np.median(green) + 1e-6))
    findings = []
    if share > limits.veil_share:
        message = f"In {share:.0%} of the frame the input is clearer than the target. {_LET_IT_CLEAR}"
        findings = [Finding("veiled_target", "warning", message, 100 * share, "% of frame", 100 * limits.veil_share)]
    elif black > limits.black_level:
        findings = [lifted_blacks(black, limits.black_level)]
    return CheckResult(findings, {"target_black_level": black})


def lifted_blacks(black: float, limit: float) -> Finding:
    """The warning for a target whose darkest parts are `black` times as bright as its middle tones."""
    message = (
        f"The target's darkest parts are {black:.0%} as bright as its middle tones, as under haze. {_LET_IT_CLEAR}"
    )
    return Finding("veiled_target", "warning", message, 100 * black, "% of middle tones", 100 * limit)


CHART = Check(check_chart, thresholds=("chart_faults", "chart_delta_e"))
CLIPPING = Check(check_clipping, (), ("clipping_share",), ("clipped_share",))
# A displayed picture may be soft; a rig's focus is measured on its patterns.
DEFOCUS = Check(check_focus, ("live scene",), ("defocus_px",), ("target_blur_px",))
VEILED_TARGET = Check(check_veil, ("veil",), ("veil_share", "black_level"), ("target_black_level",))
