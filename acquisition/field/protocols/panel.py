"""The under-display protocol: a frame with the bare lens, and then one through each panel."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, ClassVar

from twinshot.acquisition.cameras.camera import Exposure
from twinshot.acquisition.field.comparing import light_share
from twinshot.acquisition.field.metering import Meter, longer
from twinshot.acquisition.field.protocols.protocol import FieldProtocol, SeriesFrame
from twinshot.acquisition.field.takes import Assessment, Shot, Take
from twinshot.dataset.checks.examination import Examination
from twinshot.dataset.findings import Finding

_BARE_ABOVE = 0.7  # Of the light. The clearest panels pass about half of it.
_USUAL_LOSS = 5
_OTHER_PANEL_EV = 0.6  # Between two scenes. The colour of the light changes a tinted panel's share less.
_SAME_PANEL_EV = 0.05  # Within one take.


class PanelProtocol(FieldProtocol):
    """Each panel is a track. It is exposed for longer, so that its frame is as bright as the bare one."""

    target_name = "bare frame"
    framing = "Frame the scene with no panel before the lens, and focus."
    clearing = "Take the panel away."
    figure_formats: ClassVar = {"light_share": ("Passes", "{:.1%}"), "exposure_ratio": ("Exposure", "×{:.1f}")}

    @cached_property
    def series(self) -> list[SeriesFrame]:
        """The crew changes the panel before each frame."""
        return [
            SeriesFrame(
                f"the {panel} frame",
                panel,
                f"Put the {panel} panel before the lens, and do not move the camera.",
                f"Shoot through {panel}",
                setup_s=self.plan.interval_s,
            )
            for panel in self.plan.panels
        ]

    @property
    def clearing_s(self) -> float:
        """As long as it takes to change a panel."""
        return self.plan.interval_s

    def input_exposure(self, target: Shot, frame: SeriesFrame, earlier: Sequence[Take], meter: Meter) -> Exposure:
        """Test shots find a panel's ratio. Once a take is kept, all later ones use its ratio."""
        if known := _first_kept(earlier, frame.track):
            return meter.settle(longer(target.exposure, known.figures["exposure_ratio"]))
        return meter.to_match_target(longer(target.exposure, _USUAL_LOSS))

    def assess(self, examination: Examination, shot: Shot, take: Take, earlier: Sequence[Take]) -> Assessment:
        """The share of the light that passes tells a bare lens from a panel, and one panel from another."""
        assert take.target
        ratio = shot.exposure.amount / take.target.exposure.amount
        findings, share = examination.result.findings, light_share(examination, ratio)
        if share is None:
            return Assessment(findings)
        if share > _BARE_ABOVE:
            message = f"{share:.0%} of the light passes, so no panel is before the lens. Mount it, and shoot again."
            findings = [Finding("identical", "error", message, 100 * share, "%", cause="no panel")]
        elif shot.role == "input":
            findings = [*_mix_ups(share, shot, take, earlier), *findings]
        return Assessment(findings, share > _BARE_ABOVE, {"light_share": share, "exposure_ratio": ratio})

    def describe(self, assessment: Assessment) -> str:
        """The light that the panel passes."""
        share = assessment.figures.get("light_share")
        return "no fault" if share is None else f"passes {share:.1%} of the light"

    def staging(self, take: Take, frame: SeriesFrame | None) -> dict[str, Any]:
        """Lamps give the flare that a monitor cannot."""
        return {"has_lamps": True, "panel": frame and frame.track}


def _sound(take: Take, track: str) -> Iterator[Assessment]:
    for shot in take.inputs:
        is_sound = shot.track == track and not any(finding.is_error for finding in take.own_findings(shot))
        if is_sound and shot.assessment and shot.assessment.figures:
            yield shot.assessment


def _first_kept(takes: Sequence[Take], track: str) -> Assessment | None:
    return next((found for take in takes if take.outcome == "keep" for found in _sound(take, track)), None)


def _mix_ups(share: float, shot: Shot, take: Take, earlier: Sequence[Take]) -> Iterator[Finding]:
    if known := _first_kept(earlier, shot.track):
        usual = known.figures["light_share"]
        if abs(math.log2(share / usual)) > _OTHER_PANEL_EV:
            message = (
                f"{share:.1%} of the light passes, but this panel passed {usual:.1%} in the first kept scene. "
                "Check that it is the right panel and that the light is steady, and shoot again."
            )
            yield Finding("settings", "error", message, 100 * share, "%", cause="wrong panel")
        return
    for track in dict.fromkeys(other.track for other in take.inputs if other.track != shot.track):
        if any(abs(math.log2(share / found.figures["light_share"])) < _SAME_PANEL_EV for found in _sound(take, track)):
            message = f"It passes as much light as {track}. Check that the panel was changed. If it was, keep the take."
            yield Finding("settings", "warning", message, 100 * share, "%", cause="wrong panel")
