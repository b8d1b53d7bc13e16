"""The low-light protocol: a long exposure as the reference, and then shorter ones at given ratios."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

from twinshot.acquisition.cameras.camera import Exposure
from twinshot.acquisition.field.comparing import is_near, light_changes
from twinshot.acquisition.field.metering import Meter, longer
from twinshot.acquisition.field.protocols.protocol import FieldProtocol, SeriesFrame
from twinshot.acquisition.field.takes import Assessment, Shot, Take
from twinshot.dataset.checks.examination import Examination
from twinshot.dataset.findings import Finding


class LowLightProtocol(FieldProtocol):
    """Each ratio is a track. Only the shutter time changes."""

    target_name = "reference"
    framing = "Frame a still scene in steady light, and focus."
    figure_formats: ClassVar = {"ratio": ("Ratio", "1/{:.0f}"), "light_ev": ("Light", "{:+z.2f} EV")}
    usual_ev = 5

    @cached_property
    def _ratios(self) -> dict[str, int]:
        return {f"ratio{ratio}": ratio for ratio in self.plan.ratios}

    @cached_property
    def series(self) -> list[SeriesFrame]:
        """One frame for each ratio, without a wait."""
        return [
            SeriesFrame(f"1/{ratio} of the exposure", track, button="" if index else "Shoot short exposures")
            for index, (track, ratio) in enumerate(self._ratios.items())
        ]

    def input_exposure(self, target: Shot, frame: SeriesFrame, earlier: Sequence[Take], meter: Meter) -> Exposure:
        """The camera's nearest shutter time to the ratio."""
        return longer(target.exposure, 1 / self._ratios[frame.track])

    def assess(self, examination: Examination, shot: Shot, take: Take, earlier: Sequence[Take]) -> Assessment:
        """The camera must reach the ratio, and the frame must be as much darker as the ratio says."""
        assert take.target
        ratio = take.target.exposure.amount / shot.exposure.amount
        findings, figures = light_changes(examination, 1 / ratio)
        if (wanted := self._ratios.get(shot.track)) and not is_near(ratio, wanted):
            message = (
                f"The camera's nearest shutter time gives 1/{ratio:.0f} of the reference, and not 1/{wanted}. "
                "Find a darker scene, or set a higher f_number or lower ratios in the plan."
            )
            findings = [Finding("settings", "error", message, ratio, "×", wanted, cause="out of range"), *findings]
        return Assessment(findings, examination.aligned is not None, figures | {"ratio": ratio})

    def describe(self, assessment: Assessment) -> str:
        """The ratio that the camera made."""
        return f"1/{assessment.figures['ratio']:.0f} of the exposure"

    def staging(self, take: Take, frame: SeriesFrame | None) -> dict[str, Any]:
        """Dusk, with the lamps on."""
        return {"has_lamps": True, "darker_ev": 7}
