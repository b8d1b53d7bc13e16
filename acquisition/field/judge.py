"""The checks of `qa`, run on each frame as it arrives."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from twinshot.acquisition.field.logbook import Judgement
from twinshot.calibration.calibrator import Calibrator
from twinshot.core.pairs import Pair
from twinshot.core.recipe import Recipe
from twinshot.dataset.checks.aligned import AlignedPair, CalibratedTarget
from twinshot.dataset.checks.examination import Examination, examine
from twinshot.dataset.checks.identity import textured_share
from twinshot.dataset.checks.light import check_drift
from twinshot.dataset.checks.registry import run_checks
from twinshot.dataset.findings import Finding
from twinshot.dataset.sources.card import DEGRADED_BY

_WHITEOUT = 0.2
_ZOOM_CHANGE = 0.003
_FOCUS_CHANGE = 0.6  # Of the blur at which a target counts as out of focus.
_START_AGAIN = "since the camera reconnected. Set it again, and retake from the clear frame."


class Judge:
    def __init__(self, recipe: Recipe) -> None:
        self.calibrator = Calibrator(recipe)
        self._target: tuple[Path, CalibratedTarget] | None = None

    def look_at(self, path: Path) -> CalibratedTarget:
        """A clear frame, which stays open for the hazy ones."""
        if self._target is None or self._target[0] != path:
            # A chart that the quick search misses is too small or too poor; the slow one would cost seconds.
            self._target = path, CalibratedTarget.of(self.calibrator.open(path)[0], self.calibrator, expected=False)
        return self._target[1]

    def clear(self, pair: Pair) -> Judgement:
        alone = self.look_at(pair.target).alone(pair, self.calibrator.recipe)
        findings = list(run_checks(alone).findings)
        return Judgement(_for_the_crew(findings), is_clear=True)

    def compare(self, pair: Pair) -> Examination:
        """Drift by the meter or a closing frame is the whole take's, and judged apart."""
        bare, target = replace(pair, closing=None, input_meter_ev=None), self.look_at(pair.target)
        return examine(bare, self.calibrator.recipe, target, self.calibrator.open(pair.input)[0])

    def hazy(self, examination: Examination, *, after_reconnecting: bool) -> Judgement:
        findings, aligned = list(examination.result.findings), examination.aligned
        if aligned is None:
            if after_reconnecting and not is_whiteout(examination):
                findings.insert(0, Finding("misaligned", "error", f"The zoom or the view has changed {_START_AGAIN}"))
            return Judgement(_for_the_crew(findings))
        if after_reconnecting:
            findings = _lens_changes(aligned) + findings
        measured, is_clear = examination.result.measurements, clarity(aligned) > -DEGRADED_BY
        return Judgement(
            _for_the_crew(findings), measured.get("haze_coverage"), measured.get("haze_non_homogeneity"), is_clear
        )

    def drift(self, pair: Pair) -> list[Finding]:
        closing = self.calibrator.open(pair.closing)[0] if pair.closing else None
        return _for_the_crew(
            list(check_drift(self.look_at(pair.target).alone(pair, self.calibrator.recipe, closing)).findings)
        )


def is_whiteout(examination: Examination) -> bool:
    """Whether a frame shows so little that it can only be solid haze."""
    return textured_share(examination.miniature) < _WHITEOUT


def clarity(aligned: AlignedPair) -> float:
    """The input's log contrast over the target's."""
    fit = aligned.overlay.fit
    return float(fit.log_contrast[fit.valid].mean()) if fit.valid.any() else 0.0


def _lens_changes(aligned: AlignedPair) -> list[Finding]:
    """A body that restarts parks its power zoom, and focuses afresh."""
    zoom = float(np.sqrt(abs(np.linalg.det(aligned.registration.homography[:2, :2])))) - 1
    if abs(zoom) > _ZOOM_CHANGE:
        message = f"The zoom has changed by {zoom:+.1%} {_START_AGAIN}"
        return [Finding("settings", "error", message, 100 * zoom, "%", 100 * _ZOOM_CHANGE)]
    blur, limit = abs(aligned.input_blur_px or 0), _FOCUS_CHANGE * aligned.defocus_limit_px
    if blur > limit:
        return [Finding("defocus", "error", f"The focus has moved {_START_AGAIN}", blur, "px", limit)]
    return []


def _for_the_crew(findings: list[Finding]) -> list[Finding]:
    no_chart = "No chart was found in the clear frame. Stand it nearer, upright and facing the camera."
    return [
        replace(finding, message=no_chart) if finding.cause == "missing" else finding
        for finding in findings
        if finding.severity != "note"
    ]
