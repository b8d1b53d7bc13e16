"""The noise protocol: the mean of a burst as the target, and then single frames at given ISOs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

from twinshot.acquisition.cameras.camera import Exposure
from twinshot.acquisition.field.comparing import is_near, light_changes
from twinshot.acquisition.field.metering import Meter, longer
from twinshot.acquisition.field.protocols.protocol import FieldProtocol, SeriesFrame
from twinshot.acquisition.field.takes import Assessment, Shot, Take
from twinshot.core.degradations.profile import NOISE
from twinshot.dataset.checks.examination import Examination
from twinshot.dataset.findings import Finding


class NoiseProtocol(FieldProtocol):
    """Each ISO is a track. Its shutter time is shorter in proportion, so that all frames are equally bright."""

    target_name = "burst"
    framing = "Frame a still scene in steady light, and focus."
    figure_formats: ClassVar = {NOISE.name: (NOISE.title, "{:.1f}"), "light_ev": ("Light", "{:+z.2f} EV")}
    usual_ev = 8

    @cached_property
    def _isos(self) -> dict[str, int]:
        return {f"iso{iso}": iso for iso in self.plan.isos}

    @cached_property
    def series(self) -> list[SeriesFrame]:
        """One frame for each ISO, without a wait."""
        return [
            SeriesFrame(f"ISO {iso}", track, button="" if index else "Shoot noisy frames")
            for index, (track, iso) in enumerate(self._isos.items())
        ]

    @property
    def burst(self) -> int:
        """As the plan says."""
        return self.plan.burst

    def input_exposure(self, target: Shot, frame: SeriesFrame, earlier: Sequence[Take], meter: Meter) -> Exposure:
        """For the ISO that the camera really sets."""
        made = meter.settle(replace(target.exposure, iso=self._isos[frame.track]))
        return longer(made, target.exposure.amount / made.amount)

    def assess(self, examination: Examination, shot: Shot, take: Take, earlier: Sequence[Take]) -> Assessment:
        """The camera must reach the ISO and its shutter time, and the frame must be as bright as the mean."""
        assert take.target
        ratio, iso = shot.exposure.amount / take.target.exposure.amount, shot.exposure.iso
        findings, figures = light_changes(examination, ratio)
        message = None
        if (wanted := self._isos.get(shot.track)) and iso and not shot.exposure.matches(Exposure(iso=wanted)):
            message = f"The camera has no ISO {wanted}, and used ISO {iso:.0f}. Set other isos in the plan."
        elif not is_near(ratio, 1):
            message = (
                f"The camera has no shutter time for this ISO, so the frame is {ratio:.1f} times as bright as the "
                "burst. Find a darker scene, or set a higher f_number or lower isos in the plan."
            )
        if message:
            findings = [Finding("settings", "error", message, cause="out of range"), *findings]
        if (noise := examination.result.measurements.get(NOISE.name)) is not None:
            figures[NOISE.name] = noise
        return Assessment(findings, examination.aligned is not None, figures)

    def describe(self, assessment: Assessment) -> str:
        """The strength of the noise."""
        noise = assessment.figures.get(NOISE.name)
        return "no fault" if noise is None else f"noise σ {noise:.1f}"

    def staging(self, take: Take, frame: SeriesFrame | None) -> dict[str, Any]:
        """The light of a room."""
        return {"darker_ev": 4}
