"""The API for single pictures. Each function takes a file, and some also (height, width, 3) sRGB pixels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Literal

import numpy as np

from twinshot.calibration.calibrator import Calibrator, ColourReport, Preview
from twinshot.calibration.chart import finder
from twinshot.calibration.chart.reading import Reading
from twinshot.calibration.colour import colour_temperature_k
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
    """A developed picture, and how its colours were set."""

    pixels: np.ndarray
    """(height, width, 3) RGB, uint8 or uint16."""
    colour: ColourReport
    conversion: str = ""
    """What was done to a developed file's values on reading, such as converting its colour profile."""


@dataclass(frozen=True, eq=False)
class FoundChart:
    """A chart that was found and read. Places are (x, y) in the picture's pixels."""

    layout: str
    """One of "classic", "spyder24" and "spyder48". Of the last, the 24 patches of the right page are read."""
    patches: dict[str, tuple[float, float]]
    """Each patch's centre."""
    reading: Reading
    colour: ColourReport
    outlines: tuple[np.ndarray, ...]
    """The (4, 2) corners of each of its pages, with a margin."""


def develop(
    raw: str | Path,
    *,
    bits: Literal[8, 16] | None = None,
    corners: Corners | None = None,
    recipe: str | Path | Recipe | None = None,
) -> Developed:
    """Develop a RAW file, balanced on its chart if one is seen and else as shot.

    Args:
        raw: The file. A developed picture is accepted too, and by default keeps its colours.
        bits: The depth of the result. By default it is the recipe's.
        corners: The (x, y) centres of the chart's four corner patches, if the search does not find it.
        recipe: A preset's name, a TOML file or a `Recipe`.

    >>> twinshot.develop(Path(pairs, "01_GT.png"), bits=16).pixels.dtype.name
    'uint16'
    """
    calibrator = _calibrator(recipe)
    (frame,) = calibrator.open(Path(raw))
    if corners or calibrator.needs_chart(frame):
        calibration = calibrator.calibrate_target(frame, Preview.of(frame), corners, expected=False)
    else:
        calibration = calibrator.calibrate(frame, None)
    if corners and not calibration.chart:
        raise TwinshotError(f"{raw} shows no chart at those corners. Give the centres of its four corner patches.")
    image = calibrator.recipe.image
    pixels = frame.pixels(calibration.development, bits or image.bits, image.encoding)
    return Developed(pixels, calibration.report, frame.conversion)


def find_charts(
    picture: Picture,
    *,
    corners: Corners | None = None,
    expected: bool = False,
    overlay: str | Path | None = None,
    recipe: str | Path | Recipe | None = None,
) -> list[FoundChart]:
    """Find and read every chart of a known layout in a picture, the largest first.

    Args:
        picture: A file, or (height, width, 3) uint8 or uint16 sRGB pixels.
        corners: The (x, y) centres of a chart's four corner patches. Only that chart is then read.
        expected: If no chart is found, try colour-checker-detection's candidates too, which is slow.
        overlay: A PNG file to draw the result in. It must be new, or an unedited overlay.
        recipe: A preset's name, a TOML file or a `Recipe`, for the chart's edition or measured values.

    >>> import numpy as np
    >>> twinshot.find_charts(np.zeros((120, 160, 3), np.uint8))
    []
    """
    return survey_charts(picture, corners=corners, expected=expected, overlay=overlay, recipe=recipe)[0]


def survey_charts(
    picture: Picture,
    *,
    corners: Corners | None,
    expected: bool,
    overlay: str | Path | None,
    recipe: str | Path | Recipe | None,
) -> tuple[list[FoundChart], list[np.ndarray]]:
    """The result of `find_charts`, and the (4, 2) outlines of the larger charts that cannot be read."""
    if output := PngOutput(Path(overlay), "chart") if overlay else None:
        output.check()
    calibrator = _calibrator(recipe)
    source = calibrator.recipe.source
    frame = (
        _frame(picture) if isinstance(picture, np.ndarray) else open_frame(Path(picture), source.encoding, source.bits)
    )
    pixels = frame.preview(frame.as_shot, 1)
    charts = finder.charts_at(pixels, np.array(corners, float)) if corners else finder.find_charts(pixels)
    if expected and not corners and not charts:
        charts = finder.whole_charts(pixels, finder.second_opinion(pixels))
    found, developments = [], []
    for whole in charts:
        calibration = calibrator.calibrate(frame, whole.chart, temperature_k=colour_temperature_k)
        if whole.name and calibration.reading:
            colour = replace(calibration.report, layout=whole.name)
            found.append(FoundChart(whole.name, whole.chart.patches, calibration.reading, colour, whole.outlines))
            developments.append(calibration.development)
    if output:
        from twinshot.calibration.chart.overlay import draw_overlay

        shown = frame.preview(developments[0], 1) if developments else pixels
        outlines = [outline for whole in charts for outline in whole.outlines]
        output.write(draw_overlay(shown, outlines, [chart.reading for chart in found]))
    return found, [outline for whole in charts if not whole.name for outline in whole.outlines]


def align(target: Picture, degraded: Picture) -> Registration | None:
    """Find the homography from the target's pixels to the degraded picture's. `None` if they cannot be registered.

    Args:
        target: The clean picture: a file, or (height, width, 3) uint8 or uint16 sRGB pixels.
        degraded: The degraded picture, likewise.

    >>> twinshot.align(Path(pairs, "01_GT.png"), Path(pairs, "01_hazy.png")).homography.shape
    (3, 3)
    """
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
