"""The NH-HAZE protocol: a clear frame, and then a series in machine-made haze, of which the best is kept."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar

from twinshot.acquisition.field.comparing import clarity
from twinshot.acquisition.field.protocols.protocol import FieldProtocol, SeriesFrame
from twinshot.acquisition.field.takes import Assessment, FrameRole, Shot, Take
from twinshot.dataset.checks.examination import Examination
from twinshot.dataset.findings import has_error
from twinshot.dataset.sources.card import DEGRADED_BY

_SIMULATED_INTERVAL_S = 10


class HazeProtocol(FieldProtocol):
    """All frames have one exposure. The best has much haze, unevenly spread."""

    target_name = "clear frame"
    framing = "Frame the scene with the chart in clear air, and focus."
    clearing = "Wait until the haze has gone."
    role_words: ClassVar[Mapping[FrameRole, str]] = {"target": "clear", "input": "hazy"}
    figure_formats: ClassVar = {"coverage": ("Cover", "{:.0%}"), "non_homogeneity": ("Uneven", "{:.2f}")}
    can_watch = True
    log_keys = (*FieldProtocol.log_keys, "depth_m", "haze_machines", "fan")

    @cached_property
    def series(self) -> list[SeriesFrame]:
        """A countdown while the haze builds, and then frames at even intervals."""
        count = self.plan.frames
        first = SeriesFrame(
            f"frame 1 of {count}",
            instruction="Start the haze machines and the fan.",
            button="Start countdown" if self.plan.haze_s else "Shoot the series",
            wait_s=self.plan.haze_s,
            waiting="The haze is building.",
        )
        later = (SeriesFrame(f"frame {n} of {count}", wait_s=self.plan.interval_s) for n in range(2, count + 1))
        return [first, *later]

    def extra(self, take: Take, faulty_tracks: Sequence[str]) -> SeriesFrame:
        """Haze keeps changing, so one more frame may always be better."""
        return SeriesFrame(f"frame {len(take.inputs) + 1}", button="Add a frame")

    def assess(self, examination: Examination, shot: Shot, take: Take, earlier: Sequence[Take]) -> Assessment:
        """The figures are the share of the frame under haze, and the standard deviation of the transmission."""
        measured, aligned = examination.result.measurements, examination.aligned
        figures = {name: measured[f"haze_{name}"] for name in self.figure_formats if f"haze_{name}" in measured}
        return Assessment(examination.result.findings, bool(aligned and clarity(aligned) > -DEGRADED_BY), figures)

    def shortfall(self, assessment: Assessment) -> str | None:
        """Too little of the frame is under haze."""
        coverage = assessment.figures.get("coverage", 0)
        if assessment.is_clear or (coverage < self.plan.min_coverage and not has_error(assessment.findings)):
            return f"Haze covers only {coverage:.0%} of the frame. Make more, and shoot again."
        return None

    def merit(self, assessment: Assessment) -> float:
        """Coverage × non-homogeneity."""
        return assessment.figures.get("coverage", 0) * assessment.figures.get("non_homogeneity", 0)

    def describe(self, assessment: Assessment) -> str:
        """Coverage and non-homogeneity."""
        coverage, unevenness = (assessment.figures.get(name, 0) for name in self.figure_formats)
        return f"haze covers {coverage:.0%}, with non-homogeneity {unevenness:.2f}"

    def staging(self, take: Take, frame: SeriesFrame | None) -> dict[str, Any]:
        """The haze drifts from frame to frame."""
        return {"haze_s": _SIMULATED_INTERVAL_S * len(take.inputs) if frame else None}
