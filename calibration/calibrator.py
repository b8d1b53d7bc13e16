"""Deciding how a frame is developed. `develop`, `chart`, `qa` and `build` all come through here."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np

from twinshot.calibration.balance import Balanced, MatrixFit, balance_on_greys, fit_matrix
from twinshot.calibration.chart.extent import WholeChart
from twinshot.calibration.chart.finder import charts_at, find_charts, second_opinion, whole_charts
from twinshot.calibration.chart.layouts import LAYOUTS, Layout, Reference, published
from twinshot.calibration.chart.measured import read_measured
from twinshot.calibration.chart.reading import Reading, read_chart
from twinshot.calibration.chart.verification import Chart
from twinshot.calibration.colour import approximate_temperature_k
from twinshot.calibration.frame import Development, Frame
from twinshot.calibration.geometry import project, scaling
from twinshot.calibration.loading import open_frame
from twinshot.calibration.raw.corrections import SensorCorrections
from twinshot.core.recipe import Recipe
from twinshot.core.transfer import linear_to_srgb

Points = Sequence[tuple[float, float]]
TemperatureMethod = Callable[[np.ndarray], float | None]
"""From a light in linear sRGB to its colour temperature in kelvin."""

_PREVIEW_SIDE = 1600


@dataclass(frozen=True)
class ColourReport:
    """How a frame's colours were set. `None` stands for what could not be measured."""

    balance: Literal["chart", "as-shot", "daylight", "unchanged"]
    gains: list[float]
    matrix: list[list[float]]
    matrix_source: Literal["camera", "scene", "capture"] = "camera"
    layout: str | None = None
    faults: dict[str, str] = field(default_factory=dict)
    exposure_ev: float | None = None
    temperature_k: float | None = None
    delta_e: float | None = None
    """Mean ΔE00 of the sound patches as developed, exposure apart."""
    camera_delta_e: float | None = None
    held_out_delta_e: float | None = None
    patches: list[tuple[str, str, str]] = field(default_factory=list)
    """Name, colour as developed and reference colour, as sRGB hex codes, exposure apart."""


@dataclass(frozen=True, eq=False)
class Calibration:
    """How a target and its inputs are developed, and where its charts are."""

    development: Development
    reading: Reading | None
    """Of the chart that was measured; `None` if there is none."""
    report: ColourReport
    outlines: tuple[np.ndarray, ...] = ()
    """The (4, 2) corners of everything to mask as a chart, with a margin, in the frame's pixels. Each is convex."""

    @property
    def chart(self) -> Chart | None:
        """The chart that was measured."""
        return self.reading.chart if self.reading else None


@dataclass(frozen=True, eq=False)
class Preview:
    """A frame as shot, in 8-bit sRGB, with each pixel covering `step` × `step` of the frame's."""

    pixels: np.ndarray
    step: int

    @staticmethod
    def of(frame: Frame, development: Development | None = None, step: int | None = None) -> "Preview":
        """By default as shot, and reduced until the long side is between 1600 and 3200 pixels."""
        step = step or frame.step_for(_PREVIEW_SIDE)
        return Preview(frame.preview(development or frame.as_shot, step), step)


