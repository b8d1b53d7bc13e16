"""The API for single pictures. Each function takes a file, and some also (height, width, 3) sRGB pixels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np

from twinshot.calibration.calibrator import Calibrator, ColourReport, Preview
from twinshot.calibration.chart import finder
from twinshot.calibration.chart.layouts import Layout
from twinshot.calibration.chart.reading import Reading
from twinshot.calibration.frame import Frame, RgbFrame
from twinshot.calibration.loading import open_frame
from twinshot.calibration.registration.register import register
from twinshot.calibration.registration.result import Registration
from twinshot.core.errors import TwinshotError
from twinshot.core.png_output import PngOutput
from twinshot.core.recipe import Recipe, load_recipe
from twinshot.core.workers import parallel_map

Picture = str | Path | np.ndarray
Corners = Sequence[tuple[float, float]]


@dataclass(frozen=True, eq=False)
class Developed:
    pixels: np.ndarray
    """(height, width, 3) RGB, uint8 or uint16."""
    colour: ColourReport


@dataclass(frozen=True, eq=False)
class FoundChart:
    layout: Layout
    patches: dict[str, tuple[float, float]]
    """Each patch's centre."""
    reading: Reading
    colour: ColourReport


def develop(
    raw: str | Path,
    *,
    bits: Literal[8, 16] | None = None,
    corners: Corners | None = None,
    recipe: str | Path | Recipe | None = None,
) -> Developed:
    """Develop a RAW file, balanced on its chart if one is seen and else as shot. `bits` overrules the recipe's."""
    calibrator = _calibrator(recipe)
    (frame,) = calibrator.open(Path(raw))
    chart = (
        calibrator.locate(frame, Preview.of(frame), corners, expected=False)
        if calibrator.needs_chart(frame) or corners
        else None
    )
    if corners and not chart:
        raise TwinshotError(f"{raw} shows no chart at those corners. Give the centres of its four corner patches.")
    calibration, image = calibrator.calibrate(frame, chart), calibrator.recipe.image
    return Developed(frame.pixels(calibration.development, bits or image.bits, image.encoding), calibration.report)


def find_charts(
    picture: Picture,
    *,
    corners: Corners | None = None,
    expected: bool = False,
    overlay: str | Path | None = None,
    recipe: str | Path | Recipe | None = None,
) -> list[FoundChart]:
    """Every chart in a picture, the largest first, or the one at `corners`.

    If one is `expected` and none is found, colour-checker-detection is asked for candidates too. `overlay` names a PNG
    file to draw the result in.
    """
    if output := PngOutput(Path(overlay), "chart") if overlay else None:
        output.check()
    calibrator = _calibrator(recipe)
    frame = _frame(picture)
    pixels = frame.preview(frame.as_shot, 1)
    if corners:
        charts = list(filter(None, [finder.chart_near(pixels, np.array(corners, float), by_hand=True)]))
    else:
        charts = finder.find_charts(pixels) or (finder.second_opinion(pixels) if expected else [])
    calibrations = [calibrator.calibrate(frame, chart) for chart in charts]
    found = [
        FoundChart(c.reading.chart.layout, c.reading.chart.patches, c.reading, c.report)
        for c in calibrations
        if c.reading
    ]
    if output:
        from twinshot.calibration.chart.overlay import draw_overlay

        shown = frame.preview(calibrations[0].development, 1) if calibrations else pixels
        output.write(draw_overlay(shown, [chart.reading for chart in found]))
    return found


def align(target: Picture, degraded: Picture) -> Registration | None:
    """The homography from the target's pixels to the degraded picture's; `None` if they cannot be registered."""
    each = map if isinstance(target, np.ndarray) else parallel_map
    return register(*each(_pixels, (target, degraded)))


def _calibrator(recipe: str | Path | Recipe | None) -> Calibrator:
    loaded = load_recipe(recipe)
    return _prepared(loaded, tuple(path.stat().st_mtime_ns for path in loaded.files))


@lru_cache(maxsize=1)
def _prepared(recipe: Recipe, file_times: tuple[int, ...]) -> Calibrator:
    """A loop over pictures reads the recipe's dark and flat frames once, and again only if they change."""
    return Calibrator(recipe)


def _pixels(picture: Picture) -> np.ndarray:
    """A developed picture's own values, which keep the shadows of a dark 16-bit one; a RAW as shot."""
    frame = _frame(picture)
    return frame.stored if isinstance(frame, RgbFrame) and not frame.is_raw else frame.pixels(frame.as_shot)


def _frame(picture: Picture) -> Frame:
    if not isinstance(picture, np.ndarray):
        return open_frame(Path(picture))
    if picture.ndim != 3 or picture.shape[2] != 3 or picture.dtype not in (np.uint8, np.uint16) or not picture.size:
        raise TwinshotError(
            f"The array is {picture.dtype} {picture.shape}. Give (height, width, 3) uint8 or uint16 RGB."
        )
    return RgbFrame(picture)