class Calibrator:
    """A recipe's calibration settings, with the files that they name read once."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.capture_fit: MatrixFit | None = None
        self.corrections = SensorCorrections(recipe.sensor)
        self.references: dict[Layout, Reference] = {layout: published(layout) for layout in LAYOUTS}
        if recipe.chart.edition == "before-2014":
            self.references["classic"] = published("classic-before-2014")
        if values := recipe.chart.values:
            self.references = read_measured(Path(values))

    def open(self, *paths: Path) -> list[Frame]:
        """Frames with the same sensor corrections applied to each. Give the target first."""
        source = self.recipe.source
        return self.corrections.apply(paths, [open_frame(path, source.encoding, source.bits) for path in paths])

    def read(self, frame: Frame, chart: Chart) -> Reading:
        """The colours of a chart's patches, with the recipe's reference values."""
        return read_chart(frame, chart, self.references[chart.layout])

    def rebalances(self, frame: Frame) -> bool:
        """Whether the frame's white balance is to come from its chart."""
        return self.recipe.colour.balance == "chart" or (self.recipe.colour.balance == "auto" and frame.is_raw)

    def needs_chart(self, frame: Frame) -> bool:
        """Whether a chart is searched for, and would change the frame's development."""
        return self._searches and (self.rebalances(frame) or self.recipe.colour.exposure == "chart")

    @property
    def _searches(self) -> bool:
        return self.recipe.chart.expected or "chart" in (self.recipe.colour.balance, self.recipe.colour.exposure)

    def find(
        self, frame: Frame, preview: Preview, corners: Points | None = None, *, expected: bool = True
    ) -> list[WholeChart]:
        """Every chart, in the frame's pixels: the one at `corners` or else the largest first.

        If one is `expected` and the preview shows none, slower searches follow.
        """
        to_frame = scaling(preview.step)
        charts = find_charts(preview.pixels, quick=True) if self._searches else []
        if corners:
            points = project(np.linalg.inv(to_frame), np.array(corners))
            given = charts_at(preview.pixels, points)
            # Any other chart is only masked, even if there is none at the corners.
            others = [other for other in charts if not (given and other.chart.covers(*points.mean(axis=0)))]
            charts = given + [replace(other, name=None) for other in others]
        elif not charts and expected and self._searches:
            if preview.step > 1 and (charts := find_charts(frame.preview(frame.as_shot, 1), quick=True)):
                return charts
            if self.needs_chart(frame):
                charts = whole_charts(preview.pixels, second_opinion(preview.pixels))
        return [chart.moved(to_frame) for chart in charts]

    def locate(
        self, frame: Frame, preview: Preview, corners: Points | None = None, *, expected: bool = True
    ) -> Chart | None:
        """The chart to calibrate on: the first from `find` that may be read."""
        return next(
            (found.chart for found in self.find(frame, preview, corners, expected=expected) if found.name), None
        )

    def calibrate_target(
        self, frame: Frame, preview: Preview, corners: Points | None = None, *, expected: bool = True
    ) -> Calibration:
        """Calibrate on the chart that `locate` would give, and outline all the charts in the frame."""
        charts = self.find(frame, preview, corners, expected=expected)
        read = next((found for found in charts if found.name), None)
        calibration = self.calibrate(frame, read.chart if read else None)
        report = replace(calibration.report, layout=read.name if read else None)
        return replace(calibration, report=report, outlines=tuple(page for found in charts for page in found.outlines))

    def balanced(self, frame: Frame, chart: Chart | None) -> tuple[Reading | None, Balanced | None]:
        """A chart's reading, and the grey balance that it gives. Either is `None` if it cannot be had."""
        reading = self.read(frame, chart) if chart else None
        return reading, balance_on_greys(reading, frame.as_shot.matrix) if reading else None

    def calibrate(
        self, frame: Frame, chart: Chart | None, *, temperature_k: TemperatureMethod = approximate_temperature_k
    ) -> Calibration:
        """The development for a target, and so for its inputs. The default `temperature_k` needs no slow import."""
        reading, balanced = self.balanced(frame, chart)
        on_chart = balanced is not None and self.rebalances(frame)
        development = balanced.development if balanced and on_chart else frame.as_shot

        choice, fit = self.recipe.colour.matrix, None
        if choice == "scene" and balanced and on_chart:
            fit = fit_matrix([balanced])
        elif choice == "capture" and self.rebalances(frame):
            fit = self.capture_fit
        if fit and fit.is_better:
            development = replace(development, matrix=fit.matrix)
        shown = balanced and replace(balanced, development=development)
        if balanced and self.recipe.colour.exposure == "chart":
            development = replace(development, matrix=development.matrix * 2**-balanced.exposure_ev)

        report = ColourReport(
            "chart" if on_chart else frame.balance_source if frame.is_raw else "unchanged",
            development.gains.tolist(),
            development.matrix.tolist(),
            choice if fit and fit.is_better else "camera",
            layout=chart.layout if chart else None,
            faults=dict(reading.faults) if reading else {},
            camera_delta_e=fit.camera_delta_e if fit else None,
            held_out_delta_e=fit.held_out_delta_e if fit else None,
        )
        if balanced and shown:
            report = _with_chart_figures(report, frame, balanced, shown, temperature_k)
        return Calibration(development, reading, report, WholeChart.single(chart).outlines if chart else ())


def _with_chart_figures(
    report: ColourReport, frame: Frame, balanced: Balanced, shown: Balanced, temperature_k: TemperatureMethod
) -> ColourReport:
    def codes(linear: np.ndarray) -> list[str]:
        return ["#" + bytes(rgb).hex() for rgb in (linear_to_srgb(linear.clip(0, 1)) * 255).round().astype(np.uint8)]

    reference, matrix = balanced.reading.reference, shown.development.matrix
    daylight = frame.daylight_gains
    light = None if daylight is None else frame.as_shot.matrix @ (daylight / balanced.development.gains)
    return replace(
        report,
        exposure_ev=balanced.exposure_ev,
        temperature_k=None if light is None else temperature_k(light),
        delta_e=float(shown.errors(matrix).mean()),
        patches=list(zip(reference.names, codes(shown.colours @ matrix.T), codes(reference.linear), strict=True)),
    )
